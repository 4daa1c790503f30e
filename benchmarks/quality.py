"""How right the default answers are, beside scikit-learn and igraph's Leiden.

    python -m benchmarks.quality [SECTION ...] [--device cuda] [--seeds 3]

Prints a Markdown table for each section, and exits with status 1 if a target is missed.
"""

import argparse
import random
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import igraph
import numpy as np
from scipy import sparse
from sklearn.cluster import SpectralClustering
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

import gpumod
from benchmarks import families
from benchmarks.graphs import GRAPHS, LEAST_Q

LABELLED = (
    "karate", "dolphins", "polbooks", "football", "polblogs", "email-eu-core",
    "cora", "citeseer", "pubmed", "blogcatalog", "github-musae",
)  # fmt: skip
CHALLENGE = ("gc22-ll-1k", "gc22-lh-1k", "gc22-hl-1k", "gc22-hh-1k")

Row = Sequence[Any]


@dataclass(frozen=True)
class Target:
    claim: str
    met: bool


Section = Iterator[Row | Target]  # a header, then rows, then targets


def read(name: str, **options: Any) -> gpumod.Graph:
    return gpumod.read_graph(GRAPHS / f"{name}.edges.tsv.gz", **options)


def published_labels(name: str, graph: gpumod.Graph) -> np.ndarray:
    """One label a node, or "" where none was published."""
    labels = dict(np.loadtxt(GRAPHS / f"{name}.labels.tsv.gz", str, comments=None).tolist())
    return np.array([labels.get(str(node), "") for node in graph.nodes.tolist()])


