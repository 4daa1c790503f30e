"""The commands that make their own graph: generate and demo."""

from typing import Annotated

import numpy as np
from scipy import sparse
from scipy.special import entr

import gpumod
from gpumod.backend import CPU, select_backend
from gpumod.cli.clustering import describe, has_evidence
from gpumod.cli.options import Device, Quiet, Seed, panel, table_output, writing
from gpumod.cli.publishing import NotConverged, publish, table
from gpumod.cli.terminal import aligned, progress, show, tell
from gpumod.datasets import planted_partition
from gpumod.io import EDGE_SUFFIXES, TABLE_SUFFIXES, check_outputs, write_edges
from gpumod.io.source import STANDARD
from gpumod.runtime.progress import Phases

# The demo's graph. On the CPU it is as large as a laptop clusters in a few seconds.
_GPU_NODES, _CPU_NODES, _BLOCKS = 1_000_000, 50_000, 16

model = panel("Model")


def generate(
    nodes: Annotated[int, model("The number of nodes.", "--nodes", "-n", metavar="N")] = 10_000,
    k: Annotated[int, model("The number of blocks.", "-k", metavar="K")] = _BLOCKS,
    mean_degree: Annotated[float, model("The mean number of edges at a node.", metavar="X")] = 20,
    mixing: Annotated[
        float, model("The share of edges drawn with no regard to blocks.", metavar="X")
    ] = 0.3,
    structure: Annotated[str, model("community or anticommunity.", metavar="NAME")] = "community",
    exponent: Annotated[float, model("The power law of the degrees.", metavar="X")] = 2.5,
    even_degrees: Annotated[bool, model("Use no power law.", "--even-degrees")] = False,
    output: Annotated[str, table_output("the edges")] = STANDARD,
    truth: Annotated[
        str | None, writing("Write each node's block, likewise.", "--truth", metavar="FILE")
    ] = None,
    device: Device = "auto",
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Write a random graph with planted blocks."""
    check_outputs([(output, EDGE_SUFFIXES), (truth, TABLE_SUFFIXES)])
    with progress(quiet) as listener, Phases(listener).phase("generate"):
        graph, blocks = planted_partition(
            nodes,
            k,
            mean_degree,
            mixing,
            seed,
            structure=structure,
            exponent=None if even_degrees else exponent,
            device=device,
        )
    # An edge list cannot name a node with no edge, so neither does its truth.
    linked = np.flatnonzero(np.diff(CPU.asarray(graph.adjacency.offsets)))
    written = publish(
        (output, lambda path, outputs: write_edges(graph, path, outputs=outputs)),
        (truth, table({"node": linked, "cluster": CPU.asarray(blocks)[linked]})),
    )
    lost = nodes - len(linked)
    tell(
        quiet, describe(graph) + aligned({"left out": lost and f"{lost:,} with no edge"} | written)
    )


def demo(
    nodes: Annotated[
        int | None,
        model(f"{_GPU_NODES:,} on a GPU, or else {_CPU_NODES:,}.", "--nodes", "-n", metavar="N"),
    ] = None,
    device: Device = "auto",
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Cluster a generated graph, and show how well its planted blocks were recovered."""
    backend = select_backend(device, work=_GPU_NODES)
    if nodes is None:
        nodes = _CPU_NODES if backend.on_host else _GPU_NODES
    with progress(quiet) as listener:
        with Phases(listener).phase("generate"):
            graph, blocks = planted_partition(nodes, _BLOCKS, seed=seed, device=backend.name)
        result = gpumod.cluster(graph, device=backend.name, seed=seed, progress=listener or False)
        converged = has_evidence(result, Phases(listener))
    if not converged:
        raise NotConverged("not converged, so there is no result")
    share, nmi = agreement(CPU.asarray(blocks), CPU.asarray(result.labels))
    rows = {
        "planted": f"{_BLOCKS} blocks, with k not given",
        "recovered": f"{share:.2%} of the nodes are with their block; NMI {nmi:.4f}",
    }
    show("\n".join([str(result), *aligned(rows)]))


def agreement(blocks: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The share of nodes placed right when clusters are best paired with blocks, and the NMI."""
    from scipy.optimize import linear_sum_assignment

    blocks, labels = blocks[labels >= 0], labels[labels >= 0]
    joint = sparse.coo_array((np.ones(len(labels)), (blocks, labels))).toarray() / len(labels)
    apart = entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum()
    share = joint[linear_sum_assignment(joint, maximize=True)].sum()
    return float(share), float(2 * (apart - entr(joint).sum()) / apart)
