"""Real points, from `gpumod.neighbors` to labels, beside the usual ways to cluster them."""

from functools import partial

import numpy as np
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.preprocessing import normalize

import gpumod
from benchmarks import families
from benchmarks.graphs import GRAPHS
from benchmarks.quality import peers
from benchmarks.quality.tables import Options, Section, Target
from gpumod.points.recipe import NEIGHBORS

POINT_SETS = (
    "cell-lines", "clinc", "dna", "letter", "mnist-157", "pbmc", "pendigits", "satellite", "usps",
)  # fmt: skip

_COMPONENTS = 50


def published(name: str) -> tuple[np.ndarray, np.ndarray, str]:
    """The points, their labels and their metric.

    Sentence embeddings are compared by cosine, and the rest in at most 50 principal components.
    """
    with np.load(GRAPHS.parent / "points" / f"{name}.npz") as data:
        rows, labels = data["X"], data["y"]
    if name == "clinc":
        return rows, labels, "cosine"
    if rows.shape[1] > _COMPONENTS:
        rows = PCA(_COMPONENTS, random_state=0).fit_transform(rows.astype(float))
    return rows, labels, "euclidean"


def _figures(name: str, options: Options) -> np.ndarray:
    """Means over the seeds, in the header's order."""
    rows, truth, metric = published(name)
    k, graph = len(set(truth)), gpumod.neighbors(rows, metric=metric, device=options.device)
    rows = normalize(rows.astype(float)) if metric == "cosine" else rows.astype(float)

    def score(labels: np.ndarray) -> float:
        return adjusted_mutual_info_score(truth, labels)

    by_density = np.nan
    if options.peers:  # it has no seed. Its noise counts as one more cluster.
        by_density = score(HDBSCAN(min_cluster_size=NEIGHBORS, copy=True).fit_predict(rows))
    figures = []
    for seed in range(options.seeds):
        given, free = (options.cluster(graph, asked, seed=seed) for asked in (k, None))
        by_means = by_leiden = np.nan
        if options.peers:
            by_means = score(KMeans(k, n_init=10, random_state=seed).fit_predict(rows))
            by_leiden = score(peers.leiden(graph, seed))
        ours = score(given.labels), score(free.labels)
        figures.append([k, *ours, free.k, by_means, by_density, by_leiden])
    return np.mean(figures, axis=0)


def points(options: Options) -> Section:
    """AMI on real points, with 15 neighbours"""
    yield "points", "k", "k given", "no k", "k found", "k-means, given k", "HDBSCAN", "Leiden"
    table = {}
    for name in POINT_SETS:
        row = table[name] = _figures(name, options)
        yield name, round(row[0]), *row[1:3], round(row[3]), *row[4:]
    mean = np.mean([*table.values()], axis=0)
    yield "mean", "", *mean[1:3], "", *mean[4:]
    yield Target.at_least("the mean AMI of points with k given", mean[1], 0.7)
    yield Target.at_least("mean AMI with no k", mean[2], 0.68)
    least = min(table[name][1] for name in ("clinc", "dna"))
    yield Target.at_least("the lower AMI of clinc and dna with k given", least, 0.43)
    yield Target.at_least("AMI on mnist-157 with no k", table["mnist-157"][2], 0.9)


def far_groups(options: Options) -> Section:
    """AMI with no k, where a gap sets one group of points apart from all the others"""
    yield "points", "gpumod", "Leiden", "the least lead"
    intents = partial(families.ten_intents, GRAPHS.parent / "points" / "clinc.npz")
    leads = []
    for name, draw in {
        "digits and blanks": families.digits_and_blanks,
        "ten intents": intents,
    }.items():
        rows = []
        for seed in range(4 * options.seeds):
            graph, truth = draw(seed)
            ours = adjusted_mutual_info_score(truth, options.labels(graph, seed))
            peer = (
                adjusted_mutual_info_score(truth, peers.leiden(graph, seed))
                if options.peers
                else np.nan
            )
            rows.append((ours, peer, ours - peer))
        leads.append(np.min(rows, axis=0)[2])
        yield name, *np.mean(rows, axis=0)[:2], leads[-1]
    yield Target.at_least("the lead over Leiden in each draw", np.min(leads), -0.03)


SECTIONS = (points, far_groups)
