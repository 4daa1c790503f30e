"""info, and its check of a device."""

import sys
from importlib.metadata import version

import pytest

from gpumod.backend import selection
from gpumod.backend.cuda.catalogue import kernels
from gpumod.backend.cuda.launcher import Launcher
from gpumod.runtime.resources import usable_cores


@pytest.fixture
def after_launch(monkeypatch):
    """Calls a function with the name of each kernel that has run, and its arguments by name."""

    def hook(function, launch=Launcher._launch):
        def hooked(launcher, kernel, grid, choices, values):
            launch(launcher, kernel, grid, choices, values)
            names = [parameter.name for parameter in kernel.parameters]
            if all(grid):
                function(kernel.name, dict(zip(names, values, strict=True)))

        monkeypatch.setattr(Launcher, "_launch", hooked)

    return hook


def verdicts(done):
    """Each check's name, and whether it passed."""
    lines = done.out.partition("against the reference\n")[2].splitlines()
    return {line.split()[1].rstrip(":"): line.startswith("ok") for line in lines}


def test_info_lists_the_libraries_the_cores_and_each_gpu(command, stand_in):
    facts = dict(line.split(maxsplit=1) for line in command("info").out.splitlines())
    assert (facts["numpy"], facts["numba"]) == (version("numpy"), version("numba"))
    assert facts["cpu"].startswith(f"{usable_cores()} cores")
    assert "compute capability" in facts["cuda:1"]


def test_the_check_launches_every_kernel(command, cuda, after_launch, monkeypatch):
    launched = set()
    after_launch(lambda name, _: launched.add(name))
    monkeypatch.setattr(selection, "gpu_present", lambda: True)
    done = command("info --check")
    assert f"Checking {cuda.name}" in done.out and set(verdicts(done).values()) == {True}
    assert launched == set(kernels())


def test_a_wrong_result_or_an_error_fails_its_own_check(command, stand_in, after_launch):
    def spoil(name, arguments):
        if name == "write_level":
            arguments["new_weights"][-1] += 1
        if name == "find_roots":
            raise RuntimeError("an illegal memory access\nwas encountered")

    after_launch(spoil)
    done = command("info --check --device cuda:1", status=1)
    assert {name for name, ok in verdicts(done).items() if not ok} == {"contract", "components"}
    assert "RuntimeError: an illegal memory access was encountered" in done.out
    assert "checks failed on cuda:1" in done.err


def test_with_no_gpu_the_compiled_steps_are_checked(command, monkeypatch):
    from gpumod.backend.compiled import COMPILED

    monkeypatch.setattr(selection, "gpu_present", lambda: False)
    assert set(verdicts(command("info --check")).values()) == {True}
    monkeypatch.setattr(type(COMPILED), "tally", lambda _, level, labels, k: level.totals[:k])
    assert not verdicts(command("info --check", status=1))["tally"]


@pytest.mark.parametrize(("device", "present"), [("auto", True), ("cuda", False)])
def test_an_unusable_gpu_is_listed_but_fails_the_check(command, monkeypatch, device, present):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(selection, "gpu_present", lambda: present)
    monkeypatch.setenv("GPUMOD_DEVICE", device)
    assert "none usable" in command("info").out
    assert "CuPy is not installed" in command("info --check", status=2).err
