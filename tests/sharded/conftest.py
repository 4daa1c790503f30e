"""One small cluster on loopback, whose workers are processes of their own."""

import pytest

from gpumod.partition.multilevel import move_nodes
from tests.optional import optional
from tests.sharded.cases import local_cluster

WORKERS = 3


@pytest.fixture(scope="package")
def cluster():
    optional("dask")
    with local_cluster(n_workers=WORKERS, memory_limit="2GB") as started:
        yield started


@pytest.fixture(autouse=True)
def _no_scheduler_set():
    """A client that is not closed in turn leaves Dask's default scheduler set to itself."""
    with optional("dask").config.set(scheduler=None):
        yield


@pytest.fixture
def client(cluster):
    with optional("distributed").Client(cluster) as opened:
        opened.wait_for_workers(WORKERS)
        yield opened


@pytest.fixture
def spread(client):
    """Makes a Dask frame of a pandas one."""

    def made(table, partitions=3):
        return optional("dask.dataframe").from_pandas(table, npartitions=partitions, sort=False)

    return made


@pytest.fixture
def on_workers(monkeypatch):
    """A graph of any size is worked on as a large one is: on the workers, and with one pass.

    Fewer sweeps, here and on one machine, spare most of the round trips.
    """
    monkeypatch.setattr("gpumod.partition.lean.GROUPING_SWEEPS", 2)
    monkeypatch.setattr("gpumod.partition.lean._MOST_SWEEPS", 1)
    monkeypatch.setitem(move_nodes.__kwdefaults__, "sweeps", 1)
    monkeypatch.setattr("gpumod.backend.sharded.FEW_ENTRIES", 0)
    monkeypatch.setattr("gpumod.context._SMALL_ENTRIES", 0)
