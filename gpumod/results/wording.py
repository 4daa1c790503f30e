"""A result in a few lines of text, as `print` and the command's log show it."""

from typing import Any

from gpumod.choices import Basis

_BASES = {
    Basis.RESOLUTION: "the resolution given",
    Basis.MAX_K: "max_k; the graph has more",
    Basis.GAP: "a clear gap",
    Basis.DESCRIPTION: "the shortest description",
    Basis.MODULARITY: "modularity, as one good cut of many",
    Basis.COUNT: "the eigenvalues outside the noise",
}

_MOST_LISTED = 8


def describe(result: Any) -> str:
    """It shows a solve only if the labels rest on one. `result` is a `Result`."""
    graph, changes = result.graph, result.changes
    rows = {
        "input": "; ".join(graph.changes.describe()),
        "verdict": result.verdict and f"{result.verdict.structure}. {result.verdict.reason}",
        "k chosen by": _BASES.get(result.basis),
        "warm start": changes and changes.describe_step(),
        "kind": changes and changes.describe_kind(),
        "changes": changes and str(changes),
        "names": changes and _listed([f"{name!r} is {id}" for name, id in changes.names.items()]),
        "sizes": _sizes(result),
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
