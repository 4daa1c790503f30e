"""Coarser and finer answers that nest."""

from __future__ import annotations

import math
from functools import cached_property
from numbers import Real

import numpy as np

from gpumod.backend import CPU, Array
from gpumod.errors import InputError, check_integer
from gpumod.graph import Graph
from gpumod.results.nesting import Nesting
from gpumod.results.padding import pad_rows


class Hierarchy:
    """A tree of clusters, of which a result's own are one level. Any two cuts are nested.

    A node with no edge gets −1 at every level, even if it has a part of equal size.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> tree = gpumod.cluster(nx.ring_of_cliques(6, 8)).hierarchy
        >>> 6 in tree.levels, tree.linkage.shape
        (True, (5, 4))
    """

    def __init__(self, graph: Graph, nesting: Nesting, labels: Array, k: int) -> None:
        self._graph, self._nesting, self._labels, self._k = graph, nesting, labels, k

    @property
    def levels(self) -> list[int]:
        """The k of each level worth a look, the finest first."""
        return list(self._nesting.levels)

    @cached_property
    def finest(self) -> Array:
        """Each node's leaf, which is its number in `linkage`; −1 for a node with no edge."""
        return self._padded(self._nesting.leaves)

    @property
    def resolutions(self) -> np.ndarray:
        """The resolution of each merge of `linkage`; 0 for the last, of whole components.

        They never rise: a merge that the result's clusters force early takes that of the next.
        """
        return self._nesting.resolutions.copy()

    @property
    def linkage(self) -> np.ndarray:
        """SciPy's linkage matrix over the leaves. A merge's height is 1 over its resolution.

        Whole components join at twice the height of the last linked merge.
        """
        tree, resolutions = self._nesting.tree, self._nesting.resolutions
        lowest = resolutions[resolutions > 0].min(initial=2.0)
        heights = 1 / np.where(resolutions > 0, resolutions, lowest / 2)
        heights *= 1 + 1e-12 * np.arange(len(heights))  # SciPy cannot cut between equal heights
        counts = [1] * tree.leaves
        for one, other in tree.children.tolist():
            counts.append(counts[one] + counts[other])
        return np.column_stack([np.sort(tree.children, axis=1), heights, counts[tree.leaves :]])

    def cut(self, k: int | None = None, *, resolution: float | None = None) -> Array:
        """One label a node, for k clusters or at Leiden's γ.

        Clusters are numbered from the largest, but at the result's own k they have its labels.

        Examples:
            >>> import gpumod
            >>> import networkx as nx
            >>> tree = gpumod.cluster(nx.ring_of_cliques(6, 8)).hierarchy
            >>> sorted(set(tree.cut(3).tolist()))
            [0, 1, 2]
        """
        tree = self._nesting.tree
        if (k is None) == (resolution is None):
            raise InputError("give either k or resolution to cut the tree at")
        if resolution is not None:
            if not (isinstance(resolution, Real) and 0 < resolution < math.inf):
                raise InputError(f"resolution must be a finite number above 0; got {resolution!r}")
            k = 1 + int((self._nesting.resolutions <= resolution).sum())
        if (k := check_integer("k", k, 1)) > tree.leaves:
            raise InputError(
                f"the tree's finest level has {tree.leaves:,} clusters, as nothing finer shows in "
                f"the graph: cut at that or less, or call cluster with k={k}"
            )
        if k == self._k:
            with self._graph.home.active():
                return self._labels.copy()
        clusters = tree.cut(k)[self._nesting.leaves]
        return self._padded(np.argsort(-np.bincount(clusters), kind="stable").argsort()[clusters])

    def _padded(self, labels: np.ndarray) -> Array:
        return pad_rows(self._graph, CPU.asarray(labels, np.int32), -1)

    def __repr__(self) -> str:
        return f"<Hierarchy: levels of {', '.join(f'{k:,}' for k in self.levels)} clusters>"
