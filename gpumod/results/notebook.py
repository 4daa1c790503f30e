"""A result as a notebook shows it: a short table, which costs one pass over the edges."""

from html import escape
from typing import Any

from gpumod.graph import COMBINED
from gpumod.results.wording import giant_cluster, own_score, shown_members, shown_titles, title

_MOST_ROWS = 10

_LEFT = 'style="text-align:left"'

# Jupyter would typeset whatever stands between two dollar signs. Its MathJax skips these classes.
_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'


def as_html(result: Any) -> str:
    """`result` is a `Result`."""
    members, rows = shown_members(result, _MOST_ROWS), []
    for rank, name in enumerate(shown_titles(result, _MOST_ROWS)):
        names = ", ".join(f"<bdi>{escape(node)}</bdi>" for node in members[rank])
        rows.append(
            f"<tr><th>{escape(name)}</th><td>{result.sizes[rank]:,}</td>"
            f"<td>{result.conductances[rank]:.3f}</td><td {_LEFT}>{names}</td></tr>"
        )
    scores = {"modularity": f"{result.modularity:z.4f}", **own_score(result)}
    figures = ", ".join(f"{name} {text}" for name, text in scores.items())
    return "\n".join(
        [
            f"<div {_NO_MATHS}><p><strong>{title(result)}</strong>: {escape(figures)}</p>",
            "<table><thead><tr><th>cluster</th><th>size</th><th>conductance</th>"
            f"<th {_LEFT}>leading members</th></tr></thead><tbody>",
            *rows,
            "</tbody></table>",
            *(f"<p>{escape(note)}</p>" for note in _notes(result)),
            "</div>",
        ]
    )


def _notes(result: Any) -> list[str]:
    notes = [f"The nodes are {COMBINED}."] * (COMBINED in result.graph.changes.notes)
    if not result.needed.converged:
        notes.append("The eigensolver did not converge, so these clusters may be poor.")
    if result.k > _MOST_ROWS:
        notes.append(f"These are the {_MOST_ROWS} largest. describe() lists all {result.k:,}.")
    if result.isolated_nodes and not result.holds_isolated:
        notes.append(f"Nodes with no edge, labelled -1: {result.isolated_nodes:,}.")
    if giant := giant_cluster(result):
        notes.append(giant.note)
    return notes
