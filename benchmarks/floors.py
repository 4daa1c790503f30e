"""Where the default's time goes on real graphs, beside the least that it could take.

    python -m benchmarks floors

The floor is one multilevel pass on Q, with the preparation and the scores of any result. That is
all that PLM and Leiden do.
"""

import argparse
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import geometric_mean, mean
from time import perf_counter

import gpumod
from benchmarks.graphs import GRAPHS, LEAGUE, MEDIUM, Network
from gpumod.backend.host import WAIT
from gpumod.pipeline.ladder import by_modularity
from gpumod.pipeline.problem import BY_MODULARITY
from gpumod.pipeline.run import open_run
from gpumod.settings import Settings

GROUPS = {"the league": LEAGUE, "medium": MEDIUM, "stocks": ["stocks"]}
GROUPS |= {"Gnutella": ["p2p-gnutella31"]}
PHASES = {"The pass": ["bottom-up"], "Refining": ["refine"]}
PHASES |= {"The spectrum": ["diagnose", "solve", "k-means"]}
_REPEATS = 5


def one_pass(graph: gpumod.Graph) -> gpumod.Result:
    with open_run(graph, Settings(device="cpu"), False) as run:
        effort = replace(run.context.effort, passes=1)
        run = replace(run, context=replace(run.context, effort=effort))
        return gpumod.Result.of(run, by_modularity(run, BY_MODULARITY), None)


def quickest(call: Callable[[gpumod.Graph], gpumod.Result], network: Network) -> list[float]:
    """The seconds of the quickest call, and the share of them in each group of phases."""
    runs = []
    for _ in range(_REPEATS):
        graph, start = network.fresh(), perf_counter()
        timings, seconds = call(graph).timings, perf_counter() - start
        shares = [sum(timings.get(x, 0) for x in names) / seconds for names in PHASES.values()]
        runs.append([seconds, *shares])
    return min(runs)


def main(arguments: Sequence[str]) -> int:
    argparse.ArgumentParser("python -m benchmarks floors", description=__doc__).parse_args(
        arguments
    )
    os.environ[WAIT] = "1"
    print(f"| Graphs | Time over the floor | {' | '.join(PHASES)} |\n|---|--:|--:|--:|--:|")
    for group, names in GROUPS.items():
        networks = [Network.of(gpumod.read_graph(GRAPHS / f"{x}.edges.tsv.gz"), 16) for x in names]
        floors = [quickest(one_pass, each)[0] for each in networks]
        for k in (None, 16):
            call = partial(gpumod.cluster, k=k, device="cpu")
            seconds, *shares = zip(*(quickest(call, each) for each in networks), strict=True)
            over = geometric_mean(seconds) / geometric_mean(floors)
            cells = " | ".join(f"{mean(each):.0%}" for each in shares)
            print(f"| {group}, {f'k = {k}' if k else 'no k'} | {over:.2f} | {cells} |", flush=True)
    return 0
