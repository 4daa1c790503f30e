"""The default on real graphs, most of which have no labels: hidden edges, seeds, and Q."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import gpumod
from benchmarks.graphs import GRAPHS, LEAST_Q
from benchmarks.quality import peers
from benchmarks.quality.agreement import LABELLED
from benchmarks.quality.tables import Options, Section, Target, read

# One or a few of each kind: shops, citations, collaborations, flows, meshes, words and more.
VARIED = (
    "amazon-electronics", "chameleon", "circuit-ibm01", "cit-citeb", "cit-dblpv7", "cit-zewail",
    "collab-acm-papers", "collab-dblp-4area", "collab-geom", "connectome-fly", "drugbank-ddi",
    "fb100-cornell", "fb100-reed", "flow-chicago", "flow-telegram", "flow-usairports",
    "internet-routes", "mesh-4elt", "mesh-wing", "p2p-gnutella31", "pgp", "ppi-yeast", "retail",
    "squirrel", "time-collegemsg", "time-hospital", "two-amazon", "two-dblp-4area", "two-yelp",
    "web-california", "web-wiki", "wiki-crocodile", "word-eat",
)  # fmt: skip
REAL = tuple(sorted({*LABELLED, *VARIED, *LEAST_Q, "stocks"}))

_HIDDEN_SHARE = 0.1

Program = Callable[[gpumod.Graph, int], np.ndarray]


@cache
def _split(name: str, seed: int) -> tuple[gpumod.Graph, np.ndarray]:
    """A graph without a tenth of its edges, and the two ends of each of those."""
    edges = sparse.triu(read(name).to_scipy()).tocoo()
    hidden = np.random.default_rng(seed).random(edges.nnz) < _HIDDEN_SHARE
    ends = np.array(edges.coords)
    kept = gpumod.Graph.from_edges(*ends[:, ~hidden], edges.data[~hidden], n_nodes=edges.shape[0])
    return kept, ends[:, hidden]


def hidden_modularity(name: str, program: Program, seeds: int) -> float:
    """Q of the hidden edges, unweighted, under clusters that were found without them."""
    scores = []
    for seed in range(seeds):
        graph, ends = _split(name, seed)
        labels = program(graph, seed)
        labels = np.where(labels < 0, labels.max() + 1 + np.arange(len(labels)), labels)
        one, other = labels[ends]
        shares = np.bincount(np.r_[one, other]) / (2 * len(one))
        scores.append(np.mean(one == other) - shares @ shares)
    return float(np.mean(scores))


def seed_agreement(labellings: list[np.ndarray]) -> float:
    pairs = [adjusted_rand_score(*pair) for pair in combinations(labellings, 2)]
    return float(np.mean(pairs)) if pairs else np.nan


def hidden(options: Options) -> Section:
    """Q on a tenth of the edges, which the clustering did not see"""
    yield "graph", "gpumod", "Leiden", "lead"
    rows = []
    for name in VARIED:
        ours = hidden_modularity(name, options.labels, options.seeds)
        peer = hidden_modularity(name, peers.leiden, options.seeds) if options.peers else np.nan
        rows.append((ours, peer, ours - peer))
        yield name, *rows[-1]
    yield "mean", *(means := np.mean(rows, axis=0))
    yield Target.at_least("the mean Q on hidden edges", means[0], 0.4465)
    yield Target.at_least("the mean lead over Leiden", means[2], 0)
    yield Target.at_least("the lead on each graph", np.min(rows, axis=0)[2], -0.03)


def seeds(options: Options) -> Section:
    """Q with no k, and the agreement (ARI) between seeds, on every real graph"""
    yield "graph", "basis", "k", "Q", "worst Q", "Leiden's Q", "ARI", "Leiden's ARI"
    agreements, leads, each_seed = [], [], range(options.seeds)
    for name in REAL:
        graph = read(name)
        results = [options.cluster(graph, seed=seed) for seed in each_seed]
        theirs = [peers.leiden(graph, seed) for seed in each_seed if options.peers]
        ours = [result.modularity for result in results]
        peer = np.mean([gpumod.score(graph, labels).modularity for labels in theirs] or np.nan)
        agreements.append([seed_agreement(x) for x in ([x.labels for x in results], theirs)])
        if not graph.weighted:
            leads += [x.modularity - peer for x in results if x.basis == "modularity"]
        bases, k = ", ".join(sorted({x.basis for x in results})), np.mean([x.k for x in results])
        yield name, bases, round(k), np.mean(ours), min(ours), peer, *agreements[-1]
    yield "mean", *[""] * 5, *(means := np.mean(agreements, axis=0))
    yield Target.at_least("the mean ARI", means[0], 0.79)
    yield Target.at_least("the lead over Leiden in mean ARI", means[0] - means[1], 0)
    claim = "the mean lead in Q, where the basis is modularity and there are no weights"
    yield Target.at_least(claim, np.mean(leads), -0.003)


def small_graphs() -> list[Path]:
    return sorted(GRAPHS.parent.glob("small/*.edges.tsv.gz"))


def mean_modularity(file: Path, program: Program, seeds: int) -> float:
    graph = gpumod.read_graph(file)
    return float(np.mean([gpumod.score(graph, program(graph, x)).modularity for x in range(seeds)]))


def small(options: Options) -> Section:
    """Q with no k on the small graphs that people try first"""
    yield "graph", "gpumod", "Leiden", "lead"
    rows = []
    for file in small_graphs():
        ours = mean_modularity(file, options.labels, options.seeds)
        peer = mean_modularity(file, peers.leiden, options.seeds) if options.peers else np.nan
        rows.append((ours, peer, ours - peer))
        yield file.name.partition(".")[0], *rows[-1]
    yield "mean", *(means := np.mean(rows, axis=0))
    yield Target.at_least("the mean Q on small graphs", means[0], 0.52)
    yield Target.at_least("the lead on each small graph", np.min(rows, axis=0)[2], -0.1)


SECTIONS = (small, hidden, seeds)
