"""What the tests of input share."""


def edges_of(graph):
    """{(id, id): weight}, each pair once and in the order of the graph's nodes."""
    entries, nodes = graph.to_scipy().tocoo(), graph.nodes.tolist()
    triples = zip(entries.row, entries.col, entries.data.tolist(), strict=True)
    return {(nodes[row], nodes[column]): value for row, column, value in triples if row < column}


def described(graph):
    return "; ".join(graph.changes.describe())
