"""A result in a few lines of text, as `print` and the command's log show it."""

from typing import Any, NamedTuple

from gpumod.choices import Basis, Structure
from gpumod.pipeline import thresholds

_BASES = {
    Basis.RESOLUTION: "the resolution given",
    Basis.MAX_K: "max_k; the graph has more",
    Basis.BOUNDS: "the size bounds given",
    Basis.GAP: "a clear gap",
    Basis.DESCRIPTION: "the shortest description",
    Basis.MODULARITY: "modularity, as one good cut of many",
    Basis.COUNT: "the eigenvalues outside the noise",
}

_MOST_LISTED = 8

_NOT_COMMUNITIES = {Structure.ANTICOMMUNITY, Structure.BLOCKS}

# For each basis, why one cluster can hold most of the nodes, and the option that would divide it.
_GIANTS = {
    Basis.GIVEN: ("the best cut found at this k sets only smaller groups apart", "k"),
    Basis.MAX_K: ("clusters were merged until there were no more than max_k", "max_k"),
    Basis.RESOLUTION: ("at this resolution, modularity keeps it whole", "resolution"),
    Basis.MODULARITY: ("modularity keeps it whole", "max_size"),
    Basis.BOUNDS: ("the size bounds allow a cluster so large", "max_size"),
    Basis.GAP: ("a clear gap sets this level apart from the finer ones", "max_size"),
    Basis.DESCRIPTION: ("no split of it that was tried stands out from noise", "max_size"),
    Basis.COUNT: ("the spectrum shows no more groups than these", "max_size"),
    Basis.COMPONENTS: ("no communities in it stand out from noise", "max_size"),
}
_REMEDIES = {
    "k": "give a higher k (-k), or max_size (--max-size) in its place",
    "max_k": "raise max_k (--max-k), or give max_size (--max-size) in its place",
    "resolution": "raise resolution (--resolution), or give max_size (--max-size)",
    "max_size": "give a max_size (--max-size) below its size",
    "structure": "look for communities with max_size (--max-size), and leave structure and k out",
    "method": "give max_size (--max-size), and leave method, refine and k out",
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
    if share <= thresholds.GIANT or settings["k"] == 1:
        return None
    why, option = _GIANTS[result.cold_basis]
    if result.k == 1 and result.cold_basis is Basis.COUNT:
        why = "nothing in the spectrum stands out from noise"
    elif result.needed.kind in _NOT_COMMUNITIES:
        why = "its nodes link to the other clusters in the same way"
    if {result.needed.kind, settings["structure"]} & _NOT_COMMUNITIES:
        option = "structure"
    if settings["method"] != "regularized" or not (settings["refine"] or option == "structure"):
        option = "method"
    amount = "all" if result.k == 1 else f"{share:.0%}" if share <= 0.99 else "over 99%"
    note = (
        f"Cluster {cluster} holds {amount} of the clustered nodes, because {why}. "
        f"To divide it, {_REMEDIES[option]}."
    )
    return GiantCluster(cluster, share, option, note)


def describe(result: Any) -> str:
    """It shows a solve only if the labels rest on one. `result` is a `Result`."""
    graph, changes, giant = result.graph, result.changes, giant_cluster(result)
    rows = {
        "input": "; ".join(graph.changes.describe()),
        "verdict": result.verdict and f"{result.verdict.structure}. {result.verdict.reason}",
        "k chosen by": _BASES.get(result.basis),
        "warm start": changes and changes.describe_step(),
        "kind": changes and changes.describe_kind(),
        "changes": changes and str(changes),
        "names": changes and _listed([f"{name!r} is {id}" for name, id in changes.names.items()]),
        "sizes": _sizes(result),
        "note": giant and giant.note,
        "modularity": f"{result.modularity:z.4f}",
        "refined": result.objective and _refinement(result),
        "solve": result.needed.solution and len(result.residuals) and _solve(result),
        "time": f"{sum(result.timings.values()):.3g} s on {result.device}",
    }
    title = (
        f"{result.k:,} cluster{'s' * (result.k != 1)} of {graph.n_nodes:,} nodes "
        f"and {graph.n_edges:,} edge{'s' * (graph.n_edges != 1)}"
    )
    return "\n".join([title, *(f"  {name:<11} {text}" for name, text in rows.items() if text)])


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
        text += f"; {result.isolated_nodes:,} with no edge, labelled -1"
    return text


def _refinement(result: Any) -> str:
    before, after = (getattr(x, result.objective) for x in (result.unrefined, result.scores))
    form = ",.0f" if abs(after) >= 1000 else ".4g"
    return f"{result.objective.replace('_', ' ')} {before:{form}} to {after:{form}}"


def _solve(result: Any) -> str:
    state = "converged" if result.converged else "NOT CONVERGED"
    method, solver = result.settings["method"], result.settings["solver"]
    return f"{method}, {solver}, {state}, residual {result.residuals.max():.1e}"
