"""The partition that a warm start begins from, and the cold run that is of its kind."""

from dataclasses import dataclass, replace

import numpy as np

from gpumod.backend import CPU
from gpumod.choices import Structure
from gpumod.partition.levels import Partition
from gpumod.partition.matching import resembles
from gpumod.pipeline.paper import by_verdict
from gpumod.pipeline.parts import Part, joined
from gpumod.pipeline.problem import BY_COMPONENTS, BY_MODULARITY
from gpumod.pipeline.route import cold_parts, with_k
from gpumod.pipeline.run import Run


@dataclass(frozen=True, eq=False)
class Earlier:
    """The partition that a warm start begins from, on the host."""

    ids: np.ndarray  # each node's earlier cluster, or −1
    gone: np.ndarray  # that of each node that has left the graph, or has lost its last edge
    unused_id: int  # above every earlier one
    kind: Structure | None = None  # if that was recorded
    names: dict[str, int] | None = None  # the id that stands for each label that was a name


def cold_parts_of_its_kind(run: Run, k: int | None, earlier: Earlier) -> list[Part]:
    """What a cold run finds. The earlier kind of structure stays while the spectrum shows it."""
    settings, opposed = run.settings, Structure.ANTICOMMUNITY
    if settings.structure is not Structure.AUTO or settings.scale or not run.has_spectrum:
        return cold_parts(run, k)
    if earlier.kind is opposed and not run.graph.bipartite:
        verdict = run.diagnose(opposed).verdict
        if verdict.structure is opposed:
            answer = with_k(run, k, opposed) if k else by_verdict(run, verdict)
            if resembles(answer.labels.values, earlier.ids):
                return [Part(run, answer)]
    parts = cold_parts(run, k)
    if parts[0].answer.problem.kind is opposed and earlier.kind is Structure.COMMUNITY:
        others = cold_parts(replace(run, settings=replace(settings, structure=earlier.kind)), k)
        answer = joined(others)
        if answer.problem != BY_COMPONENTS and resembles(answer.labels.values, earlier.ids):
            return others
    return parts


def apparent_kind(run: Run, ids: np.ndarray) -> Structure | None:
    """What the earlier clusters are in this graph, by the edges among their nodes, if it is clear.

    Single nodes have no edge inside them, but are no anticommunities.
    """
    search, known = run.search(BY_MODULARITY), ids >= 0
    present, numbers = np.unique(ids, return_inverse=True)
    if len(present) > np.count_nonzero(known) / 2:
        return None
    inner, volume, _ = Partition.of(search.level, numbers, len(present)).table.T
    if not known.all():  # the new nodes are the first cluster, and their edges do not count
        backend = search.level.backend
        to_new = backend.neighbour_sums(search.level.links, backend.asarray(~known, np.float64))
        inner, volume = inner[1:], (volume - np.bincount(numbers, CPU.asarray(to_new)))[1:]
    total = volume.sum()
    if abs(excess := inner.sum() * total - volume @ volume) <= run.thresholds.clear_kind * total**2:
        return Structure.RANDOM if inner.sum() == total > 0 and known.mean() > 1 / 2 else None
    return Structure.COMMUNITY if excess > 0 else Structure.ANTICOMMUNITY
