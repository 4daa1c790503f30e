"""The backends that partitions are worked on."""

import pytest

from gpumod.backend import CPU, select_backend
from gpumod.backend.cuda import gpu
from gpumod.backend.host import compiled_backend
from tests.conftest import ON_A_GPU


@pytest.fixture(params=["reference", "compiled", "stand_in", ON_A_GPU])
def backend(request, monkeypatch):
    """Every backend. A GPU keeps these small graphs, and hands only their coarse levels back."""
    if request.param in ("reference", "compiled"):
        return CPU if request.param == "reference" else compiled_backend()
    request.getfixturevalue(request.param)
    monkeypatch.setattr(gpu, "LEVEL_ENTRIES", 100)
    return select_backend("cuda")
