"""Seeded graphs of the kinds that trouble a simple recipe, each with its true labels."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

import gpumod

Labelled = tuple[gpumod.Graph, np.ndarray]


def block_model(sizes: list[int], degrees: np.ndarray, seed: int) -> Labelled:
    """For a ≥ b, a node of block a has about degrees[a, b] neighbours in block b."""
    random, starts = np.random.default_rng(seed), np.cumsum([0, *sizes])
    ends = []
    for a, b in zip(*np.tril_indices(len(sizes)), strict=True):
        count = random.poisson(sizes[a] * degrees[a, b] / (1 + (a == b)))
        ends.append([random.integers(starts[c], starts[c + 1], count) for c in (a, b)])
    graph = gpumod.Graph.from_edges(*np.hstack(ends), n_nodes=sum(sizes), ignore_weights=True)
    return graph, np.repeat(np.arange(len(sizes)), sizes)


def unequal_blocks(small: int, seed: int, inside: float = 15, outside: float = 2) -> Labelled:
    """One block of 5,000 nodes, and `small` blocks of 50 that hang on it."""
    degrees = np.diag([inside] * (small + 1)).astype(float)
    degrees[1:, 0] = outside
    return block_model([5000] + [50] * small, degrees, seed)


def co_clusters(k: int, nodes: int, seed: int, degree: float = 12, mixing: float = 0.2) -> Labelled:
    """A bipartite graph whose two sides each fall into k matching groups."""
    degrees = np.zeros((2 * k, 2 * k))
    degrees[k:, :k] = degree * ((1 - mixing) * np.eye(k) + mixing / k)
    graph, blocks = block_model([nodes // (2 * k)] * (2 * k), degrees, seed)
    return graph, blocks % k


def overlapping_blocks(seed: int, nodes: int = 5000, k: int = 19, inside: float = 0.55) -> Labelled:
    """Blocks of very unequal size and power-law degrees, with uneven rates between them."""
    random = np.random.default_rng(seed)
    labels = random.choice(k, nodes, p=random.dirichlet([2] * k))
    degrees = (10**-1.5 - random.random(nodes) * (10**-1.5 - 100**-1.5)) ** (-1 / 1.5)
    volumes = np.bincount(labels, degrees, k)
    shares = random.random((k, k)) * np.outer(volumes, volumes) * (1 - np.eye(k))
    shares = (1 - inside) * shares / shares.sum() + np.diag(inside * volumes / volumes.sum())
    ends = []
    for pair, count in np.ndenumerate(random.multinomial(10 * nodes, shares.ravel()).reshape(k, k)):
        if count:
            ends.append(
                [random.choice(nodes, count, p=degrees * (labels == a) / volumes[a]) for a in pair]
            )
    return gpumod.Graph.from_edges(*np.hstack(ends), n_nodes=nodes), labels


def lfr(nodes: int, sizes: tuple[int, int], mixing: float, most_degree: int, seed: int) -> Labelled:
    """NetworKit's LFR graph, of mean degree 20, with the exponents 2 and 1."""
    import networkit

    threads = networkit.getMaxNumberOfThreads()
    networkit.setNumberOfThreads(1)  # with more, the same seed gives different graphs
    networkit.setSeed(seed, False)
    generator = networkit.generators.LFRGenerator(nodes)
    generator.generatePowerlawDegreeSequence(20, most_degree, -2)
    generator.generatePowerlawCommunitySizeSequence(*sizes, -1)
    generator.setMu(mixing)
    made = generator.generate()
    networkit.setNumberOfThreads(threads)
    ends = np.fromiter(made.iterEdges(), (np.int64, 2), made.numberOfEdges())
    truth = np.array(generator.getPartition().getVector())
    return gpumod.Graph.from_edges(*ends.T, n_nodes=nodes, ignore_weights=True), truth


def _neighbours(points: np.ndarray, labels: np.ndarray) -> Labelled:
    return gpumod.as_graph(kneighbors_graph(points, 10), geometric=True), labels


def neighbours_of(points: np.ndarray, labels: np.ndarray) -> Labelled:
    """The 15-neighbour graph of real points, in at most 50 principal components."""
    if points.shape[1] > 50:
        points = PCA(50, random_state=0).fit_transform(points.astype(float))
    return gpumod.as_graph(kneighbors_graph(points, 15), geometric=True), labels


def published_points(file: Path) -> Labelled:
    """Sentence embeddings are compared by cosine, in all their dimensions."""
    with np.load(file) as data:
        points, labels = data["X"].astype(float), data["y"]
    if file.stem != "clinc":
        return neighbours_of(points, labels)
    return gpumod.as_graph(kneighbors_graph(normalize(points), 15), geometric=True), labels


def digits_and_blanks(seed: int) -> Labelled:
    """scikit-learn's digits, and 120 nearly blank images, which lie far from all of them."""
    points, labels = datasets.load_digits(return_X_y=True)
    random = np.random.default_rng(seed)
    blanks = 2 * random.random((120, 64)) * (random.random((120, 64)) < 0.3)
    return gpumod.neighbors(np.r_[points, blanks]), np.r_[labels, [10] * 120]


