"""The cache of compiled code never serves what is stale or damaged, and never stops a run."""

import ast
import errno
import runpy
from importlib import import_module
from pathlib import Path

import pytest
from numba.core.caching import IndexDataCacheFile

jit = import_module("gpumod.backend.compiled.jit")  # the package gives this name to the decorator

STEP = """
import runpy
from pathlib import Path
from gpumod.backend.compiled.jit import jit

offset = runpy.run_path(str(Path(__file__).with_name("helpers.py")))["offset"]

@jit
def step(x):
    return x + offset()
"""
HELPERS = """
from gpumod.backend.compiled.jit import helper

@helper
def offset():
    return {}
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Loads a step as a new process would, with this number in another file's helper."""
    monkeypatch.setattr(jit, "SOURCES", (tmp_path,))
    monkeypatch.setattr(jit, "_digest", jit._digest.__wrapped__)
    (tmp_path / "steps.py").write_text(STEP)

    def load(offset=1):
        (tmp_path / "helpers.py").write_text(HELPERS.format(offset))
        return runpy.run_path(str(tmp_path / "steps.py"), run_name="__main__")["step"]

    return load


def run(step):
    """The result, and whether the code came from the cache."""
    return step(10), bool(step.stats.cache_hits)


def stored(step, suffix):
    (file,) = Path(step.stats.cache_path).glob(f"*.{suffix}")
    return file


def test_an_edit_to_a_helper_in_another_file_is_compiled(start):
    runs = [run(start(offset)) for offset in (1, 1, 2, 2)]
    assert runs == [(11, False), (11, True), (12, False), (12, True)]


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: data[:150] + bytes(len(data) - 180) + data[-30:],
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_replaced(start, suffix, damage):
    run(first := start())
    file = stored(first, suffix)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [run(start()), run(start())] == [(11, False), (11, True)]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_file_that_can_be_neither_read_nor_replaced_is_done_without(start, suffix):
    run(first := start())
    (file := stored(first, suffix)).unlink()
    file.mkdir()
    assert run(start()) == (11, False)


def test_a_disk_that_fills_after_the_index_is_written_leaves_no_stale_code(start, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(start(1))
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    assert [run(start(2)), run(start(2))] == [(12, False), (12, False)]


def test_a_signature_is_never_served_the_code_of_another(start):
    step = start()
    assert (step(10), step(0.5)) == (11, 1.5)
    first, second = sorted(Path(step.stats.cache_path).glob("*.nbc"))
    first.write_bytes(second.read_bytes())  # as when two processes both take the first name
    assert run(start()) == (11, False)


def test_the_compiled_steps_import_from_the_watched_folders_alone():
    compiled = Path(jit.__file__).parent
    nodes = (
        node for file in compiled.glob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    )
    modules = [node.module.split(".") for node in nodes if isinstance(node, ast.ImportFrom)]
    used = {module[1] for module in modules if module[0] == "gpumod"} - {"errors"}
    assert used == {folder.name for folder in jit.SOURCES if folder.is_dir()}
