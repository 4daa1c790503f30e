"""The backends that are compared with the reference."""

import pytest

from gpumod.backend import select_backend
from gpumod.backend.host import compiled_backend
from tests.conftest import ON_A_GPU


@pytest.fixture(params=["compiled", "stand_in", ON_A_GPU])
def backend(request):
    """The compiled backend, and the CUDA one on the stand-in and on a real GPU."""
    if request.param == "compiled":
        return compiled_backend()
    request.getfixturevalue(request.param)
    return select_backend("cuda")
