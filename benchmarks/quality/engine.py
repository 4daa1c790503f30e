"""Modularity on large graphs, the paper's cuts, the verdict, and the solver's convergence."""

from collections import Counter

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families
from benchmarks.graphs import GRAPHS, LEAST_Q
from benchmarks.quality.agreement import CLASSIC
from benchmarks.quality.peers import leiden, scikit_learn
from benchmarks.quality.tables import Options, Section, Target, published_labels, read


def large(options: Options) -> Section:
    """Q on large graphs, with weights ignored unless said"""
    yield "graph", "k = 16", "worst seed", "target", "no k", "k found", "in pieces", "Leiden"
    given, leads, whole = [], [], True
    for name, weighted in [*((name, False) for name in LEAST_Q), ("astro-ph", True)]:
        graph, seeds = read(name, ignore_weights=not weighted), range(options.seeds)
        fixed = [options.cluster(graph, 16, seed=seed).modularity for seed in seeds]
        results = (options.cluster(graph, seed=seed) for seed in seeds)
        found = np.array([(x.modularity, x.k, x.disconnected) for x in results])
        theirs = [leiden(graph, seed) for seed in seeds if options.peers]
        peer = np.mean([gpumod.score(graph, labels).modularity for labels in theirs] or np.nan)
        (q, k, _), least = found.mean(axis=0), np.nan if weighted else LEAST_Q[name]
        title, pieces = name + ", weighted" * weighted, int(found[:, 2].max())
        yield title, np.mean(fixed), min(fixed), least, q, round(k), pieces, peer
        given += [] if weighted else [min(fixed) - least]
        leads += [] if weighted else [q - peer]
        whole &= not pieces
    yield Target.at_least("at k = 16, the worst seed's lead over its target", min(given), 0)
    yield Target.at_least("with no k or weights, the mean lead over Leiden", np.mean(leads), -0.003)
    yield Target("with no k, no cluster is in pieces", whole)


def cuts(options: Options) -> Section:
    """Normalized cut at the published k"""
    yield "graph", "normalized", "normalized, refined", "scikit-learn"
    met = True
    for name in CLASSIC:
        graph = read(name)
        k, table = len(set(published_labels(name, graph)) - {""}), []
        for seed in range(options.seeds):
            ours = options.cluster(graph, k, method="normalized", refine=True, seed=seed)
            peer = gpumod.score(graph, scikit_learn(graph, k, seed))
            table.append([scores.normalized_cut for scores in (ours.unrefined, ours.scores, peer)])
        mean = np.mean(table, axis=0)
        yield name, *mean
        met &= mean[1] <= mean[2] + 1e-9
    yield Target("the refined cut is no worse than scikit-learn's on each", met)


def verdicts(options: Options) -> Section:
    """The verdict on generated graphs"""
    yield "graphs", "right", "of"
    right: Counter[str] = Counter()
    uncut = []
    for seed in range(100):
        graph = families.random_graph(seed, 10**6 if seed in (10, 13) else None)
        result = options.cluster(graph)
        right["random, 100 to a million nodes"] += result.structure == "random"
        uncut += [result.basis == "components"] * (graph.n_nodes >= 200)
        graph, structure, k = families.planted_graph(seed)
        result = options.cluster(graph)
        right["planted, k from 2 to 200"] += (result.structure, result.k) == (structure, k)
    yield from ((name, count, 100) for name, count in right.items())
    yield "random, of 200 nodes or more, left as their components", sum(uncut), len(uncut)
    found = 0
    for k in range(2, 21):
        graph, truth = families.co_clusters(k, 20_000, k)
        result = options.cluster(graph)
        found += result.k == k and adjusted_mutual_info_score(truth, result.labels) > 0.9
    yield "bipartite, 2 to 20 co-clusters", found, 19
    noise, planted = right.values()
    yield Target("at least 98 random graphs are called random", noise >= 98)
    yield Target.at_most("the number with 200 nodes that are cut", uncut.count(False), 0)
    yield Target("at least 95 planted graphs get their structure and k", planted >= 95)
    yield Target("every bipartite graph returns its co-clusters", found == 19)


def convergence(options: Options) -> Section:
    """The default solve at k = 16"""
    yield "graph", "products", "residual"
    met = True
    for path in sorted(GRAPHS.glob("*.edges.tsv.gz")):
        result = options.cluster(path, 16, refine=False)
        yield path.name.split(".")[0], result.products, f"{result.residuals.max():.1e}"
        met &= result.converged
    yield Target("it converges on every graph", met)


SECTIONS = (large, cuts, verdicts, convergence)
