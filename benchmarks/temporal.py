"""Graphs that change from night to night, as a job would see them."""

from pathlib import Path

import numpy as np

import gpumod

WINDOW = 30  # days


def read_messages(file: Path) -> np.ndarray:
    """Rows of sender, receiver and day."""
    return np.loadtxt(file, np.int64)


def window(messages: np.ndarray, day: int) -> gpumod.Graph:
    """The messages of the last days before this one. Each adds 1 to its pair's weight."""
    recent = (day - WINDOW <= messages[:, 2]) & (messages[:, 2] < day)
    return gpumod.Graph.from_edges(*messages[recent, :2].T)


def orders(
    night: int, seed: int, count: int = 3000, groups: int = 8, size: int = 50
) -> gpumod.Graph:
    """New orders for the same products. Nine in ten of an order's four items are of one group."""
    rng = np.random.default_rng([seed, night])
    order = np.arange(count).repeat(4)
    group = np.where(
        rng.random(len(order)) < 0.9, order % groups, rng.integers(groups, size=len(order))
    )
    product = group * size + rng.integers(size, size=len(order))
    return gpumod.Graph.from_edges(night * count + order, product, bipartite=True)
