"""Parts of equal size, beside METIS and KaMinPar.

    python -m benchmarks parts [SECTION ...] [--graphs NAME ...] [-k K ...] [--seeds 3]
                               [--no-kaminpar] [--device cuda]

Prints a Markdown table for each section, and exits with status 1 if a target is missed, unless
benchmarks/misses.py has that miss on record and it has not grown. Weights are ignored. Each program
is timed from its own form of the graph in memory, so the machine should be idle.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import gpumod
from benchmarks.graphs import LEAGUE
from benchmarks.meters import peak_memory, timed
from benchmarks.quality.tables import Section, Target, print_sections, read
from gpumod.backend import CPU, select_backend
from gpumod.backend.host import WAIT
from gpumod.datasets import planted_partition
from gpumod.runtime.resources import usable_cores

IMBALANCE = 0.03

# For each kind of graph, the most cut and the least speed, both over METIS's.
TARGETS = {"networks": (0.98, 2.5), "meshes and roads": (1.03, 1.5)}
WORST_CUT, CLOSE_BOUNDS_CUT = 1.25, 1.3

CLOSE_BOUNDS = (("mesh-mdual", 8), ("mesh-wing", 64), ("github-musae", 8), ("email-enron", 64))

# Of k and a seed: each node's part.
Partitioner = Callable[[int, int], Any]


def ours(graph: gpumod.Graph, device: str) -> Partitioner:
    graph = graph.to(device)
    return lambda k, seed: (
        gpumod.cluster(graph, k, imbalance=IMBALANCE, seed=seed, device=device).labels
    )


def metis(graph: gpumod.Graph) -> Partitioner:
    """Its k-way method, which pymetis would not choose for 8 parts or fewer."""
    import pymetis

    matrix, index = graph.to_scipy(), pymetis.zero_copy_dtype()
    rows = pymetis.CSRAdjacency(matrix.indptr.astype(index), matrix.indices.astype(index))

    def parts(k: int, seed: int) -> Any:
        options = pymetis.Options(seed=seed + 1, ufactor=round(1000 * IMBALANCE))
        return pymetis.part_graph(k, rows, recursive=False, options=options).vertex_part

    return parts


def kaminpar(graph: gpumod.Graph) -> Partitioner:
    """Its default preset on every core. It takes a graph only from a file."""
    import kaminpar as peer

    matrix = graph.to_scipy()
    with TemporaryDirectory() as folder:
        rows = (
            " ".join(map(str, x.tolist()))
            for x in np.split(matrix.indices + 1, matrix.indptr[1:-1])
        )
        path = Path(folder, "graph.metis")
        path.write_text("\n".join([f"{graph.n_nodes} {graph.n_edges}", *rows, ""]))
        loaded = peer.load_graph(str(path), peer.GraphFileFormat.METIS)

    def parts(k: int, seed: int) -> Any:
        peer.reseed(seed)
        solver = peer.KaMinPar(usable_cores(), peer.default_context())
        return solver.compute_partition(loaded, k, IMBALANCE)

    return parts


def _measured(graph: gpumod.Graph, parts: Partitioner, k: int, seeds: int) -> tuple[Any, ...]:
    """The mean cut and seconds, and whether every run kept to the cap and left no part empty."""
    edges, cap = graph.to_scipy().tocoo(), int((1 + IMBALANCE) * -(-graph.n_nodes // k))
    cuts, times, is_valid = [], [], True
    for seed in range(seeds):
        seconds, labels = timed(CPU, partial(parts, k, seed))
        sizes = np.bincount(labels := CPU.asarray(labels), minlength=k)
        cuts.append(max(np.count_nonzero(labels[edges.row] != labels[edges.col]) / 2, 1))
        times.append(seconds)
        is_valid &= bool(sizes.min() > 0 and sizes.max() <= cap)
    return geometric_mean(cuts), geometric_mean(times), is_valid


def league(options: argparse.Namespace) -> Section:
    """Cut and speed over METIS's, as geometric means over the seeds"""
    yield (
        "graph",
        "k",
        "METIS's cut",
        "its ms",
        "its bounds",
        "cut",
        "speed",
        "KaMinPar's cut",
        "its speed",
    )
    ratios, are_valid = defaultdict(list), True
    for name in options.graphs:
        graph = read(name, ignore_weights=True)
        programs = [metis(graph), ours(graph, options.device)]
        programs += [kaminpar(graph)] if options.kaminpar else []
        kind = "meshes and roads" if name.startswith(("mesh-", "road-")) else "networks"
        for k in (k for k in options.k if 2 * k <= graph.n_nodes):
            (cut, seconds, is_valid), *others = (
                _measured(graph, each, k, options.seeds) for each in programs
            )
            row = [x for other in others for x in (other[0] / cut, seconds / other[1])]
            are_valid &= others[0][2]
            ratios[kind, k].append(row := (*row, np.nan, np.nan)[:4])
            ratios[kind, "all"].append(row)
            yield name, k, round(cut), round(1000 * seconds), "met" if is_valid else "broken", *row
    means = {key: np.exp(np.log(rows).mean(axis=0)) for key, rows in ratios.items()}
    for kind, k in sorted(means, key=lambda key: (key[0], key[1] == "all")):
        yield f"**{kind}**", k, "", "", "", *means[kind, k]

    yield Target("no part is empty or over the cap", are_valid)
    for kind, (most, least) in TARGETS.items():
        cut, speed = means.get((kind, "all"), [np.nan] * 2)[:2]
        yield Target.at_most(f"the cut over METIS's on {kind}", cut, most)
        yield Target.at_least(f"the speed over METIS's on {kind}", speed, least)
    worst = max((row[0] for rows in ratios.values() for row in rows), default=np.nan)
    yield Target.at_most("the worst cut over METIS's", worst, WORST_CUT)


