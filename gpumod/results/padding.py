"""From the nodes that are clustered, which are those that have an edge, to all of a graph's."""

from gpumod.backend import Array
from gpumod.graph import Graph


def pad_rows(graph: Graph, rows: Array, fill: float) -> Array:
    """Rows of the nodes that have an edge as rows of all nodes, where the user's arrays are."""
    home = graph.home
    with home.active():
        rows = home.asarray(rows)
        if len(rows) == graph.n_nodes:
            return rows
        with graph.backend.active():
            counts = graph.adjacency.counts
        padded = home.xp.full((graph.n_nodes, *rows.shape[1:]), fill, rows.dtype)
        padded[home.xp.flatnonzero(home.asarray(counts))] = rows
        return padded
