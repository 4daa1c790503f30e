"""The cores and memory that this process may use: the least that its limits allow."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_memory() -> int:
    room = [psutil.virtual_memory().available, *_cgroup_room()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
    return max(0, min(room))


def _cgroup_room() -> list[int]:
    """What is left under the limits of Docker, Kubernetes or Slurm, which psutil does not see."""
    room = []
    with suppress(OSError):
        own = PurePosixPath(_MEMBERSHIP.read_text().rpartition("0::/")[2].strip())
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                limit = int((_CGROUPS / group / "memory.max").read_text())
                words = (_CGROUPS / group / "memory.stat").read_text().split()
                room.append(limit - int(words[words.index("anon") + 1]))
    return room
