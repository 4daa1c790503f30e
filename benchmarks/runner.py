"""Running rows, each in a process of its own, so that a crash or a hang costs only that row."""

import multiprocessing
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from benchmarks import meters
from benchmarks.measure import Options, measure
from benchmarks.model import Program, Row, Workload, is_ours
from gpumod.backend import select_backend
from gpumod.backend.host import WAIT

# The server imports the libraries once, and never opens a GPU: a CUDA context cannot be forked.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["benchmarks.runner", "benchmarks.workloads"])


def isolated(steps: Callable[..., Iterator[Row]], *arguments: Any, timeout: float) -> Row:
    """The fields that `steps` yields in a new process, and a status: ok, failed or overlong."""
    receiver, sender = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_serve, args=(sender, steps, *arguments))
    process.start()
    sender.close()
    row: Row = {}
    try:
        while "status" not in row:
            late = {"status": "overlong", "reason": f"a step took over {timeout:g} s"}
            row |= receiver.recv() if receiver.poll(timeout) else late
    except EOFError:
        process.join()
        row |= {"status": "failed", "reason": f"its process ended with code {process.exitcode}"}
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.join()
        receiver.close()
    return row


def _serve(sender: Connection, steps: Callable[..., Iterator[Row]], *arguments: Any) -> None:
    os.environ[WAIT] = "1"  # so that the warm-up compiles
    try:
        for fields in steps(*arguments):
            sender.send(fields)
        sender.send({"status": "ok"})
    except Exception as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        sender.send({"status": "failed", "reason": reason})


def survey(device: str, scale: float) -> Iterator[Row]:
    """The device that `device` stands for, and its copy bandwidth."""
    backend = select_backend(device, work=2**62)
    with backend.active():
        yield {"device": backend.name, "copy_bandwidth": meters.copy_bandwidth(backend, scale)}


def obstacle(workload: Workload, program: Program, device: str) -> str | None:
    """Why this row cannot be run."""
    if workload.file and not workload.file.exists():
        return f"{workload.file.name} is missing; set GPUMOD_DATA to the public data's folder"
    if program.runs_on == "cuda" and (workload.on_cpu or device == "cpu"):
        return "it needs a GPU"
    if program.only_on_cpu and device != "cpu":
        return "it is for a run on the CPU"
    for module in (workload.needs, program.needs):
        if module and not find_spec(module):
            return f"{module} is not installed"
    return None


def run(
    workloads: Mapping[str, Workload], peers: Mapping[str, Collection[str]], options: Options
) -> Iterator[Row]:
    """A row for each workload and program. Ours always run, and the peers named for it."""
    with TemporaryDirectory() as store:
        for name, workload in workloads.items():
            for who, program in workload.programs.items():
                reason = obstacle(workload, program, options.device)
                if not is_ours(who) and who not in peers[name]:
                    reason = "not in --peers"
                absent = reason and {"status": "left out", "reason": reason}
                fields = absent or _measured(workload, who, options, Path(store))
                yield {"workload": name, "program": who} | fields


def _measured(workload: Workload, who: str, options: Options, store: Path) -> Row:
    with TemporaryDirectory() as folder:
        row = isolated(
            measure, workload, who, options, Path(folder), store, timeout=options.timeout
        )
    if row["status"] == "overlong" and "size" in row and "seconds" not in row:
        row["over_seconds"] = options.timeout  # it was its first call that did not end
    return row
