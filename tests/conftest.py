"""The devices that tests run on."""

import os

import pytest
from hypothesis import HealthCheck, settings

from gpumod.backend import CPU, select_backend
from gpumod.backend.host import WAIT
from gpumod.backend.selection import gpu_present
from tests.emulation.stand_in import installed

# A device fixture holds nothing that one example could leave for the next.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

os.environ[WAIT] = "1"  # the size of an input alone then chooses its backend

ON_A_GPU = pytest.param("gpu", marks=pytest.mark.gpu)


def pytest_addoption(parser):
    reason = "allocate each CuPy array apart, so that compute-sanitizer sees where it ends"
    parser.addoption("--no-pool", action="store_true", help=reason)


@pytest.fixture(autouse=True)
def _nothing_loaded():
    """A test's small graphs start in NumPy, whatever ran before it."""
    CPU.loaded = None


@pytest.fixture
def stand_in():
    """The stand-in takes CuPy's place, so that "cuda" runs the real kernels on the CPU.

    Yields its `Machine`, with `live_bytes`, `peak_bytes`, `syncs` and a memory `limit` to set.
    """
    with installed() as machine:
        yield machine


@pytest.fixture
def gpu(request):
    """A real GPU. One that is present but unusable fails the test."""
    if not gpu_present():
        pytest.skip("no NVIDIA driver shows a GPU")
    backend = select_backend("cuda")
    if request.config.getoption("--no-pool"):
        backend.xp.cuda.set_allocator(None)
    return backend


@pytest.fixture(params=["cpu", "stand_in", ON_A_GPU])
def device(request):
    """A device string: "cpu", "cuda" on the stand-in, and "cuda" on a real GPU."""
    if request.param == "cpu":
        return "cpu"
    request.getfixturevalue(request.param)
    return "cuda"


@pytest.fixture(params=["stand_in", ON_A_GPU])
def cuda(request):
    """The CUDA backend, on the stand-in and on a real GPU."""
    request.getfixturevalue(request.param)
    return select_backend("cuda")