def bounds(options: argparse.Namespace) -> Section:
    """min_size and max_size within 3% of the mean of k parts, beside METIS with as many parts"""
    yield "graph", "k", "cut", "METIS's", "ratio"
    ratios = []
    for name, k in CLOSE_BOUNDS:
        graph = read(name, ignore_weights=True)
        least, most = (round((1 + x * IMBALANCE) * graph.n_nodes / k) for x in (-1, 1))
        result = gpumod.cluster(graph, min_size=least, max_size=most, device=options.device)
        k = int((result.sizes >= least).sum())  # the others are small components
        theirs = _measured(graph, metis(graph), k, 1)[0]
        ratios.append(result.edge_cut / theirs)
        yield name, k, round(result.edge_cut), round(theirs), ratios[-1]
    yield Target.at_most("the cut of close bounds over METIS's", max(ratios), CLOSE_BOUNDS_CUT)


def scaling(options: argparse.Namespace) -> Section:
    """64 parts of a planted graph, and of one ten times as large"""
    yield "nodes", "edges", "seconds", "MB"
    backend, costs = select_backend(options.device), []
    for nodes in (100_000, 1_000_000):
        graph = planted_partition(nodes, 16)[0]
        call = partial(ours(graph, options.device), 64, 0)
        with peak_memory(backend) as peak:
            seconds, megabytes = timed(backend, call)[0], peak() / 1e6
        costs.append((min(seconds, timed(backend, call)[0]), megabytes))
        yield nodes, graph.n_edges, *costs[-1]
    time, memory = np.divide(costs[1], costs[0])
    yield Target.at_most("the time of ten times the graph in equal parts", time, 15)
    yield Target.at_most("the memory of ten times the graph in equal parts", memory, 11)


SECTIONS = {section.__name__: section for section in (league, bounds, scaling)}


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks parts", description=__doc__.splitlines()[0]
    )
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--graphs", nargs="+", default=LEAGUE, metavar="NAME")
    parser.add_argument("-k", nargs="+", type=int, default=(8, 64, 1024))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--kaminpar", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}")
    os.environ[WAIT] = "1"
    ours(planted_partition(10_000, 16)[0], options.device)(24, 0)  # loads the compiled steps
    return print_sections([SECTIONS[name] for name in options.sections or SECTIONS], options)
