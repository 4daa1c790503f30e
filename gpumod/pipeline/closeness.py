"""What a verdict may claim of a graph that links points to their neighbours."""

from dataclasses import replace

from gpumod.choices import Structure
from gpumod.graph import Graph
from gpumod.spectral.verdict import Verdict

CLOSENESS = (
    "But the graph is geometric, and closeness alone lifts eigenvalues out of the noise, even for "
    "a single blob of points. So they are no evidence of clusters. Judge those by a clear gap, and "
    "by their stability (--stability on the command line)."
)


def rests_on_closeness(verdict: Verdict, graph: Graph) -> bool:
    """The noise is that of random links, which a geometric graph never has, clusters or none."""
    return graph.geometric and verdict.structure not in (Structure.RANDOM, Structure.ANTICOMMUNITY)


def qualified(verdict: Verdict, graph: Graph) -> Verdict:
    if not rests_on_closeness(verdict, graph):
        return verdict
    return replace(verdict, reason=f"{verdict.reason} {CLOSENESS}")
