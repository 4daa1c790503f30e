"""The reference backend with its hot steps compiled by Numba, on all cores.

Importing this package imports Numba, so only `gpumod.backend.host` does.
"""

from functools import partial

from gpumod.backend import screen
from gpumod.backend.compiled import bisection, coarsening, grouping, moves, nearest, parts, sparse
from gpumod.backend.compiled.blocks import CompiledBlocks
from gpumod.backend.compiled.jit import jit
from gpumod.backend.compiled.lloyd import CompiledKMeans
from gpumod.backend.reference import ReferenceBackend, linkage


class CompiledBackend(CompiledBlocks, CompiledKMeans, ReferenceBackend):
    def __reduce__(self) -> str:
        return "COMPILED"

    neighbour_sums = staticmethod(sparse.neighbour_sums)
    inside_weights = staticmethod(sparse.inside_weights)
    inside_clusters = staticmethod(sparse.inside_clusters)
    chosen_rows = staticmethod(sparse.chosen_rows)
    components = staticmethod(sparse.components)
    average_linkage = staticmethod(
        partial(linkage.average_linkage, merge=jit(linkage.merge_chains))
    )
    join_branches = staticmethod(jit(linkage.join_branches))
    prepare_search = screen.prepare_search
    query_wave = staticmethod(nearest.query_wave)
    nearest = nearest.nearest
    tally = staticmethod(coarsening.tally)
    move_nodes = staticmethod(moves.move_nodes)
    group_nodes = staticmethod(grouping.group_nodes)
    contract = staticmethod(coarsening.contract)
    refine_parts = staticmethod(parts.refine_parts)
    bisect_recursively = staticmethod(bisection.bisect_recursively)


COMPILED = CompiledBackend()