def scikit_learn(graph: gpumod.Graph, k: int, seed: int) -> np.ndarray:
    """Its default solver factorises the matrix, which only smaller graphs allow."""
    solver = "arpack" if graph.n_edges < 50_000 or graph.n_nodes < 3000 else "lobpcg"
    model = SpectralClustering(k, affinity="precomputed", eigen_solver=solver, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        return model.fit_predict(graph.to_scipy())


def leiden(graph: gpumod.Graph, seed: int) -> np.ndarray:
    edges = sparse.triu(graph.to_scipy()).tocoo()
    random.seed(seed)
    network = igraph.Graph(graph.n_nodes, np.c_[edges.row, edges.col])
    passes = -1 if graph.n_edges < 100_000 else 2  # until it settles, or its default
    found = network.community_leiden("modularity", weights=edges.data, n_iterations=passes)
    return np.array(found.membership)


def agreement(
    draw: Callable[[int], families.Labelled], measure: Callable[..., float], device: str, seeds: int
) -> np.ndarray:
    """A row a seed: k, our agreement with it and without, the k found, scikit-learn, Leiden."""
    rows = []
    for seed in range(seeds):
        graph, truth = draw(seed)
        known = truth.astype(str) != ""
        k = len(np.unique(truth[known]))
        given, free = (
            gpumod.cluster(graph, asked, device=device, seed=seed) for asked in (k, None)
        )
        found = (given.labels, free.labels, scikit_learn(graph, k, seed), leiden(graph, seed))
        scores = [measure(truth[known], labels[known]) for labels in found]
        rows.append([k, *scores[:2], free.k, *scores[2:]])
    return np.array(rows)


AGREEMENT = ("graph", "k", "k given", "k not given", "k found", "scikit-learn", "Leiden")


def agreement_row(name: str, figures: np.ndarray) -> Row:
    return [name, round(figures[0]), *figures[1:3], round(figures[3]), *figures[4:]]


def published(
    names: Sequence[str], measure: Callable[..., float], device: str, seeds: int
) -> tuple[list[Row], np.ndarray]:
    table = []
    for name in names:
        graph = read(name)
        labelled = (graph, published_labels(name, graph))
        table.append(agreement(lambda seed, same=labelled: same, measure, device, seeds).mean(0))
    mean = np.mean(table, axis=0)
    rows = [AGREEMENT, *map(agreement_row, names, table), ["mean", "", *mean[1:3], "", *mean[4:]]]
    return rows, mean


def labelled(device: str, seeds: int) -> Section:
    """AMI against published labels"""
    rows, mean = published(LABELLED, adjusted_mutual_info_score, device, seeds)
    yield from rows
    yield Target("mean AMI ≥ 0.53 with k given", mean[1] >= 0.53)
    yield Target("mean AMI ≥ 0.51 without", mean[2] >= 0.51)


def challenge(device: str, seeds: int) -> Section:
    """NMI on the Graph Challenge's small blocks"""
    rows, mean = published(CHALLENGE, normalized_mutual_info_score, device, seeds)
    yield from rows
    yield Target("mean NMI with k not given is at least Leiden's", mean[2] >= mean[5])


def kinds(device: str, seeds: int) -> Section:
    """AMI on generated graphs with unequal or geometric clusters"""
    yield *AGREEMENT, "worst draw, k given"
    table = {}
    for name, draw in families.HARD_KINDS.items():
        # Here a seed draws a new graph, and a miss is all or nothing, so more are needed.
        rows = agreement(draw, adjusted_mutual_info_score, device, 4 * seeds)
        table[name] = rows.mean(axis=0)
        yield *agreement_row(name, table[name]), rows[:, 1].min()
    yield Target(
        "mean AMI ≥ 0.9 on each with k given", all(row[1] >= 0.9 for row in table.values())
    )
    blocks = [row[2] for name, row in table.items() if "block" in name]
    yield Target("AMI ≥ 0.9 on the unequal blocks without", min(blocks) >= 0.9)


def large(device: str, seeds: int) -> Section:
    """Q at k = 16, with weights ignored"""
    yield "graph", "k-means only", "refined", "worst seed", "target", "Leiden, at its own k"
    met = True
    for name, least in LEAST_Q.items():
        graph = read(name, ignore_weights=True)
        results = (gpumod.cluster(graph, 16, device=device, seed=seed) for seed in range(seeds))
        scores = np.array([(found.unrefined.modularity, found.modularity) for found in results])
        peer = gpumod.score(graph, leiden(graph, 0)).modularity
        yield name, *scores.mean(axis=0), scores[:, 1].min(), least, peer
        met &= scores[:, 1].min() >= least
    yield Target("every seed reaches the target on every graph", met)


def cuts(device: str, seeds: int) -> Section:
    """Normalized cut at the published k"""
    yield "graph", "normalized", "normalized, refined", "scikit-learn"
    met = True
    for name in LABELLED:
        graph = read(name)
        k, table = len(set(published_labels(name, graph)) - {""}), []
        for seed in range(seeds):
            ours = gpumod.cluster(
                graph, k, method="normalized", refine=True, device=device, seed=seed
            )
            peer = gpumod.score(graph, scikit_learn(graph, k, seed))
            table.append([scores.normalized_cut for scores in (ours.unrefined, ours.scores, peer)])
        mean = np.mean(table, axis=0)
        yield name, *mean
        met &= mean[1] <= mean[2] + 1e-9
    yield Target("the refined cut is no worse than scikit-learn's on each", met)


def verdicts(device: str, seeds: int) -> Section:
    """The verdict on generated graphs"""
    yield "graphs", "right", "of"
    right: Counter[str] = Counter()
    for seed in range(100):
        graph = families.random_graph(seed, 10**6 if seed in (10, 13) else None)
        right["random, 100 to a million nodes"] += gpumod.cluster(graph, device=device).k == 1
        graph, structure, k = families.planted_graph(seed)
        result = gpumod.cluster(graph, device=device)
        right["planted, k from 2 to 200"] += (result.structure, result.k) == (structure, k)
    yield from ((name, count, 100) for name, count in right.items())
    found = 0
    for k in range(2, 21):
        graph, truth = families.co_clusters(k, 20_000, k)
        result = gpumod.cluster(graph, device=device)
        found += result.k == k and adjusted_mutual_info_score(truth, result.labels) > 0.9
    yield "bipartite, 2 to 20 co-clusters", found, 19
    noise, planted = right.values()
    yield Target("at least 98 random graphs are called random", noise >= 98)
    yield Target("at least 95 planted graphs get their structure and k", planted >= 95)
    yield Target("every bipartite graph returns its co-clusters", found == 19)


def convergence(device: str, seeds: int) -> Section:
    """The default solve at k = 16"""
    yield "graph", "products", "residual"
    met = True
    for path in sorted(GRAPHS.glob("*.edges.tsv.gz")):
        result = gpumod.cluster(path, 16, refine=False, device=device)
        yield path.name.split(".")[0], result.products, f"{result.residuals.max():.1e}"
        met &= result.converged
    yield Target("it converges on every graph", met)


SECTIONS = {
    section.__name__: section
    for section in (labelled, large, kinds, challenge, cuts, verdicts, convergence)
}


def markdown(row: Row) -> str:
    return "| " + " | ".join(f"{x:z.3f}" if isinstance(x, float) else str(x) for x in row) + " |"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}")
    missed = False
    for name in options.sections or SECTIONS:
        section = SECTIONS[name](options.device, options.seeds)
        header: Any = next(section)
        print(f"\n## {SECTIONS[name].__doc__}\n\n{markdown(header)}")
        print("|---|" + "--:|" * (len(header) - 1))
        for item in section:
            if isinstance(item, Target):
                print(f"\n{'Met' if item.met else 'MISSED'}: {item.claim}.")
                missed |= not item.met
            else:
                print(markdown(item), flush=True)
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
