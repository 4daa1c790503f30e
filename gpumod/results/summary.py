"""A result as plain values, for JSON."""

from dataclasses import asdict
from typing import Any

from gpumod.results.stability import Stability
from gpumod.results.wording import giant_cluster


def summary(result: Any, stability: Stability | None) -> dict[str, Any]:
    """`result` is a `Result`."""
    if stability:
        stability.check_is_of(result.sizes)
    changes, giant, solved = result.graph.changes, giant_cluster(result), result.spectrum_consulted
    return {
        "nodes": result.graph.n_nodes,
        "edges": result.graph.n_edges,
        "bipartite": result.graph.bipartite,
        "geometric": result.graph.geometric,
        "isolated_nodes": result.isolated_nodes,
        "k": result.k,
        "structure": result.structure.value,
        "basis": result.basis.value,
        "trail": [vars(each) | {"outcome": each.outcome.value} for each in result.trail],
        "small_components": result.small_components,
        "disconnected": result.disconnected,
        "giant_cluster": giant and giant._asdict(),
        **result.scores.totals(),
        "imbalance": result.imbalance,
        "loads": result.balance and result.balance.loads.tolist(),
        "converged": result.converged,
        "device": result.device,
        "objective": result.objective,
        "unrefined": result.unrefined.totals(),
        "bound": result.bound,
        "k_variance": result.k_variance if solved else None,
        "clusters": result.clusters.tolist(),
        "names": dict(result.names),
        "sizes": result.sizes.tolist(),
        "volumes": result.volumes.tolist(),
        "conductances": result.conductances.tolist(),
        "stability": stability and stability.summary(),
        "spectrum_consulted": solved,
        "contracted": solved and result.contracted,
        "eigenvalues": result.eigenvalues.tolist() if solved else [],
        "residuals": result.residuals.tolist() if solved else [],
        "gap": result.gap if solved else None,
        "products": result.products if solved else 0,
        "verdict": result.verdict and result.verdict.summary(),
        "changes": result.changes and result.changes.summary(),
        "input": asdict(changes) | {"notes": list(changes.notes)},
        "settings": dict(result.settings),
        "timings": dict(result.timings),
    }
