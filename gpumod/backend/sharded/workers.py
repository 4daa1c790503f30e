"""The workers of a `distributed` client: placing tasks on them, and waiting for their results.

Everything is a plain task, and nothing is scattered. So the scheduler can work out again whatever
a lost worker held, and gets the same bits.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from operator import getitem
from typing import Any, TypeAlias
from uuid import uuid4

from gpumod.errors import InputError, InsufficientMemory, require_extra

Future: TypeAlias = Any

_POLL_SECONDS = 2  # between two looks at which workers are still there
PATIENCE_SECONDS = 120  # for a scheduler that does not answer, or that has no worker

_NO_LIMIT = 1 << 50

# Labels go in tasks on purpose, so Dask's advice to scatter them does not apply.
_QUIET = {"distributed.admin.large-graph-warning-threshold": _NO_LIMIT}


def connect(address: str) -> Any:
    """A client of the scheduler at this address, which is nobody's default."""
    distributed = require_extra("distributed", "dask")
    try:
        distributed.comm.get_address_host_port(address, strict=False)
        return distributed.Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(
            f"{address!r} is not the address of a scheduler ({error}): write it as tcp://HOST:8786"
        ) from None
    except OSError:
        raise ConnectionError(
            f"cannot reach a Dask scheduler at {address}: check the address, and that "
            "`dask scheduler` runs there"
        ) from None


def current_client() -> Any:
    distributed = require_extra("distributed", "dask")
    try:
        return distributed.Client.current()
    except ValueError:
        raise InputError(
            "device dask needs a Dask cluster: first create a distributed.Client, or give the "
            "command --scheduler ADDRESS"
        ) from None


class Workers:
    """Those that the client has now. Each is the home of one shard of every matrix."""

    def __init__(self, client: Any) -> None:
        self.client, self.trips, self._rehomed = client, 0, time.monotonic()
        self._distributed, self._dask = (require_extra(x, "dask") for x in ("distributed", "dask"))
        self._address = getattr(client.scheduler, "address", "its address")
        with self._explained():
            limits = self._limits()
        self._homes, self.memory = sorted(limits), sum(limits.values())
        self._has_lost_one = False

    def __len__(self) -> int:
        return len(self._homes)

    def submit(self, shard: int, task: Callable[..., Any], *arguments: Any) -> Future:
        """A task at a shard's home. Left alone, Dask would move the entries to the labels."""
        return self._submit([self._homes[shard % len(self)]], task, *arguments)

    def beside(self, held: Sequence[Future], task: Callable[..., Any], *more: Any) -> list[Future]:
        """A task on each of these futures, where that is."""
        self.wait(held)
        with self._explained():
            homes = self.client.who_has(held)
        return [self._submit(homes.get(each.key) or None, task, each, *more) for each in held]

    def computed(self, delayed: list[Any]) -> list[Future]:
        """Delayed objects, wherever Dask likes."""
        with self._explained():
            return self.client.compute(delayed)

    def item(self, whole: Future, at: int) -> Future:
        """One item of a result. Dask runs a task with this name where its input is."""
        return self._submit(None, getitem, whole, at, key=f"split-shuffle-{uuid4().hex}")

    def put(self, value: Any, shard: int = 0) -> Future:
        """A value that leaves the client once. Workers pass it on to each other."""
        return self.submit(shard, partial(_value, value))

    def wait(self, futures: Sequence[Future]) -> None:
        with self._explained(), self.client.as_current():
            while True:
                try:
                    self._distributed.wait(futures, timeout=_POLL_SECONDS)
                    return
                except TimeoutError:
                    self._rehome()

    def gather(self, futures: Sequence[Future]) -> list[Any]:
        """One round trip."""
        self.trips += 1
        self.wait(futures)
        with self._explained():
            results = self.client.gather(list(futures))
            if time.monotonic() > self._rehomed + _POLL_SECONDS:
                self._rehome()
        return results

    def reduce(self, combine: Callable[[Any, Any], Any], futures: list[Future]) -> Any:
        """Results combined in pairs, so that no process holds more than two. Empties the list."""
        while len(futures) > 1:
            futures.append(self._submit(None, combine, futures.pop(0), futures.pop(0)))
        return self.gather([futures.pop()])[0]

    def _submit(self, homes: Any, task: Callable[..., Any], *arguments: Any, **more: Any) -> Future:
        with self._explained(), self._dask.config.set(_QUIET):
            placing = {"workers": list(homes), "allow_other_workers": True} if homes else {}
            return self.client.submit(task, *arguments, pure=False, **placing, **more)

    def _limits(self) -> dict[str, int]:
        """Each worker's memory, once there is a worker."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        demand = None
        while self.client.status == "running":
            ask = partial(self.client.scheduler.identity, n_workers=-1)
            if found := self.client.sync(ask, callback_timeout=PATIENCE_SECONDS)["workers"]:
                return {name: facts["memory_limit"] or _NO_LIMIT for name, facts in found.items()}
            if time.monotonic() > deadline:
                raise ConnectionError(
                    f"the Dask scheduler at {self._address} has no worker: "
                    f"start some with `dask worker {self._address}`"
                )
            if demand is None:  # an adaptive cluster starts a worker only for a task
                demand = self.client.submit(int, pure=False)
            time.sleep(_POLL_SECONDS / 10)
        raise CancelledError

    def _rehome(self) -> None:
        """The shards of a lost worker go to the one that has the fewest, such as its successor."""
        alive, self._rehomed = self._limits(), time.monotonic()
        for at, home in enumerate(self._homes):
            if home not in alive:
                self._homes[at] = min(alive, key=self._homes.count)
                self._has_lost_one = True
        if self._has_lost_one:
            self.client.run_on_scheduler(_start_stranded)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """An error of a task comes as it is, and one of the cluster says what happened."""
        closed = self._distributed.client.ClosedClientError, self._distributed.comm.CommClosedError
        try:
            yield
        except self._distributed.KilledWorker:
            raise InsufficientMemory(
                "several Dask workers died on the same task, most likely for want of memory: "
                "use more workers, or larger ones"
            ) from None
        except (CancelledError, TimeoutError, *closed):
            raise ConnectionError(
                f"lost the Dask scheduler at {self._address}, and the graph with it: "
                "check that it runs and that its client is open, and start again"
            ) from None


def _start_stranded(dask_scheduler: Any) -> None:
    """Start the tasks that lost their home while no other worker was running.

    Dask offers a new worker only the tasks that name it, even if they allow other workers.
    """
    stranded = [task.key for task in dask_scheduler.unrunnable if task.loose_restrictions]
    dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), f"gpumod-{uuid4().hex}")


def _value(value: Any) -> Any:
    return value
