"""Long edge tables with 64-bit ids: the time and memory of reading one, and of the command."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from sklearn.metrics import normalized_mutual_info_score

import gpumod
from benchmarks import meters
from benchmarks.files import on_two_cores, run_cluster
from benchmarks.model import Case, Program, Row, Trial
from gpumod.runtime.progress import Phases

# Names a folder that keeps the tables from one run to the next.
KEPT = "GPUMOD_TABLES"

_BLOCKS, _MIXING, _ROWS_A_NODE = 16, 0.3, 10
_BATCH = 2**20  # rows that are drawn and written at once

# Multiplying by an odd number, modulo 2⁶³, spreads the nodes over all ids and can be undone.
_SPREAD = 0x1E3779B97F4A7C15
_GATHER = pow(_SPREAD, -1, 2**63)


def _times(values: np.ndarray, factor: int) -> np.ndarray:
    return values * factor & (2**63 - 1)


@dataclass(frozen=True)
class LongTable:
    """A planted graph's rows in no order. A few repeat, as they do in a real table."""

    edges: int
    suffix: str  # .parquet or .tsv
    weighted: bool = False
    path: Path = Path()

    def __call__(self, case: Case) -> "LongTable":
        table = replace(self, edges=max(round(self.edges * case.scale), 10_000))
        folder = Path(os.environ.get(KEPT) or case.store or case.folder)
        path = folder / f"planted-{table.edges}{'-weighted' * self.weighted}{self.suffix}"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            table._write(unfinished := path.with_name(f"{path.name}.part"))
            unfinished.replace(path)  # the process may be killed at any time
        return replace(table, path=path)

    @property
    def nodes(self) -> int:
        return self.edges // (_ROWS_A_NODE * _BLOCKS) * _BLOCKS

    @property
    def size(self) -> str:
        return f"{self.nodes:,} nodes, {self.edges:,} rows"

    @property
    def nbytes(self) -> int:
        return self.path.stat().st_size

    def batches(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The ends and weights of the rows. A node's block is its number modulo 16."""
        random = np.random.default_rng(0)
        for done in range(0, self.edges, _BATCH):
            count = min(_BATCH, self.edges - done)
            source, target = random.integers(self.nodes, size=(2, count))
            target += (source % _BLOCKS - target % _BLOCKS) * (random.random(count) > _MIXING)
            weight = random.integers(500, 1500, count) / 1000 if self.weighted else np.ones(count)
            yield source, target, weight

    def _write(self, path: Path) -> None:
        columns = {"source": pa.int64(), "target": pa.int64(), "weight": pa.float64()}
        schema = pa.schema([*columns.items()][: 2 + self.weighted])
        if self.suffix == ".parquet":
            writer = parquet.ParquetWriter(path, schema)
        else:
            writer = csv.CSVWriter(path, schema, write_options=csv.WriteOptions(delimiter="\t"))
        with writer:
            for source, target, weight in self.batches():
                arrays = [_times(source, _SPREAD), _times(target, _SPREAD), weight]
                writer.write_table(pa.table(arrays[: len(schema)], schema=schema))


def read(given: LongTable) -> Trial:
    on_two_cores()

    def assess(graph: gpumod.Graph) -> Row:
        """The sum of w·u·v over the edges changes if any end or weight is wrong."""
        nodes, matrix = _times(graph.nodes, _GATHER).astype(float), graph.adjacency
        found = nodes @ graph.backend.neighbour_sums(matrix, nodes) * graph.weight_unit / 2
        written = sum(((u != v) * w * u) @ v for u, v, w in given.batches())
        if not np.isclose(found, written, rtol=1e-11):
            raise ValueError("the graph that was read is not the one written")
        return {}

    return Trial(lambda phases: gpumod.read_graph(given.path), assess)


def command(given: LongTable) -> Trial:
    """With k not given, on the CPU. Its peak includes Python and the libraries."""
    labels = given.path.with_name("labels.parquet")

    def call(phases: Phases) -> None:
        run_cluster([given.path, "-o", labels, "--device", "cpu"], os.environ)

    def assess(_: None) -> Row:
        ids, clusters = (column.to_numpy() for column in parquet.read_table(labels).columns)
        truth = _times(ids, _GATHER) % _BLOCKS
        return {"k": int(clusters.max()) + 1, "nmi": normalized_mutual_info_score(truth, clusters)}

    return Trial(call, assess, meter=meters.children_peak)


_FORMS = {"parquet": (".parquet", False), "text": (".tsv", False), "weighted": (".parquet", True)}
TABLES = {
    f"{millions}m/{name}": LongTable(millions * 10**6, *form)
    for millions in (10, 100)
    for name, form in _FORMS.items()
}
TABLE_JOBS = {"read": {"gpumod": Program(read)}, "command": {"gpumod": Program(command)}}
