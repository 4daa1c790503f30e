"""Each public name has a docstring with an example, and every example runs."""

import doctest
from importlib import import_module
from pkgutil import walk_packages

import matplotlib
import pytest
from matplotlib import pyplot

import gpumod
from tests.optional import optional

PUBLIC = ["", ".datasets", ".io", ".mca", ".report", ".tl"]
NAMES = [
    (module, name)
    for module in (import_module(f"gpumod{each}") for each in PUBLIC)
    for name in [*module.__all__, *getattr(module, "_LAZY", ())]
    if callable(getattr(module, name))
]

# The backends have no public name, and some need a GPU to load.
MODULES = [
    each.name
    for each in walk_packages(gpumod.__path__, "gpumod.")
    if not each.name.startswith(("gpumod.backend", "gpumod.__main__"))
    and ">>>" in each.module_finder.find_spec(each.name).loader.get_source(each.name)
]


def test_each_public_name_has_an_example():
    assert {"cluster", "MCA", "write_report"} <= {name for _, name in NAMES}
    assert [
        name for module, name in NAMES if ">>>" not in (getattr(module, name).__doc__ or "")
    ] == []


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_run(name, tmp_path, monkeypatch):
    if name == "gpumod.tl":
        optional("anndata")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    failed, attempted = doctest.testmod(import_module(name), optionflags=doctest.ELLIPSIS)
    pyplot.close("all")
    assert attempted and not failed
