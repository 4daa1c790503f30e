"""The commands that read a graph: cluster, diagnose and score."""

import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import gpumod
from gpumod.choices import SOUGHT
from gpumod.cli.options import (
    Device,
    GraphFile,
    Json,
    MaxK,
    MaxProducts,
    Quiet,
    Seed,
    Summary,
    Tol,
    either,
    general,
    panel,
    solving,
    table_output,
    writing,
)
from gpumod.cli.paths import check_init, check_readable
from gpumod.cli.points import GraphOrPoints
from gpumod.cli.publishing import (
    SUMMARY_SUFFIXES,
    content,
    graph_file,
    json_file,
    publish,
    table,
    withhold,
)
from gpumod.cli.scheduler import Scheduler, check_scheduler, read_by_workers
from gpumod.cli.terminal import aligned, as_json, progress, show, tell
from gpumod.errors import InputError
from gpumod.io import TABLE_SUFFIXES, check_outputs, read_labels
from gpumod.io.arguments import to_be_clustered
from gpumod.io.id_counter import counter_path
from gpumod.io.source import STANDARD
from gpumod.io.write.markup import GRAPH_SUFFIXES, xml_names
from gpumod.io.write.output import is_stream
from gpumod.report import REPORT_SUFFIXES, check_report_extra, render_report
from gpumod.results.wording import describe_trail
from gpumod.runtime.progress import Listener, Phases
from gpumod.settings import Settings
from gpumod.spectral.solve import SOLVERS

method_option = panel("Method")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The keyword arguments of `cluster`."""

    resolution: Annotated[
        float | None,
        general("Leiden's resolution, in place of -k. Higher gives smaller clusters.", metavar="G"),
    ] = None
    density: Annotated[
        float | None,
        general("The least mean weight between a cluster's members, in place of -k.", metavar="X"),
    ] = None
    min_size: Annotated[
        int | None, general("The fewest nodes in a cluster. Smaller ones are joined.", metavar="N")
    ] = None
    max_size: Annotated[
        int | None, general("The most nodes in a cluster. Larger ones are split.", metavar="N")
    ] = None
    imbalance: Annotated[
        float | None,
        general("Make -k parts of equal size, none over the mean by this share.", metavar="X"),
    ] = None
    node_weights: Annotated[
        str | None,
        general("With --imbalance, a table of nodes and what each counts for.", metavar="FILE"),
    ] = None
    init: Annotated[
        str | None,
        general(
            "Start from these labels, and keep their ids. -o may replace them.", metavar="LABELS"
        ),
    ] = None
    max_k: MaxK = Settings.max_k
    device: Device = Settings.device
    seed: Seed = Settings.seed
    method: Annotated[
        str, method_option("regularized, or Bolla's normalized or balanced.", metavar="NAME")
    ] = Settings.method
    structure: Annotated[
        str, method_option(f"What to look for: {either(SOUGHT)}.", metavar="NAME")
    ] = Settings.structure
    refine: Annotated[
        bool | None, method_option("Improve on k-means by moves, as regularized does by default.")
    ] = None
    dimensions: Annotated[
        int | None, method_option("The eigenvectors to embed: k - 1 or fewer.", metavar="D")
    ] = None
    regularization: Annotated[
        float | None,
        method_option("The share of the mean degree that is added to each degree.", metavar="X"),
    ] = None
    solver: Annotated[str, solving(f"{either(SOLVERS)}.", metavar="NAME")] = Settings.solver
    tol: Tol = None
    dtype: Annotated[str | None, solving("float32 or float64.", metavar="NAME")] = None
    max_products: MaxProducts = Settings.max_products


def cluster(
    *,
    file: GraphOrPoints,
    k: Annotated[
        int | None,
        general("The number of clusters. Left out, the graph decides.", "-k", metavar="K"),
    ] = None,
    output: Annotated[str, table_output("the labels")] = STANDARD,
    levels: Annotated[
        bool, writing("Add a column level_K for each level of the hierarchy.", "--levels")
    ] = False,
    confidence: Annotated[
        bool, writing("Add a column with how sure each label is, from 0 to 1.", "--confidence")
    ] = False,
    stability: Annotated[
        bool, writing("Add how well each node and cluster holds in 8 reruns.", "--stability")
    ] = False,
    summary: Summary = None,
    report: Annotated[
        str | None, writing("Write a page with the evidence.", "--report", metavar="FILE.html")
    ] = None,
    graph_output: Annotated[
        str | None,
        writing(
            "Write the graph with its clusters, as .graphml or .gexf.", "--graph", metavar="FILE"
        ),
    ] = None,
    recipe: Recipe,
    scheduler: Scheduler = None,
    verbose: Annotated[
        bool, general("Log the verdict, and each candidate with its score.", "--verbose", "-v")
    ] = False,
    quiet: Quiet = False,
) -> None:
    """Cluster a graph or a table of points, and write each node's cluster.

    Clusters are numbered from 0, largest first, or keep the ids of --init.
    A node with no edge gets -1, except with --imbalance.
    """
    options = asdict(recipe)
    del options["init"], options["node_weights"]
    settings = Settings.of(**options)
    settings.check_parts(k, recipe.node_weights)
    if k is not None:
        settings.check_k(k, nodes=k)
    whole = {"levels": levels, "confidence": confidence, "stability": stability, "report": report}
    check_scheduler(scheduler, file, settings, **whole, graph=graph_output)
    outputs = [(output, TABLE_SUFFIXES), (summary, SUMMARY_SUFFIXES), (report, REPORT_SUFFIXES)]
    outputs.append((graph_output, GRAPH_SUFFIXES))
    check_outputs(outputs, file.paths)
    if recipe.node_weights is not None:
        check_readable("--node-weights", recipe.node_weights, file.path)
        check_outputs(outputs, [recipe.node_weights])
    if recipe.init is not None:
        if not is_stream(output):
            check_outputs([*outputs, (counter_path(output), ())], file.paths)
        settings.check_init()
        check_init(recipe.init, file.path, outputs)
    if report is not None:
        check_report_extra()

    with progress(quiet) as listener:
        phases, page = Phases(listener), ""
        if scheduler is None:
            with to_be_clustered(recipe.device):
                graph = file.graph(phases, recipe.device, recipe.seed)
        else:
            graph = read_by_workers(scheduler, file, phases)
        if graph_output is not None:
            xml_names(graph)  # refuses a name that cannot be written, before the work
        result = gpumod.cluster(graph, k, **asdict(recipe), progress=listener or False)
        result = replace(result, timings=phases.timings | result.timings)
        later, wants_evidence = Phases(listener), verbose or bool(summary or report)
        converged = has_evidence(result, later) if wants_evidence else result.needed.converged
        columns = _columns(result, levels, confidence, later) if converged else {}
        result.timings.update(later.timings)
        firmness = _stability(result, listener) if stability and converged else None
        if firmness:
            columns["stability"] = firmness.nodes
        if report is not None and converged:
            with phases.phase("report"):
                page = render_report(
                    result,
                    title=None if file.path == STANDARD else Path(file.path).name,
                    command=["gpumod", *sys.argv[1:]],
                    stability=firmness,
                    progress=listener or False,
                )

    log = repr(result).split("\n")
    log += [f"  candidate   {line}" for line in describe_trail(result.trail) if verbose]
    facts = result.summary(firmness) if summary else {}
    if not converged:
        tell(quiet, log)
        withhold(summary, facts, file.path)
    written = publish(
        (output, table(columns, result.unused_id)),
        (summary, json_file(facts)),
        (report, content(page.encode())),
        (graph_output, graph_file(result)),
    )
    added = {"stability": firmness, "columns": ", ".join(columns) * (len(columns) > 2)}
    tell(quiet, log + aligned(added | written))


def has_evidence(result: gpumod.Result, phases: Phases) -> bool:
    """Compute the verdict and the eigenpairs, and say whether those converged."""
    with phases.phase("evidence"):
        result.verdict  # noqa: B018 (it is computed on first use)
        return result.converged


def _columns(
    result: gpumod.Result, levels: bool, confidence: bool, phases: Phases
) -> dict[str, Any]:
    columns = {"node": result.nodes, "cluster": result.labels}
    if levels:
        with phases.phase("hierarchy"):
            columns |= {f"level_{k}": result.hierarchy.cut(k) for k in result.hierarchy.levels}
    if confidence:
        with phases.phase("confidence"):
            columns["confidence"] = result.confidence
    return columns


def _stability(result: gpumod.Result, listener: Listener | None) -> gpumod.Stability:
    """Its cost joins the result's timings."""
    phases = Phases()  # the reruns report their own progress
    with phases.phase("stability"):
        stability = result.stability(progress=listener or False)
    result.timings.update(phases.timings)
    return stability


