"""Which pipeline answers a run."""

from gpumod.choices import Structure
from gpumod.pipeline.answer import Answer
from gpumod.pipeline.communities import at_resolution, find_communities, joined
from gpumod.pipeline.given_k import given_k
from gpumod.pipeline.paper import by_spectrum, by_verdict
from gpumod.pipeline.run import Run
from gpumod.pipeline.verdict import find_verdict
from gpumod.settings import Settings
from gpumod.spectral.solve import Eigenpairs


def with_k(run: Run, k: int, pairs: Eigenpairs | None = None) -> Answer:
    """Given k − 1 eigenpairs, as in a sweep, it solves no more."""
    if run.settings.is_default and k > 1:
        return given_k(run, k, pairs)
    structure = sought(run.settings)
    return by_spectrum(run, pairs or run.solve(k - 1, structure), structure)


def without_k(run: Run) -> Answer:
    """Before any size bounds."""
    if run.settings.resolution is not None:
        return at_resolution(run, run.settings.resolution)
    if run.settings.is_default:
        return joined(run, find_communities(run))
    return by_verdict(run, find_verdict(run).verdict)


def sought(settings: Settings) -> Structure:
    return Structure.COMMUNITY if settings.structure is Structure.AUTO else settings.structure