def ten_intents(clinc: Path, seed: int) -> Labelled:
    """The embedded queries of ten intents, drawn from 150."""
    with np.load(clinc) as data:
        points, intents = data["X"], data["intent"]
    kept = np.isin(intents, np.random.default_rng(seed).choice(np.unique(intents), 10, False))
    return gpumod.neighbors(points[kept], metric="cosine"), intents[kept]


def neighbour_blobs(seed: int, spread: float = 3.0) -> Labelled:
    sizes = [3000, 600, 150, 50]
    return _neighbours(*datasets.make_blobs(sizes, 10, cluster_std=spread, random_state=seed))


def rings(seed: int, noise: float = 0.07) -> Labelled:
    return _neighbours(*datasets.make_circles(3000, noise=noise, factor=0.5, random_state=seed))


def moons(seed: int, noise: float = 0.11) -> Labelled:
    return _neighbours(*datasets.make_moons(3000, noise=noise, random_state=seed))


def discs(seed: int, noise: float = 0.2, side: int = 100) -> Labelled:
    """A noisy picture of three discs on a ground. Neighbouring pixels are linked if alike."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side] / side
    labels = np.zeros((side, side), int)
    for label, (down, across, radius) in enumerate(
        [(0.28, 0.26, 0.17), (0.35, 0.72, 0.14), (0.74, 0.5, 0.2)], start=1
    ):
        labels[np.hypot(y - down, x - across) < radius] = label
    shade = ((labels > 0) + noise * random.standard_normal(labels.shape)).ravel()
    pixel = np.arange(side * side).reshape(side, side)
    source = np.r_[pixel[:-1].ravel(), pixel[:, :-1].ravel()]
    target = np.r_[pixel[1:].ravel(), pixel[:, 1:].ravel()]
    weight = np.exp(-4 * (shade[source] - shade[target]) ** 2)
    return gpumod.Graph.from_edges(source, target, weight, geometric=True), labels.ravel()


def dense_similarity(seed: int, gamma: float = 0.05) -> Labelled:
    points, labels = datasets.make_blobs([1000, 200, 50], 10, cluster_std=2, random_state=seed)
    return gpumod.as_graph(
        sparse.csr_array(rbf_kernel(points, gamma=gamma)), geometric=True
    ), labels


HARD_KINDS: dict[str, Callable[[int], Labelled]] = {
    "blocks of 5,000 and 50": lambda seed: unequal_blocks(1, seed),
    "one block of 5,000 and eight of 50": lambda seed: unequal_blocks(8, seed),
    "neighbours of unequal blobs": neighbour_blobs,
    "neighbours of two rings": rings,
    "neighbours of two moons": moons,
    "pixel grid with three discs": discs,
    "dense similarity of unequal blobs": dense_similarity,
}


def random_graph(seed: int, nodes: int | None = None) -> gpumod.Graph:
    """Even or power-law degrees, sparse or dense, weighted or not: the seed picks which."""
    random = np.random.default_rng([1, seed])
    n = nodes or int(10 ** random.uniform(2, 4.5))
    dense = seed % 4 == 3 and not nodes
    n = min(n, 1500) if dense else n
    degree = n * random.uniform(0.1, 0.7) if dense else 10 ** random.uniform(0.4, 1.5)
    exponent = random.uniform(2.2, 3.5) if seed % 3 == 1 else None
    graph, _ = gpumod.datasets.planted_partition(n, 1, degree, seed=seed, exponent=exponent)
    if seed % 5 < 3:
        return graph
    edges = sparse.triu(graph.to_scipy()).tocoo()
    weights = [random.random(edges.nnz), random.exponential(size=edges.nnz)]
    weights += [random.lognormal(size=edges.nnz), 1 + random.poisson(2, edges.nnz)]
    return gpumod.Graph.from_edges(edges.row, edges.col, weights[random.integers(4)])


def planted_graph(seed: int) -> tuple[gpumod.Graph, str, int]:
    """A graph well above the detection limit, with its structure and its k."""
    random = np.random.default_rng([2, seed])
    anti = seed % 5 == 4
    k = int(random.integers(2, 7)) if anti else round(2 * 100 ** random.random())
    mixing = random.uniform(0.05, 0.2 if anti else 0.4)
    sizes = random.integers(300 if anti else 150, 450, k) * (4 if k < 10 else 1)
    # A block shows when the degree is over 1/signal²; these have at least four times that. The
    # signal of an anticommunity is in proportion to its size.
    signal = (1 - mixing) * (sizes.min() / (sizes.sum() - sizes.min()) if anti else 1)
    degree = max(random.uniform(12, 30), 4 / signal**2)
    structure = "anticommunity" if anti else "community"
    graph, _ = gpumod.datasets.planted_partition(
        int(sizes.sum()), k, degree, mixing, seed,
        structure=structure, sizes=sizes.tolist(), exponent=2.5 if seed % 2 else None,
    )  # fmt: skip
    return graph, structure, k
