"""What the tests of input share."""

import numpy as np
import pandas as pd


def edges_of(graph):
    """{(id, id): weight}, each pair once and in the order of the graph's nodes."""
    entries, nodes = graph.to_scipy().tocoo(), graph.nodes.tolist()
    triples = zip(entries.row, entries.col, entries.data.tolist(), strict=True)
    return {(nodes[row], nodes[column]): value for row, column, value in triples if row < column}


def described(graph):
    return "; ".join(graph.changes.describe())


def random_pairs(seed):
    """Each once, with the lower id first. A path through all the nodes leaves none out."""
    random = np.random.default_rng(seed)
    size = random.integers(12, 40)
    is_edge = np.triu(random.random((size, size)) < 0.15, 1) | np.eye(size, k=1, dtype=bool)
    source, target = np.nonzero(is_edge)
    weight = random.integers(1, 16, len(source)) / 8
    return pd.DataFrame({"source": source, "target": target, "weight": weight})


def random_rows(seed):
    """With repeats and self-loops. All, some or none come back, and one may then be spoiled."""
    random = np.random.default_rng(seed)
    table = random_pairs(seed).sample(30, replace=True, random_state=seed)
    table.iloc[0, 1] = table.iloc[0, 0]
    back = table[table.source % 2 < seed % 3].rename(
        columns={"source": "target", "target": "source"}
    )
    table = pd.concat([table, back, table[1 : 1 + random.integers(2)]])
    table = table.sample(frac=1, random_state=seed).reset_index(drop=True)
    return table if seed % 2 else table.drop(columns="weight")
