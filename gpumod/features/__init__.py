"""Clustering by links and node features together."""

from gpumod.features.graph import with_features

__all__ = ["with_features"]
