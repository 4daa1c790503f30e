"""Where the nodes and clusters of a picture go. NetworkX lays them out, and here they are packed.

Places are complex numbers. The unit is such that each node has about a disc of radius 1 to itself.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gpumod.errors import require_extra

# NetworkX's layouts take time in the square of the nodes. A component of up to this many is laid
# out whole, and a larger one a cluster at a time.
_WHOLE_NODES = 200

_ACROSS = 3.0  # the length of an edge between clusters, where one inside a cluster has 1
_NODE_GAP = 0.4
_CLUSTER_GAP = 0.12  # between the discs of two clusters, as a share of their mean radius
_COMPONENT_GAP = 1.8
_SLACK = 1.15  # discs cannot fill a space, so they are spread over one that is this much wider

_ASPECT = 1.45  # the width over the height that a picture aims at

_SPOTS = 400  # that a disc tries around its place, before it looks twice as far


def node_places(
    links: sparse.csr_array, ranks: np.ndarray, radii: np.ndarray, apart: bool, seed: int
) -> np.ndarray:
    """Each node's place. Unless clusters are to be set `apart`, small components ignore them."""
    components = _groups(csgraph.connected_components(links, directed=False)[1])
    drawings = []
    for rows in components:
        part = links[rows][:, rows]
        if len(rows) <= _WHOLE_NODES:
            places = _by_distance(part, ranks[rows] * apart, seed)
            places = _widened(places) if 2 * len(rows) > len(ranks) else places
            drawings.append(_without_overlap(places, radii[rows] + _NODE_GAP / 2))
        else:
            drawings.append(_by_cluster(part, ranks[rows], seed))
    places = np.empty(len(ranks), complex)
    places[np.concatenate(components)] = _shelved(drawings, [radii[rows] for rows in components])
    return places


def disc_places(between: np.ndarray, radii: np.ndarray, seed: int) -> np.ndarray:
    """Discs that do not overlap, each near those to which it has the most weight."""
    components = _groups(csgraph.connected_components(sparse.csr_array(between))[1])
    drawings = [_packed(between[np.ix_(x, x)], radii[x], seed) for x in components]
    places = np.empty(len(radii), complex)
    places[np.concatenate(components)] = _shelved(drawings, [radii[x] for x in components], 0)
    return places


def _groups(labels: np.ndarray) -> list[np.ndarray]:
    """The rows that have each label, the largest group first."""
    order = labels.argsort(kind="stable")
    return sorted(
        np.split(order, np.flatnonzero(np.diff(labels[order])) + 1), key=len, reverse=True
    )


def _by_distance(links: sparse.csr_array, ranks: np.ndarray, seed: int) -> np.ndarray:
    """Kamada and Kawai's layout, which spaces nodes evenly and so leaves room for their names."""
    if (count := len(ranks)) <= 3:
        return 0.8 * np.exp(2j * np.pi * np.arange(count) / count)
    edges = links.tocoo()
    lengths = np.where(ranks[edges.row] == ranks[edges.col], 1.0, _ACROSS)
    lengths *= (edges.data / np.median(edges.data)).clip(0.1, 10) ** -0.2
    spans = sparse.csr_array((lengths, edges.coords), links.shape)
    distances = csgraph.shortest_path(spans, directed=False)
    start = _by_springs(spans.power(-2), seed) * distances.max() / 2
    networkx = _networkx()
    found = networkx.kamada_kawai_layout(
        networkx.empty_graph(count),
        dist={node: dict(enumerate(row)) for node, row in enumerate(distances.tolist())},
        pos=dict(enumerate(np.c_[start.real, start.imag])),
    )
    places = _level(_as_places(found))
    places = places / places.std() + 2**0.5 * _evened(places, np.ones(count))  # half of each
    return places * count**0.5 * _SLACK / 2


def _by_springs(links: Any, seed: int, iterations: int = 50) -> np.ndarray:
    """Fruchterman and Reingold's layout, within 1 of the origin."""
    networkx = _networkx()
    network = networkx.from_scipy_sparse_array(sparse.csr_array(links))
    return _as_places(networkx.spring_layout(network, iterations=iterations, seed=seed))


def _by_cluster(links: sparse.csr_array, ranks: np.ndarray, seed: int) -> np.ndarray:
    """Each cluster fills a disc, which is turned so that its border nodes face their neighbours."""
    clusters, numbers = _groups(ranks), np.empty(len(ranks), int)
    for number, rows in enumerate(clusters):
        numbers[rows] = number
    members = sparse.csr_array((np.ones(len(ranks)), (np.arange(len(ranks)), numbers)))
    to_clusters, radii = links @ members, np.sqrt(np.bincount(numbers))
    between = (members.T @ to_clusters).toarray()
    np.fill_diagonal(between, 0)
    centres = _packed(between, radii + _CLUSTER_GAP * radii.mean() + 0.5, seed)

    places = np.empty(len(ranks), complex)
    for number, rows in enumerate(clusters):
        pulls = to_clusters[rows] @ np.exp(1j * np.angle(centres - centres[number]))
        pulls -= to_clusters[rows][:, [number]].sum(axis=1)  # its own cluster's angle was 0
        inside = _in_a_disc(links[rows][:, rows], seed) * radii[number]
        inside = max(inside, inside.conj(), key=lambda x: abs(np.vdot(x, pulls)))
        places[rows] = centres[number] + inside * np.exp(1j * np.angle(np.vdot(inside, pulls)))
    return places


