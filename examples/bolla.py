"""Work through Bolla's paper: the spectra of B and B_D, their clusters, and the bound.

    python examples/bolla.py dolphins.edges.tsv.gz [picture.png]

The file lists the 159 ties among the 62 dolphins of Doubtful Sound (Lusseau and others, 2003).
NetworkX has the karate club (Zachary, 1977) and the Southern women (Davis, Gardner and Gardner,
1941). The picture needs Matplotlib.
"""

import sys

import networkx as nx
import numpy as np

import gpumod

# Each of the paper's methods, its matrix and the score that it raises.
METHODS = {"balanced": ("B", "Q_B"), "normalized": ("B_D", "Q_N")}

CASES = (
    ("karate", 2, "community"),
    ("dolphins", 2, "community"),
    ("dolphins", 3, "community"),
    ("women", 2, "anticommunity"),
)


def load(dolphins):
    return {
        "karate": gpumod.as_graph(nx.karate_club_graph(), ignore_weights=True),
        "dolphins": gpumod.read_graph(dolphins),
        "women": gpumod.as_graph(nx.davis_southern_women_graph()),
    }


def spectra(graphs):
    yield "Graph", "Matrix", "Largest", "Smallest", "Positive"
    for name, graph in graphs.items():
        for method, (matrix, _) in METHODS.items():
            ends = gpumod.spectrum(graph, graph.n_nodes, method=method)
            top, bottom = (
                ", ".join(map(number, end[:3])) for end in (ends.positive, ends.negative)
            )
            yield name, matrix, top, bottom, len(ends.positive)


def partitions(graphs):
    yield "Graph", "k", "Score", "Sizes", "Value", "Bound", "Q"
    for name, k, structure in CASES:
        for method, (_, score) in METHODS.items():
            result = gpumod.cluster(graphs[name], k, method=method, structure=structure)
            values = getattr(result, f"{method}_modularity"), result.bound, result.modularity
            yield name, k, score, ", ".join(map(str, result.sizes)), *map(number, values)


def number(value):
    return f"{value:.4f}".replace("-", "−")


def draw(graphs, path):
    """Each graph's clusters by Q_B, above the whole spectrum of its B."""
    from matplotlib.figure import Figure

    colours = np.array(["#2f6fb5", "#e8862a", "#2e9e6b"])
    figure = Figure((10, 5.6), layout="constrained")
    panels = figure.subplots(2, 3, height_ratios=(3, 2)).T
    cases = {name: (k, structure) for name, k, structure in CASES}  # the last of each graph
    for (above, below), (name, (k, structure)) in zip(panels, cases.items(), strict=True):
        graph = graphs[name]
        result = gpumod.cluster(graph, k, method="balanced", structure=structure)
        network = nx.from_scipy_sparse_array(graph.to_scipy())
        sizes = [15 + 9 * degree for _, degree in network.degree]
        style = {"node_size": sizes, "edge_color": "#aab1bb", "width": 0.6}
        nx.draw_kamada_kawai(network, ax=above, node_color=colours[result.labels], **style)
        above.set_title(f"{name}: {k} {structure[:-1]}ies")

        ends = gpumod.spectrum(graph, graph.n_nodes, method="balanced")
        zeros = np.zeros(graph.n_nodes - len(ends.positive) - len(ends.negative))
        values = np.r_[ends.positive, zeros, ends.negative[::-1]]
        used = np.isclose(values[:, None], result.eigenvalues).any(axis=1)
        below.bar(1 + np.arange(len(values)), values, color=np.where(used, "#b5472f", "#aab1bb"))
        below.set(xlabel="rank", ylabel="eigenvalue of B")
        below.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main(dolphins, picture=None):
    graphs = load(dolphins)
    for table in (spectra, partitions):
        header, *rows = table(graphs)
        for row in (header, ["---"] * len(header), *rows):
            print("|", " | ".join(map(str, row)), "|")
        print()
    if picture:
        draw(graphs, picture)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
