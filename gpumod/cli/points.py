"""The input of `gpumod cluster`: a graph, perhaps with features, or a table of points."""

from dataclasses import dataclass, fields
from typing import Annotated

from gpumod.cli.options import GraphFile, TextFile, either, panel
from gpumod.cli.samples import SampleFile
from gpumod.errors import InputError
from gpumod.features import with_features
from gpumod.graph import Graph
from gpumod.points.graph import neighbour_graph
from gpumod.points.recipe import METRICS, NEIGHBORS, Recipe
from gpumod.runtime.progress import Phases

points_option = panel("Points and features")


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
    features: Annotated[
        str | None,
        points_option("Also link nodes that are alike in this table or matrix.", metavar="FILE"),
    ] = None
    neighbors: Annotated[
        int | None, points_option(f"The neighbours of a point: {NEIGHBORS}.", metavar="N")
    ] = None
    metric: Annotated[str | None, points_option(f"{either(METRICS)}.", metavar="NAME")] = None
    id_column: Annotated[
        str | None,
        points_option("The rows' ids, by name or by position from 1.", metavar="COLUMN"),
    ] = None
    drop: Annotated[
        list[str] | None,
        points_option("A column to leave out (repeat for more).", metavar="COLUMN"),
    ] = None

    def graph(self, phases: Phases, device: str, seed: int) -> Graph:
        if not self.points:
            for_features = {"features", "id_column", "drop"} if self.features else set()
            self._allow(_names(GraphFile) | for_features, "is for a table of points: add --points")
            return self._with_features(phases, device, seed)
        for_edges = _names(GraphFile) - _names(TextFile) - {"path", "geometric"} | {"features"}
        self._allow(_names(type(self)) - for_edges, "is for a graph: leave it out, or --points")
        count = NEIGHBORS if self.neighbors is None else self.neighbors
        recipe = Recipe(count, METRICS[0] if self.metric is None else self.metric, device, seed)
        return neighbour_graph(SampleFile(**self._values(SampleFile)).read(phases), recipe, phases)

    @property
    def paths(self) -> list[str]:
        return [path for path in (self.path, self.features) if path is not None]

    def _with_features(self, phases: Phases, device: str, seed: int) -> Graph:
        graph = GraphFile(**self._values(GraphFile)).read(phases)
        if self.features is None:
            return graph
        columns: dict = {"id_column": self.id_column, "drop": self.drop or ()}
        with phases.phase("features"):
            return with_features(graph, self.features, **columns, device=device, seed=seed)

    def _allow(self, names: set[str], fault: str) -> None:
        for field in fields(self):
            if field.name not in names and getattr(self, field.name) != field.default:
                raise InputError(f"--{field.name.replace('_', '-')} {fault}")

    def _values(self, group: type) -> dict:
        return {name: getattr(self, name) for name in _names(group)}


def _names(group: type) -> set[str]:
    return {field.name for field in fields(group)}