def _in_a_disc(links: sparse.csr_array, seed: int) -> np.ndarray:
    count = links.shape[0]
    if not links.nnz or count <= 3:
        return _sunflower(count)
    links = links.sqrt()
    return _evened(_by_springs(links * (count / 2 / links.sum()), seed, 30), np.ones(count))


def _packed(between: np.ndarray, radii: np.ndarray, seed: int) -> np.ndarray:
    if len(radii) == 1:
        return np.zeros(1, complex)
    totals = between.sum(axis=1)
    places = _by_springs(between / np.sqrt(np.outer(totals, totals)), seed, 100)
    places = _level(_evened(places, radii**2)) * np.linalg.norm(radii) * _SLACK
    return _without_overlap(_widened(places), radii)


def _evened(places: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Layouts crowd a core and fling out the rest. This spreads them over the unit disc.

    Each keeps its direction from the middle, and its order of distance.
    """
    places = places - np.average(places, weights=areas)
    order, within = abs(places).argsort(kind="stable"), np.empty(len(places))
    within[order] = areas[order].cumsum() - areas[order] / 2
    return np.sqrt(within / areas.sum()) * np.exp(1j * np.angle(places))


def _widened(places: np.ndarray) -> np.ndarray:
    """Stretched towards the shape of a picture, unless they are as wide already."""
    stretch = max(1, _ASPECT * np.ptp(places.imag) / np.ptp(places.real)) ** 0.5
    return places.real * stretch + 1j * places.imag / stretch


def _without_overlap(places: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Each disc, the largest first, takes the free spot that is nearest to its place."""
    places, order = places.copy(), np.argsort(-radii, kind="stable")
    around = _sunflower(_SPOTS)
    for done, disc in enumerate(order[1:], 1):
        others, reach = order[:done], 2 * radii[disc]
        while True:
            spots = places[disc] + reach * around
            free = (abs(spots[:, None] - places[others]) >= radii[disc] + radii[others]).all(axis=1)
            if free.any():
                break
            reach *= 2
        places[disc] = spots[free.argmax()]
    return places


def _shelved(
    drawings: list[np.ndarray], radii: list[np.ndarray], gap: float = _COMPONENT_GAP
) -> np.ndarray:
    """The drawings side by side in centred rows, as one array."""
    corners, boxes = [], []
    for places, radius in zip(drawings, radii, strict=True):
        corners.append(complex((places.real - radius).min(), (places.imag - radius).min()))
        far = complex((places.real + radius).max(), (places.imag + radius).max())
        boxes.append(far - corners[-1] + gap * (1 + 1j))
    widest, area = max(box.real for box in boxes), sum(box.real * box.imag for box in boxes)
    widths = np.maximum(widest, np.linspace(1, 2.5, 16) * area**0.5)
    spots, _ = min((_shelves(boxes, width) for width in widths), key=lambda found: found[1])
    moved = zip(drawings, corners, spots, strict=True)
    return np.concatenate([places - corner + spot for places, corner, spot in moved])


def _shelves(boxes: list[complex], width: float) -> tuple[list[complex], float]:
    """The lower left corner of each box, and the height of the picture that they need."""
    shelves, used = [[boxes[0]]], boxes[0].real
    for box in boxes[1:]:
        # A much lower box would float beside a tall one, so it starts a row of its own.
        if used + box.real > width or 4 * box.imag < shelves[-1][0].imag:
            shelves.append([])
            used = 0.0
        shelves[-1].append(box)
        used += box.real
    spots, top, widest = [], 0.0, 0.0
    for shelf in shelves:
        left, height = -sum(box.real for box in shelf) / 2, max(box.imag for box in shelf)
        widest = max(widest, -2 * left)
        for box in shelf:
            spots.append(complex(left, top - (height + box.imag) / 2))
            left += box.real
        top -= height
    return spots, max(-top, widest / _ASPECT)


def _sunflower(count: int) -> np.ndarray:
    """Places that are evenly spread over the unit disc, from its middle outwards."""
    seeds = np.arange(count)
    return np.sqrt(seeds / count) * np.exp(1j * np.pi * (3 - 5**0.5) * seeds)


def _level(places: np.ndarray) -> np.ndarray:
    """Turned so that the longest axis is level."""
    places = places - places.mean()
    return places * np.exp(-0.5j * np.angle((places**2).sum()))


def _as_places(found: dict[int, np.ndarray]) -> np.ndarray:
    return np.array([complex(*found[node]) for node in range(len(found))])


def _networkx() -> Any:
    return require_extra("networkx", "report")
