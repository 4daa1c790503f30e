"""The sentences that give the reason for a verdict."""

from gpumod.choices import Structure
from gpumod.graph import Graph
from gpumod.verdict.finding import Finding, Shape

_SHAPES = {
    Shape.CLIQUES: "The graph is {:,} disjoint cliques.",
    Shape.MULTIPARTITE: "The graph is complete {:,}-partite.",
    Shape.EVEN_COMPONENTS: "The graph falls into {:,} components of comparable size.",
}

_MEANINGS = {
    Structure.COMMUNITY: "groups are linked mostly within themselves",
    Structure.ANTICOMMUNITY: "groups are linked mostly to other groups",
    Structure.MIXED: "the two ends weigh about the same, and the graph is clustered as communities",
    Structure.BLOCKS: "both ends are used",
}


_CLOSENESS = (
    "But the graph is geometric, and closeness alone lifts eigenvalues out of the noise, even for "
    "a single blob of points. So they are no evidence of clusters. Judge those by a clear gap, and "
    "by their stability (--stability on the command line)."
)


def rests_on_closeness(structure: Structure, graph: Graph) -> bool:
    """The noise is that of random links, which a geometric graph never has, clusters or none."""
    return graph.geometric and structure not in (Structure.RANDOM, Structure.ANTICOMMUNITY)


def reason(found: Finding, graph: Graph) -> str:
    if found.pure:
        return _SHAPES[found.pure.shape].format(found.pure.k)
    sentences = [f"Eigenvalues outside the noise: {_counts(found)}, {_conclusion(found)}."]
    if graph.bipartite:
        sentences.append("The graph is bipartite, so the bottom end only mirrors the top.")
    if hubs := found.hubs:
        sentences.append(f"That leaves out the links of {hubs:,} hub{'s' * (hubs > 1)}.")
    if rests_on_closeness(found.structure, graph):
        sentences.append(_CLOSENESS)
    return " ".join(sentences)


def _counts(found: Finding) -> str:
    above, below = (
        f"at least {count}" if end.saturated else str(count)
        for end, count in zip((found.top, found.bottom), found.outliers, strict=True)
    )
    text = f"{above} above and {below} below"
    if hubs := found.hub_outliers:
        text += f", of which {hubs} only set{'s' * (hubs == 1)} hubs apart"
    return text


def _conclusion(found: Finding) -> str:
    if found.absent:
        return f"so no {found.absent} structure shows; leave structure out to use the other end"
    if found.structure is Structure.RANDOM:
        if found.borderline:
            return "but the count is borderline: one only just misses the noise's edge"
        return "so no structure shows in the spectrum"
    meaning = f"so {_MEANINGS[found.structure]}"
    if found.gap_after:
        return f"with a clear gap after number {found.gap_after}, {meaning}"
    return f"with one more that is borderline, {meaning}" if found.borderline else meaning
