"""The choice of device, and what a user is told when there is none."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from gpumod import InputError
from gpumod.backend import CPU, adopt, backend_of, select_backend, selection
from gpumod.backend.compiled import COMPILED
from gpumod.backend.cuda.gpu import LEVEL_ENTRIES
from gpumod.backend.host import COMPILED_WORK
from gpumod.backend.selection import GPU_WORK, describe_devices
from tests.emulation.stand_in import cupy, cupyx_sparse


class Foreign:
    """Another library's array, known only by DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def raising(error):
    def function(*arguments, **options):
        raise error

    return function


@pytest.fixture(params=["is not installed", "13.6.0 is too old", "InsufficientDriver", "libnvrtc"])
def fault(request, stand_in, monkeypatch):
    """A broken install. Returns words that the user must see."""
    if request.param == "is not installed":
        monkeypatch.setitem(sys.modules, "cupy", None)
    elif request.param == "13.6.0 is too old":
        monkeypatch.setattr(cupy, "__version__", "13.6.0")
    elif request.param == "InsufficientDriver":
        error = RuntimeError("cudaErrorInsufficientDriver: CUDA driver version is insufficient")
        monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", raising(error))
    else:
        monkeypatch.setattr(cupy, "RawModule", raising(RuntimeError("failed to load\nlibnvrtc.so")))
        monkeypatch.setattr(selection, "_open", selection._open.__wrapped__)  # as if never opened
    selection._warn_once.cache_clear()
    return request.param


@pytest.mark.parametrize("name", ["gpu", "CUDA", "cuda:", "cuda:-1", "cuda:x", "cuda\n", 0, None])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(InputError, match="device must be auto, cpu, cuda or cuda:N"):
        select_backend(name)


def test_auto_takes_the_gpu_for_large_or_resident_work(stand_in):
    first, second = select_backend("cuda:0"), select_backend("cuda:1")
    assert (first.name, second.name) == ("cuda:0", "cuda:1")
    assert select_backend("auto", work=COMPILED_WORK - 1) is CPU
    assert select_backend("auto", work=GPU_WORK - 1) is COMPILED
    assert select_backend("auto", work=GPU_WORK) is select_backend("cuda") is first
    assert select_backend("auto", second) is select_backend("cuda", second) is second
    assert select_backend("cuda:0", second) is first
    assert select_backend("cpu", second, GPU_WORK) is COMPILED
    with second.active():
        assert select_backend("cuda") is second


def test_small_levels_go_to_the_host(cuda):
    assert cuda.for_level(LEVEL_ENTRIES) is cuda.for_level(LEVEL_ENTRIES, finest=True) is cuda
    assert cuda.for_level(LEVEL_ENTRIES - 1, finest=True) is cuda.for_level(2) is COMPILED
    assert cuda.for_level(COMPILED_WORK - 1, finest=True) is CPU


def test_a_gpu_that_is_not_there(stand_in):
    with pytest.raises(
        InputError, match="cuda:2: there is no such GPU; name one of cuda:0, cuda:1"
    ):
        select_backend("cuda:2")


def test_cuda_never_falls_back(fault):
    with pytest.raises(InputError, match=f"cannot use device cuda: .*{fault}.* device cpu$"):
        select_backend("cuda")
    assert fault in describe_devices()["gpu"]


@pytest.mark.parametrize("present", [False, True])
def test_auto_says_once_why_a_present_gpu_is_not_used(fault, monkeypatch, caplog, present):
    monkeypatch.setattr(selection, "gpu_present", lambda: present)
    assert [select_backend("auto", work=GPU_WORK) for _ in range(2)] == [COMPILED] * 2
    assert [fault in line and "\n" not in line for line in caplog.messages] == [True] * present


def test_host_work_does_not_import_cupy(tmp_path):
    (tmp_path / "cupy.py").write_text("raise SystemExit('CuPy was imported')")
    code = (
        "from gpumod.backend import *; print(select_backend('auto', backend_of(adopt([1]))).name)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "cpu\n", done.stderr


def test_gpus_are_described(cuda):
    facts = describe_devices()
    assert facts["cupy"] == cuda.xp.__version__
    assert "GiB" in facts["cuda:0"] and "gpu" not in facts


def test_host_arrays_are_adopted_without_a_copy():
    numbers = np.arange(3)
    for array in (numbers, Foreign(numbers), pa.array(numbers)):
        assert backend_of(array) is CPU
        assert np.shares_memory(adopt(array), numbers)
    for names in (["a", "b"], pa.array(["a", "b"])):
        assert backend_of(names) is CPU
        assert adopt(names).tolist() == ["a", "b"]
    assert backend_of(sparse.eye_array(2)) is CPU


def test_a_gpus_arrays_are_adopted_without_a_copy(cuda):
    numbers = cuda.xp.arange(3)
    for array in (numbers, Foreign(numbers)):
        assert backend_of(array) is cuda
        assert adopt(array).data.ptr == numbers.data.ptr


def test_a_sparse_matrix_is_where_its_arrays_are(stand_in):
    second = select_backend("cuda:1")
    with second.active():
        matrix = cupyx_sparse.csr_matrix(sparse.eye_array(2))
    assert backend_of(matrix) is second
