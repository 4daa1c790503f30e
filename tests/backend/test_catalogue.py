"""Every instantiation that the launcher can ask for compiles for real GPUs."""

import re
import shutil

import pytest

from gpumod.backend.cuda import catalogue
from gpumod.backend.cuda.catalogue import CHOICES, DTYPES, OPTIONS, kernels, source
from tests.data import unavailable

FILES = sorted(path.name for path in catalogue.folder().glob("*.cu"))


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("file", FILES)
def test_nvrtc_compiles_every_instantiation(file, architecture):
    try:
        from cuda.bindings import nvrtc
    except ImportError:
        unavailable('needs NVRTC: pip install ".[test]", on Linux')
    names = [
        kernel.expression(choices).encode()
        for kernel in kernels().values()
        for choices in kernel.instantiations()
        if kernel.file == file
    ]
    # The launcher's options word for word, and those that CuPy adds.
    added = ("-ftz=true", "--device-as-default-execution-space", f"-arch={architecture}")
    options = [option.encode() for option in (*OPTIONS, *added)]
    _, program = nvrtc.nvrtcCreateProgram(source(file).encode(), file.encode(), 0, [], [])
    try:
        for name in names:
            nvrtc.nvrtcAddNameExpression(program, name)
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
        assert nvrtc.nvrtcGetCUBINSize(program)[1] > 0
        assert len({nvrtc.nvrtcGetLoweredName(program, name)[1] for name in names}) == len(names)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def test_no_kernel_is_missed_or_misread():
    assert len(kernels()) == sum(source(file).count("__global__") for file in FILES)
    for kernel in kernels().values():
        assert {parameter.type for parameter in kernel.parameters} <= {*DTYPES, *kernel.template}
        assert set(kernel.template) <= set(CHOICES)


def test_headers_are_written_in_once():
    code = source("moves.cu")
    assert not re.search("#include|#pragma once", code)
    assert code.count("struct Team") == 1


def test_kernels_are_found_inside_an_installed_package(tmp_path, monkeypatch):
    inside = shutil.copytree(catalogue.folder(), tmp_path / "gpumod" / "kernels")
    monkeypatch.setattr(catalogue, "__file__", str(tmp_path / "gpumod/backend/cuda/catalogue.py"))
    assert catalogue.folder() == inside
