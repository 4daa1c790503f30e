"""The cores and memory that this process may use: the least that its limits allow.

Docker, Kubernetes and Slurm set theirs by cgroups, which neither `os` nor psutil sees.
"""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")

_UNLIMITED = 1 << 62  # the first version of cgroups writes "no limit" as about 2⁶³

# Of one cgroup's folder. It raises OSError or ValueError if that group sets no limit.
_Limit = Callable[[Path], int]


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_limits("cpu", _quota_v1, _quota_v2)])


def free_memory() -> int:
    room = [psutil.virtual_memory().available, *_limits("memory", _room_v1, _room_v2)]
    if hasattr(psutil, "RLIMIT_AS"):
        import resource  # which Windows lacks

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            room.append(limit - psutil.Process().memory_info().vms)
    return max(0, min(room))


def _limits(controller: str, v1: _Limit, v2: _Limit) -> list[int]:
    """The limits of this process's cgroup and of each above it."""
    limits = []
    for group, limit in _limiting_groups(_CGROUPS, _MEMBERSHIP, controller, v1, v2):
        with suppress(OSError, ValueError):
            limits.append(limit(group))
    return limits


@cache
def _limiting_groups(
    root: Path, membership: Path, controller: str, v1: _Limit, v2: _Limit
) -> list[tuple[Path, _Limit]]:
    """Those that set a limit. Finding them takes as long as clustering a small graph.

    A container may be told its group's path on the host, yet have that group mounted as the root.
    So each tail of the path is tried too.
    """
    groups = []
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            mount, limit = (root / controller, v1) if controllers else (root, v2)
            names = PurePosixPath(path).parts[1:]
            while names and not mount.joinpath(*names).is_dir():
                names = names[1:]
            for depth in range(len(names) + 1):
                with suppress(OSError, ValueError):
                    if limit(group := mount.joinpath(*names[:depth])) < _UNLIMITED:
                        groups.append((group, limit))
    return groups


def _room_v1(group: Path) -> int:
    return int((group / "memory.limit_in_bytes").read_text()) - _held(group, "total_rss")


def _room_v2(group: Path) -> int:
    return int((group / "memory.max").read_text()) - _held(group, "anon")


def _held(group: Path, field: str) -> int:
    """Cached files are left out, since the kernel drops them before it kills."""
    words = (group / "memory.stat").read_text().split()
    return int(words[words.index(field) + 1])


def _quota_v1(group: Path) -> int:
    return _cores(*((group / f"cpu.cfs_{name}_us").read_text() for name in ("quota", "period")))


def _quota_v2(group: Path) -> int:
    return _cores(*(group / "cpu.max").read_text().split())


def _cores(quota: str, period: str) -> int:
    """Rounded up, so that all of the quota can be spent."""
    if int(quota) < 0:
        raise ValueError("no quota")
    return math.ceil(int(quota) / int(period))
