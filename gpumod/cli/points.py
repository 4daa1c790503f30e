"""The input of `gpumod cluster`: a graph or, with --points, a table of points."""

from dataclasses import dataclass, fields
from typing import Annotated

from gpumod.cli.options import GraphFile, TextFile, either, panel
from gpumod.cli.samples import SampleFile
from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.points.graph import neighbour_graph
from gpumod.points.recipe import METRICS, NEIGHBORS, Recipe
from gpumod.runtime.progress import Phases

points_option = panel("Points")


@dataclass(frozen=True, kw_only=True)
class GraphOrPoints(GraphFile):
    """The arguments of `read_graph`, or those of `read_data_matrix` and `neighbors`."""

    points: Annotated[
        bool,
        points_option(
            "FILE has a row for each point: CSV, Parquet, .npy or .npz.",
            "--points",
        ),
    ] = False
    neighbors: Annotated[
        int | None, points_option(f"The neighbours of a point: {NEIGHBORS}.", metavar="N")
    ] = None
    metric: Annotated[str | None, points_option(f"{either(METRICS)}.", metavar="NAME")] = None
    id_column: Annotated[
        str | None,
        points_option("The points' names, by name or by position from 1.", metavar="COLUMN"),
    ] = None
    drop: Annotated[
        list[str] | None,
        points_option("A column to leave out (repeat for more).", metavar="COLUMN"),
    ] = None

    def graph(self, phases: Phases, device: str, seed: int) -> Graph:
        if not self.points:
            self._allow(_names(GraphFile), "is for a table of points: add --points")
            return GraphFile(**self._values(GraphFile)).read(phases)
        for_edges = _names(GraphFile) - _names(TextFile) - {"path", "geometric"}
        self._allow(_names(type(self)) - for_edges, "is for a graph: leave it out, or --points")
        count = NEIGHBORS if self.neighbors is None else self.neighbors
        recipe = Recipe(count, METRICS[0] if self.metric is None else self.metric, device, seed)
        return neighbour_graph(SampleFile(**self._values(SampleFile)).read(phases), recipe, phases)

    def _allow(self, names: set[str], fault: str) -> None:
        for field in fields(self):
            if field.name not in names and getattr(self, field.name) != field.default:
                raise InputError(f"--{field.name.replace('_', '-')} {fault}")

    def _values(self, group: type) -> dict:
        return {name: getattr(self, name) for name in _names(group)}


def _names(group: type) -> set[str]:
    return {field.name for field in fields(group)}