def diagnose(
    file: GraphFile,
    max_k: MaxK = Settings.max_k,
    device: Device = Settings.device,
    seed: Seed = Settings.seed,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Say whether a graph has communities, anticommunities, both or neither, and how many."""
    Settings(max_k=max_k, seed=seed)  # refuses them before the file is read
    check_outputs([(STANDARD, ())], [file.path])
    with progress(quiet) as listener:
        graph = file.read(Phases(listener))
        verdict = gpumod.diagnose(
            graph, max_k=max_k, device=device, seed=seed, progress=listener or False
        )
    tell(quiet, describe(graph))
    show(as_json(_counts(graph) | verdict.summary()) if json else verdict)


def score(
    file: GraphFile,
    labels: Annotated[str, Argument(metavar="LABELS", help="A table of nodes and their clusters.")],
    partial: Annotated[
        bool, general("Make each node that has no label a cluster of its own.", "--partial")
    ] = False,
    device: Device = Settings.device,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Print the modularities and cuts of a partition."""
    if file.path == labels == STANDARD:
        raise InputError("only one of the graph and the labels can come from standard input")
    check_outputs([(STANDARD, ())], [file.path, labels])
    with progress(quiet) as listener:
        phases = Phases(listener)
        graph = file.read(phases)
        with phases.phase("score"):
            scores = gpumod.score(graph, read_labels(labels, graph, partial=partial), device=device)
    tell(quiet, describe(graph))
    totals = {"k": len(scores.sizes), **scores.totals()}
    if json:
        arrays = {name: x.tolist() for name, x in vars(scores).items() if hasattr(x, "tolist")}
        show(as_json(_counts(graph) | totals | arrays))
    else:
        rows = {
            name: f"{x:z.10g}" if isinstance(x, float) else str(x) for name, x in totals.items()
        }
        show("\n".join(aligned(rows, indent="")))


def describe(graph: gpumod.Graph) -> list[str]:
    """The log of a graph that was not clustered."""
    title = f"{graph.n_nodes:,} nodes and {graph.n_edges:,} edge{'s' * (graph.n_edges != 1)}"
    return [title, *aligned({"input": "; ".join(graph.changes.describe())})]


def _counts(graph: gpumod.Graph) -> dict[str, int]:
    return {"nodes": graph.n_nodes, "edges": graph.n_edges}
