"""A result in a few lines of text, as `print` and the command's log show it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from gpumod.choices import Basis, Method, Structure
from gpumod.context import Thresholds
from gpumod.pipeline.trail import Candidate, Outcome
from gpumod.results.clusters import Clusters, leading_members, titles
from gpumod.results.quoting import shortened
from gpumod.verdict import Verdict
from gpumod.verdict.evidence import TO_FORCE

_BASES = {
    Basis.RESOLUTION: "the resolution given",
    Basis.DENSITY: "the density given",
    Basis.MAX_K: "max_k; the graph has more",
    Basis.BOUNDS: "the size bounds given",
    Basis.LABELS: "the labels given",
    Basis.GAP: "a clear gap",
    Basis.DESCRIPTION: "the shortest description",
    Basis.MODULARITY: "modularity, as one good cut of many",
    Basis.COUNT: "the eigenvalues outside the noise",
}

_MOST_LISTED = 8

# Every table of clusters names so many members of each, in at most so many characters.
MEMBERS = 5
NAME_LENGTH = 40

# The score that each of the paper's methods relaxes, and which its eigenvalues bound.
_OWN_SCORES = {
    Method.BALANCED: ("Q_B", "balanced_modularity"),
    Method.NORMALIZED: ("Q_N", "normalized_modularity"),
}

_NOT_COMMUNITIES = {Structure.ANTICOMMUNITY, Structure.BLOCKS}

# For each basis, why one cluster can hold most of the nodes.
_GIANTS = {
    Basis.GIVEN: "the best cut found at this k sets only smaller groups apart",
    Basis.MAX_K: "clusters were merged until there were no more than max_k",
    Basis.RESOLUTION: "at this resolution, modularity keeps it whole",
    Basis.DENSITY: "it is as dense as you asked",
    Basis.MODULARITY: "modularity keeps it whole",
    Basis.BOUNDS: "the size bounds allow a cluster so large",
    Basis.LABELS: "the labels given put them together",
    Basis.GAP: "a clear gap sets this level apart from the finer ones",
    Basis.DESCRIPTION: "no split of it that was tried stands out from noise",
    Basis.COUNT: "the spectrum shows no more groups than these",
    Basis.COMPONENTS: "no communities in it stand out from noise",
}

_OUTCOMES = {
    Outcome.CHOSEN: "chosen",
    Outcome.NESTED: "there is structure between its clusters, of {:.3f} nats a link",
    Outcome.SAVES_NOTHING: "it describes the graph no better than no partition does",
    Outcome.GIANT: "one cluster holds {:.0%} of the nodes",
    Outcome.HIDES_CLUSTERS: "it erases cuts on which independent passes agree ({:.2f})",
    Outcome.CUTS_NOISE: "independent passes agree too little on the cuts that it adds ({:.2f})",
    Outcome.ADDS_LITTLE: "it would add only {:z.3f} to Q",
    Outcome.OUTSCORED: "another scores higher",
    Outcome.OPPOSED: "the spectrum shows anticommunities",
    Outcome.OVERRULED: "it was changed to meet the settings or the earlier labels",
}


class GiantCluster(NamedTuple):
    cluster: int  # its id
    share: float  # of the nodes that have an edge
    option: str  # of `cluster`, whose change would divide it
    note: str


def giant_cluster(result: Any) -> GiantCluster | None:
    """What to tell a user if one cluster holds most of the nodes. It needs no verdict."""
    cluster, share = int(result.clusters[0]), float(result.sizes[0] / result.sizes.sum())
    settings = result.settings
    if share <= Thresholds.giant or settings["k"] == 1 or result.balance:
        return None
    why = _GIANTS[result.cold_basis]
    if result.k == 1 and result.cold_basis is Basis.COUNT:
        why = "nothing in the spectrum stands out from noise"
    elif result.needed.kind in _NOT_COMMUNITIES:
        why = "its nodes link to the other clusters in the same way"
    amount = "all" if result.k == 1 else f"{share:.0%}" if share <= 0.99 else "over 99%"
    note = (
        f"Cluster {cluster} holds {amount} of the clustered nodes, because {why}. "
        f"To divide it, {_remedy(result)}."
    )
    return GiantCluster(cluster, share, "density" if settings["density"] else "resolution", note)


def _remedy(result: Any) -> str:
    """A resolution comes first, since it shows what Leiden would."""
    settings = result.settings
    if result.basis is Basis.LABELS:
        return f"cluster result.subgraph({result.clusters[0]})"
    if settings["density"] is not None:
        first = "raise density (--density)"
    elif (resolution := settings["resolution"]) is not None and resolution >= 1:
        first = "raise resolution (--resolution)"
    else:
        first = "give resolution=1 (--resolution 1)"
        first += " or more" * (result.cold_basis is Basis.MODULARITY)
    in_the_way = {
        "k": settings["k"] is not None,
        "max_k": settings["max_k"] is not None,
        "method": settings["method"] != "regularized",
        "structure": settings["structure"] in _NOT_COMMUNITIES,
        "refine": settings["method"] == "regularized"
        and settings["structure"] != Structure.BLOCKS
        and not settings["refine"],
    }
    names = " and ".join(name for name, is_set in in_the_way.items() if is_set)
    return f"{first}, or give a max_size (--max-size)" + f", and leave {names} out" * bool(names)


def assumption(result: Any) -> str:
    """What a rerun must take for granted. Empty unless the labels came from elsewhere."""
    if result.basis is not Basis.LABELS:
        return ""
    sought = " for anticommunities" * (result.needed.kind is Structure.ANTICOMMUNITY)
    return (
        "It is not known how these labels were made, so the reruns assume gpumod's default method"
        f"{sought} with k={result.k}. A cluster that this would not find scores low."
    )


def describe_trail(trail: Iterable[Candidate]) -> list[str]:
    """A line for each candidate: its clusters, its score, and why it lost."""
    return [
        f"{each.name}: {each.k:,} cluster{'s' * (each.k != 1)} of {each.nodes:,} nodes, "
        f"{each.criterion.replace('_', ' ')} {each.score:{_form(each.score)}}; "
        + _OUTCOMES[each.outcome].format(each.figure)
        for each in trail
    ]


def _form(score: float) -> str:
    return ",.0f" if abs(score) >= 1000 else "z.4g"


def describe(result: Any, verdict: Verdict | None) -> str:
    """It shows a solve only if the labels rest on one. `result` is a `Result`."""
    graph, changes, giant = result.graph, result.changes, giant_cluster(result)
    names = changes.names if changes else result.names
    rows = {
        "input": "; ".join(graph.changes.describe()),
        "verdict": verdict and _verdict(result, verdict),
        "spectrum": not result.spectrum_consulted and "not consulted, since the edges are on Dask",
        "k chosen by": _BASES.get(result.basis),
        "warm start": changes and changes.describe_step(),
        "kind": changes and changes.describe_kind(),
        "changes": changes and str(changes),
        "names": _listed([f"{name!r} is {id}" for name, id in names.items()]),
        "sizes": _sizes(result),
        **(_members(result) if graph.backend.is_whole else {}),  # the workers may be gone
        "note": giant and giant.note,
        "cut": result.balance and _cut(result),
        "modularity": f"{result.modularity:z.4f}",
        **own_score(result),
        "refined": result.objective and _refinement(result),
        "solve": result.needed.solution and len(result.residuals) and _solve(result),
        "time": f"{sum(result.timings.values()):.3g} s on {result.device}",
    }
    lines = (f"  {name:<11} {text}" for name, text in rows.items() if text)
    return "\n".join([title(result), *lines])


def _verdict(result: Any, verdict: Verdict) -> str:
    text = f"{verdict.structure}. {verdict.reason}"
    if verdict.structure is not Structure.RANDOM or result.basis is Basis.LABELS:
        return text
    if result.kind is Structure.RANDOM:
        return f"{text} {TO_FORCE}"
    if result.cold_basis is Basis.MODULARITY:
        return f"{text} The clusters are those on which independent passes agree."
    return f"{text} The clusters do not rest on the spectrum."


def title(found: Clusters) -> str:
    graph = found.graph
    return (
        f"{found.k:,} cluster{'s' * (found.k != 1)} of {graph.n_nodes:,} nodes "
        f"and {graph.n_edges:,} edge{'s' * (graph.n_edges != 1)}"
    )


def shown_members(found: Clusters, clusters: int) -> list[list[str]]:
    """The leading members of the largest `clusters`, as text that is safe to show."""
    members = leading_members(found, clusters, MEMBERS)
    return [[shortened(node, NAME_LENGTH) for node in nodes] for nodes in members]


def shown_titles(found: Clusters, clusters: int) -> list[str]:
    return [shortened(name, NAME_LENGTH) for name in titles(found, clusters)]


def own_score(result: Any) -> dict[str, str]:
    """Under one of the paper's methods, the score that it is after, and the bound on that."""
    if (method := result.settings["method"]) not in _OWN_SCORES:
        return {}
    symbol, field = _OWN_SCORES[method]
    text = f"{getattr(result.scores, field):z.4g}"
    if result.bound is not None:
        side = "upper" if result.needed.kind.sign > 0 else "lower"
        text += f"; the spectrum's {side} bound is {result.bound:z.4g}"
    return {symbol: text}


