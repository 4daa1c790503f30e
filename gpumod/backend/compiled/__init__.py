"""The reference backend with its hot steps compiled by Numba, on all cores.

Importing this package imports Numba, so only `gpumod.backend.host` does.
"""

from gpumod.backend import screen
from gpumod.backend.compiled import coarsening, moves, nearest, sparse
from gpumod.backend.compiled.blocks import CompiledBlocks
from gpumod.backend.compiled.jit import jit
from gpumod.backend.compiled.lloyd import CompiledKMeans
from gpumod.backend.contract import linkage
from gpumod.backend.reference import ReferenceBackend


class CompiledBackend(CompiledBlocks, CompiledKMeans, ReferenceBackend):
    def __reduce__(self) -> str:
        return "COMPILED"

    neighbour_sums = staticmethod(sparse.neighbour_sums)
    inside_weights = staticmethod(sparse.inside_weights)
    inside_clusters = staticmethod(sparse.inside_clusters)
    components = staticmethod(sparse.components)
    prepare_search = screen.prepare_search
    nearest = nearest.nearest
    chain_merges = staticmethod(jit(linkage.chain_merges))
    tally = staticmethod(coarsening.tally)
    move_nodes = staticmethod(moves.move_nodes)
    contract = staticmethod(coarsening.contract)


COMPILED = CompiledBackend()
