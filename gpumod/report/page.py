"""One self-contained HTML page for a result: no script, and nothing to fetch."""

import warnings
from base64 import b64encode
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib.metadata import version
from io import BytesIO
from typing import Any

from gpumod.errors import require_extra
from gpumod.io import Outputs, check_outputs
from gpumod.io.source import FilePath
from gpumod.report import drawing, evidence, plots, wording
from gpumod.results.quoting import shell_line, shortened, visible
from gpumod.results.result import Result
from gpumod.results.stability import Stability
from gpumod.results.wording import giant_cluster, shown_members, shown_titles
from gpumod.runtime.progress import Listener
from gpumod.verdict import Verdict

REPORT_SUFFIXES = (".html", ".htm")

# The page lists this many clusters. That bounds it whatever the graph is.
_MOST_ROWS = 250
_TITLE_LENGTH = 200

_OPEN_ROWS = 20  # the other rows are folded away

# A figure is drawn at about a phone's width, so that its text is never scaled down far.
_FIGURE_INCHES = (4.6, 3.4)
_FIGURE_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": plots.GREY,
    "axes.labelcolor": "#414b59",
    "xtick.color": "#5b6675",
    "ytick.color": "#5b6675",
    "font.size": 10,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "savefig.dpi": 160,
    "svg.hashsalt": "gpumod",  # the same result gives the same bytes
}
# The browser sets the nodes' names, since it has fonts for every script.
_GRAPH_STYLE = {"svg.fonttype": "none", "savefig.dpi": 100}


def check_report_extra() -> None:
    """Raise ModuleNotFoundError, with the remedy, unless a report can be made.

    Examples:
        >>> from gpumod import report
        >>> report.check_report_extra()
    """
    for module in ("jinja2", "matplotlib", "networkx"):
        require_extra(module, "report")


def render_report(
    result: Result,
    *,
    title: str | None = None,
    command: str | Sequence[str] | None = None,
    verdict: Verdict | None = None,
    stability: Stability | None = None,
    progress: bool | Listener = False,
) -> str:
    """The report as HTML.

    Args:
        result: What `cluster`, `sweep` or `from_labels` returned.
        title: A name for the graph.
        command: The command that repeats the run: its arguments, or a line already quoted.
        verdict: For a result that has none, its graph's `diagnose`, if that is at hand.
            Otherwise the graph is diagnosed here, which can take longer than clustering did.
        stability: The result's `stability()`, to show for each cluster.
        progress: As for `cluster`, while the graph is diagnosed.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> from gpumod import report
        >>> result = gpumod.cluster(nx.ring_of_cliques(4, 8))
        >>> "The graph has 4 communities." in report.render_report(result, title="A ring")
        True
    """
    result.graph.backend.require_whole("the report")
    check_report_extra()
    import jinja2

    if stability:
        stability.check_is_of(result.sizes)
    verdict = result.verdict or verdict or evidence.verdict_of(result, progress)
    figures = {"graph": _figure(drawing.plot_graph, result)}
    figures["spectrum"] = _figure(plots.plot_spectrum, verdict)
    if result.k > 1:
        figures["density"] = _figure(plots.plot_density, result)
        figures["sizes"] = _figure(plots.plot_sizes, result)
        if result.structure.sign > 0:  # the tree joins what is most linked, as only they are
            figures["hierarchy"] = _figure(plots.plot_hierarchy, result)
        if not result.contracted:
            figures["embedding"] = _figure(plots.plot_embedding, result)
    if command and not isinstance(command, str):
        command = shell_line(command)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpumod.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        result=result,
        title=title and shortened(title, _TITLE_LENGTH),
        headline=wording.headline(result),
        explanation=wording.explanation(result, verdict),
        cautions=wording.cautions(result, verdict, stability),
        giant=giant_cluster(result),
        figures=figures,
        graph=wording.graph_caption(result),
        hierarchy="hierarchy" in figures and wording.hierarchy_caption(result),
        spectrum=wording.spectrum_caption(result, verdict),
        density=wording.density_caption(result),
        embedding=wording.embedding_caption(result, evidence.MOST_POINTS, len(plots.COLOURS)),
        clusters=_cluster_rows(result, stability),
        stability=stability,
        doubtful=int(evidence.doubtful_counts(result).sum()),
        doubtful_below=evidence.DOUBTFUL,
        turnover=result.changes and wording.turnover_rows(result.changes),
        warm_start=result.changes and wording.warm_start_notes(result.changes),
        open_rows=_OPEN_ROWS,
        scores=wording.score_rows(result) if result.k > 1 else [],
        changes=[visible(phrase) for phrase in wording.input_summary(result)],
        seconds=sum(result.timings.values()),
        command=command and visible(command),
        version=version("gpumod-cluster"),
    )


def write_report(
    result: Result, path: FilePath, *, outputs: Outputs | None = None, **options: Any
) -> None:
    """Write `render_report(result, **options)` whole, when `outputs` ends if that is given.

    Examples:
        >>> import gpumod
        >>> import networkx as nx
        >>> from gpumod import report
        >>> result = gpumod.cluster(nx.ring_of_cliques(4, 8))
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     report.write_report(result, f"{folder}/ring.html", title="A ring")
    """
    check_outputs([(path, REPORT_SUFFIXES)])
    with nullcontext(outputs) if outputs else Outputs() as files:
        files.write_text(path, render_report(result, **options))


def _figure(plot: Callable[..., object], source: Result | Verdict) -> str:
    """A plot as the address of an SVG image. The user's Matplotlib settings play no part."""
    from matplotlib import style
    from matplotlib.figure import Figure

    is_graph = plot is drawing.plot_graph
    own = _FIGURE_STYLE | (_GRAPH_STYLE if is_graph else {})
    with style.context(["default", own]), warnings.catch_warnings(), BytesIO() as stream:
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        if is_graph:
            figure = Figure(drawing.INCHES)
            plot(source, ax=figure.add_axes((0, 0, 1, 1)))
        else:
            figure = Figure(_FIGURE_INCHES, layout="constrained")
            plot(source, ax=figure.add_subplot())
        figure.savefig(stream, format="svg", metadata={"Date": None})
        return f"data:image/svg+xml;base64,{b64encode(stream.getvalue()).decode()}"


def _cluster_rows(result: Result, stability: Stability | None) -> list[dict[str, Any]]:
    members, titles = shown_members(result, _MOST_ROWS), shown_titles(result, _MOST_ROWS)
    volumes, doubtful = result.volumes / result.volumes.sum(), evidence.doubtful_counts(result)
    return [
        {
            "id": titles[rank],
            "colour": plots.colour(rank),
            "size": int(result.sizes[rank]),
            "doubtful": int(doubtful[rank]),
            "stability": stability and stability.clusters[rank],
            "at_chance": stability and stability.at_chance[rank],
            "volume": volumes[rank],
            "conductance": result.conductances[rank],
            "members": nodes,
        }
        for rank, nodes in enumerate(members)
    ]