def _members(found: Clusters) -> dict[str, str]:
    rows = zip(found.clusters, found.sizes, shown_members(found, _MOST_LISTED), strict=False)
    return {
        f"cluster {id}": ", ".join(names) + ", …" * int(size > MEMBERS)
        for id, size, names in rows
        if names
    }


def _listed(items: list[str]) -> str:
    return ", ".join(items[:_MOST_LISTED]) + ", …" * (len(items) > _MOST_LISTED)


def _sizes(result: Any) -> str:
    text = _listed([f"{size:,}" for size in result.sizes[: _MOST_LISTED + 1]])
    if small := result.small_components:
        what = "is just a small component" if small == 1 else "are just small components"
        text += f"; {small:,} {what}"
    if result.kind.sign > 0 and result.disconnected:
        text += f"; {result.disconnected:,} in pieces"
    if result.isolated_nodes:
        text += f"; {result.isolated_nodes:,} with no edge"
        text += "" if result.holds_isolated else ", labelled -1"
    return text


def _cut(result: Any) -> str:
    share = 2 * result.edge_cut / result.volumes.sum()
    return f"{result.edge_cut:,.10g} ({share:.1%}), at an imbalance of {result.imbalance:.4f}"


def _refinement(result: Any) -> str:
    before, after = (getattr(x, result.objective) for x in (result.unrefined, result.scores))
    form = _form(after)
    return f"{result.objective.replace('_', ' ')} {before:{form}} to {after:{form}}"


def _solve(result: Any) -> str:
    state = "converged" if result.converged else "NOT CONVERGED"
    method, solver = result.settings["method"], result.settings["solver"]
    return f"{method}, {solver}, {state}, residual {result.residuals.max():.1e}"
