"""From vectors to a graph that links each to its nearest. docs/points.md is the manual."""

from gpumod.points.graph import neighbors

__all__ = ["neighbors"]
