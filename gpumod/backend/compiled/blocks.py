"""The steps on tall blocks."""

from gpumod.backend.reference.blocks import ReferenceBlocks


class CompiledBlocks(ReferenceBlocks):
    pass
