import sys
from contextlib import nullcontext

import pytest

from tests.emulation import instruments


@pytest.fixture(autouse=True)
def _on_linux():
    if sys.platform != "linux":
        pytest.skip("the benchmarks read Linux's meters")


@pytest.fixture
def cuda(cuda):
    """The stand-in also has what the benchmarks use of CuPy."""
    with nullcontext() if hasattr(cuda.xp.cuda, "MemoryHook") else instruments.instrumented():
        yield cuda
