from contextlib import nullcontext

import pytest

from tests.emulation import instruments


@pytest.fixture
def cuda(cuda):
    """The stand-in also has what the benchmarks use of CuPy."""
    with nullcontext() if hasattr(cuda.xp.cuda, "MemoryHook") else instruments.instrumented():
        yield cuda
