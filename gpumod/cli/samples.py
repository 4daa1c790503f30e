"""The command that reads a table of samples: mca."""

import warnings
from dataclasses import asdict, dataclass, replace
from io import BytesIO
from typing import Annotated, Any

import numpy as np
from typer import Argument

from gpumod.cli.options import (
    Device,
    MaxProducts,
    Quiet,
    Seed,
    Summary,
    TextFile,
    Tol,
    column,
    general,
    table_output,
    writing,
)
from gpumod.cli.publishing import SUMMARY_SUFFIXES, content, json_file, publish, table, withhold
from gpumod.cli.terminal import aligned, complain, progress, tell
from gpumod.errors import ConvergenceWarning, check_integer, require_extra
from gpumod.io import TABLE_SUFFIXES, DataMatrix, check_outputs, read_data_matrix
from gpumod.io.source import STANDARD
from gpumod.io.write.output import suffix_among
from gpumod.mca import Analysis, ZeroMeanWarning, analyze, plot_scores
from gpumod.mca.decomposition import MAX_PRODUCTS
from gpumod.runtime.progress import Phases
from gpumod.samples.data import check_columns

PLOT_SUFFIXES = (".png", ".svg", ".pdf")

_LISTED = 8  # the log lists this many eigenvalues and sizes


@dataclass(frozen=True, kw_only=True)
class SampleFile(TextFile):
    """The arguments of `read_data_matrix`."""

    path: Annotated[
        str, Argument(metavar="TABLE", help="Samples by features: CSV, Parquet, .npy or .npz.")
    ]
    id_column: Annotated[str | None, column("The samples' names")] = None
    drop: Annotated[list[str] | None, column("A column to leave out (repeat for more)")] = None

    def read(self, phases: Phases) -> DataMatrix:
        with phases.phase("read"):
            return read_data_matrix(**asdict(replace(self, drop=self.drop or [])))


def mca(
    file: SampleFile,
    n_components: Annotated[
        int | None,
        general("How many components: 2, or as many as -k.", "--n-components", "-n", metavar="N"),
    ] = None,
    k: Annotated[
        int | None, general("Also put the samples in this many clusters.", "-k", metavar="K")
    ] = None,
    scale: Annotated[
        bool, general("Scale each feature to unit norm, as Jiang and Meyer do.", "--scale")
    ] = False,
    output: Annotated[str, table_output("the scores and clusters")] = STANDARD,
    summary: Summary = None,
    plot: Annotated[
        str | None, writing("Draw the samples, as .png, .svg or .pdf.", "--plot", metavar="FILE")
    ] = None,
    tol: Tol = None,
    max_products: MaxProducts = MAX_PRODUCTS,
    device: Device = "auto",
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Find the modularity components of a data matrix, and write each sample's scores."""
    usual = 2 if k is None else check_integer("k", k, 1)
    check_outputs(
        [(output, TABLE_SUFFIXES), (summary, SUMMARY_SUFFIXES), (plot, PLOT_SUFFIXES)], [file.path]
    )
    if plot is not None:
        require_extra("matplotlib", "report")

    with progress(quiet) as listener, warnings.catch_warnings():
        for repeated_in_notes in (ConvergenceWarning, ZeroMeanWarning):
            warnings.simplefilter("ignore", repeated_in_notes)
        phases, labels, picture = Phases(listener), None, BytesIO()
        check_columns(data := file.read(phases))
        found = analyze(
            data.values,
            min(usual, *data.values.shape) if n_components is None else n_components,
            scale=scale,
            tol=tol,
            max_products=max_products,
            device=device,
            seed=seed,
            progress=listener or False,
        )
        if k is not None and found.converged:
            with phases.phase("k-means"):
                labels = found.cluster(k, seed=seed)
        if plot is not None and found.converged:
            with phases.phase("plot"):
                names: Any = data.ids
                figure = plot_scores(found, labels, feature_names=data.columns, sample_names=names)
                figure.savefig(picture, format=(suffix_among(plot, PLOT_SUFFIXES) or ".png")[1:])

    facts = _summary(data, found, labels) | {"timings": phases.timings | found.timings}
    for note in found.notes:
        complain("warning", note)
    if not found.converged:
        withhold(summary, facts, file.path)
    written = publish(
        (output, table(_columns(data, found, labels))),
        (summary, json_file(facts)),
        (plot, content(picture.getvalue())),
    )
    tell(quiet, _account(facts, written))


def _columns(data: DataMatrix, found: Analysis, labels: np.ndarray | None) -> dict[str, Any]:
    columns = {"id": np.arange(len(found.scores)) if data.ids is None else data.ids}
    columns |= {f"component_{at}": scores for at, scores in enumerate(found.scores.T, 1)}
    return columns if labels is None else columns | {"cluster": labels}


def _summary(data: DataMatrix, found: Analysis, labels: np.ndarray | None) -> dict[str, Any]:
    return {
        "samples": len(found.scores),
        "features": len(data.columns),
        "converged": found.converged,
        "is_pca": found.is_pca,
        "device": found.device,
        "eigenvalues": found.eigenvalues.tolist(),
        "sizes": [] if labels is None else np.bincount(labels).tolist(),
        "input": list(data.notes),
        "notes": list(found.notes),
        "columns": data.columns,
        "feature_weights": found.feature_weights.tolist(),
        "components": found.components.tolist(),
    }


def _account(facts: dict[str, Any], written: dict[str, str]) -> list[str]:
    def listed(values: list[float], form: str) -> str:
        return ", ".join(f"{x:{form}}" for x in values[:_LISTED]) + ", …" * (len(values) > _LISTED)

    count = len(facts["eigenvalues"])
    title = (
        f"{count:,} component{'s' * (count != 1)} of {facts['samples']:,} samples "
        f"and {facts['features']:,} features"
    )
    rows = {
        "input": "; ".join(facts["input"]),
        "eigenvalues": listed(facts["eigenvalues"], ".4g"),
        "sizes": listed(facts["sizes"], ","),
        "time": f"{sum(facts['timings'].values()):.3g} s on {facts['device']}",
    }
    return [title, *aligned(rows | written)]
