"""Clustering at several k, with the work that they share done once."""

from collections.abc import Callable

from gpumod.pipeline.answer import Answer
from gpumod.pipeline.blocks import blocks_of
from gpumod.pipeline.eigen import Need, eigenpairs
from gpumod.pipeline.given_k import around_blocks
from gpumod.pipeline.route import sought, with_k
from gpumod.pipeline.run import Run


def sweeper(run: Run, most: int) -> Callable[[int], Answer]:
    """Do the shared work, and return what then answers each k up to `most`.

    The default needs no eigenvectors. So on a large graph its runs share the planted blocks or,
    when the first of them needs it, a pass.
    """
    settings = run.settings
    kind = sought(run)
    is_answer = bool(settings.dimensions) or not settings.is_default
    if run.has_spectrum and (is_answer or most - 1 <= run.context.effort.columns):
        pairs = eigenpairs(run, most - 1, kind, Need.ANSWER if is_answer else Need.START)
        return lambda k: with_k(run, k, kind, pairs.leading(k - 1))
    if blocks := blocks_of(run):
        return lambda k: around_blocks(run, k, blocks) if k > 1 else with_k(run, k, kind)
    return lambda k: with_k(run, k, kind)
