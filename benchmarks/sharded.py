"""The default on Dask workers that are each too small for the graph: its traffic and its memory.

python -m benchmarks sharded --edges 20e6 --memory-limit 1GB

It needs Linux. The bytes are all that crossed the loopback device, so the machine should be idle.
"""

import argparse
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from pyarrow import parquet

import gpumod

_PART_ROWS, _BLOCKS, _MIXING = 500_000, 100, 0.3


def write_parts(folder: str, edges: int, nodes: int) -> None:
    """Planted blocks, a part at a time. A node's block is its id modulo their number."""
    for at, first in enumerate(range(0, edges, _PART_ROWS)):
        random, rows = np.random.default_rng(at), min(_PART_ROWS, edges - first)
        source, target = random.integers(nodes // _BLOCKS * _BLOCKS, size=(2, rows))
        inside = target - target % _BLOCKS + source % _BLOCKS
        target = np.where(random.random(rows) < _MIXING, target, inside)
        table = pa.table({"source": source, "target": target})
        parquet.write_table(table, Path(folder, f"part-{at:05}.parquet"))


def peak_megabytes() -> float:
    """Of this process. `getrusage` would count its parent's too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1.024e-3


def on_one_machine(folder: str) -> tuple[np.ndarray, float, float]:
    start = time.process_time()
    labels = gpumod.cluster(gpumod.read_graph(folder, ignore_weights=True), device="cpu").labels
    return labels, peak_megabytes(), time.process_time() - start


def on_dask(folder: str, workers: int, limit: str) -> tuple[np.ndarray, dict[str, str]]:
    from distributed import Client, LocalCluster

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, memory_limit=limit, host="127.0.0.1",
            dashboard_address=None, scheduler_kwargs=quiet,
        ) as cluster,
        Client(cluster) as client,
    ):  # fmt: skip
        pids, began, start = client.run(os.getpid), time.perf_counter(), _loopback_bytes()
        graph = gpumod.as_graph(folder, ignore_weights=True, device="dask")
        read, after_reading = _loopback_bytes(), client.run(peak_megabytes).values()
        result = gpumod.cluster(graph, progress=True)
        moved, seconds = _loopback_bytes() - read, time.perf_counter() - began
        spent = time.process_time() + sum(client.run(time.process_time).values())
        return result.labels, {
            "Nodes": f"{graph.n_nodes:,}",
            "Edges": f"{graph.n_edges:,}",
            "Clusters": f"{result.k:,}",
            "Round trips": f"{graph.backend.workers.trips:,}",
            "Bytes an edge, to read": f"{(read - start) / graph.n_edges:,.0f}",
            "Bytes an edge, to cluster": f"{moved / graph.n_edges:,.0f}",
            "Bytes a node, to cluster": f"{moved / graph.n_nodes:,.0f}",
            "Largest worker's peak in reading, MB": f"{max(after_reading):,.0f}",
            "Largest worker's peak, MB": f"{max(client.run(peak_megabytes).values()):,.0f}",
            "Peak of the client and the scheduler together, MB": f"{peak_megabytes():,.0f}",
            "Workers restarted": str(len({*pids.values()} - {*client.run(os.getpid).values()})),
            "Seconds": f"{seconds:.0f}",
            "CPU seconds": f"{spent:.0f}",
        }


def _loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks sharded", description=__doc__.splitlines()[0]
    )
    parser.add_argument("--edges", type=float, default=32e6)
    parser.add_argument("--degree", type=float, default=100, help="the mean")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--memory-limit", default="1GB", help="of each worker")
    asked = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        write_parts(folder, int(asked.edges), int(2 * asked.edges / asked.degree))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            expected, peak, spent = pool.apply(on_one_machine, [folder])
        labels, rows = on_dask(folder, asked.workers, asked.memory_limit)
    is_same = np.array_equal(labels, expected)
    rows |= {"One machine's peak, MB": f"{peak:,.0f}", "One machine's CPU seconds": f"{spent:.0f}"}
    rows["The same labels"] = "yes" if is_same else "NO"
    print(f"| {asked.workers} workers of {asked.memory_limit} | |\n|---|---|")
    print(*(f"| {name} | {figure} |" for name, figure in rows.items()), sep="\n")
    return int(not is_same)
