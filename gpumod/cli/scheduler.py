"""`gpumod cluster --scheduler`: the workers of a Dask cluster read the file, and keep its edges."""

from dataclasses import fields, replace
from typing import Annotated

from gpumod.backend.contract.device import refuse_on_dask
from gpumod.cli.options import general
from gpumod.cli.points import GraphOrPoints
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io import as_graph
from gpumod.io.arguments import EdgeOptions
from gpumod.pipeline.sharding import check_shardable
from gpumod.runtime.progress import Phases
from gpumod.settings import Settings

Scheduler = Annotated[
    str | None,
    general(
        "Keep the edges on this Dask scheduler's workers. FILE must be Parquet.",
        "--scheduler",
        metavar="ADDRESS",
    ),
]

_EDGE_OPTIONS = (*(field.name for field in fields(EdgeOptions)), "geometric")


def check_scheduler(
    address: str | None, file: GraphOrPoints, settings: Settings, **outputs: object
) -> None:
    """Refuse what cannot be done on Dask, before anything is read. `outputs` are by their flags."""
    if address is None:
        if settings.device == "dask":
            raise InputError("--device dask needs a Dask cluster: give --scheduler ADDRESS")
        return
    if settings.device not in ("auto", "dask"):
        raise InputError(f"--scheduler cannot go with device {settings.device}: set --device dask")
    check_shardable(settings, None)
    for name, value in {"points": file.points, "features": file.features, **outputs}.items():
        if value:
            refuse_on_dask(f"--{name}")
    file = file if file.format != "parquet" else replace(file, format=None)
    file._allow({"path", *_EDGE_OPTIONS}, "does not apply to Parquet, which --scheduler reads")


def read_by_workers(address: str, file: GraphOrPoints, phases: Phases) -> Graph:
    """The graph keeps its client open."""
    with phases.phase("read"):
        from gpumod.backend.sharded.workers import connect

        with connect(address).as_current():
            options = {name: getattr(file, name) for name in _EDGE_OPTIONS}
            return as_graph(file.path, **options, device="dask")
