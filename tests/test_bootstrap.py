"""The set-up script's choice of CuPy, and the image's pinned versions."""

import ctypes
import re
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts.bootstrap import TASKS, cuda_extras

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("status", "version", "capability", "extras"),
    [
        (0, 13010, (9, 0), ["cuda13"]),
        (0, 13000, (7, 0), ["cuda12"]),
        (0, 12040, (9, 0), ["cuda12"]),
        (0, 11080, (8, 0), []),
        (100, 13000, (9, 0), []),
    ],
)
def test_the_extra_suits_the_driver_and_the_gpu(monkeypatch, status, version, capability, extras):
    driver = SimpleNamespace(
        cuInit=lambda _: status,
        cuDriverGetVersion=lambda answer: answer.__setitem__(0, version),
        cuDeviceGet=lambda answer, index: answer.__setitem__(0, index),
        cuDeviceGetAttribute=lambda answer, name, _: answer.__setitem__(0, capability[name - 75]),
    )
    monkeypatch.setattr(ctypes, "CDLL", lambda _: driver)
    assert cuda_extras() == extras


def test_the_image_pins_a_version_that_each_dependency_allows():
    lines = (ROOT / "docker" / "requirements.txt").read_text().splitlines()
    pairs = (line.split("==") for line in lines if not line.startswith("#"))
    pins = {canonicalize_name(name): version for name, version in pairs}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        project["optional-dependencies"][name]
        for name in ("cuda12", "neighbors", "networkx", "report")
    ]
    for group in (project["dependencies"], *extras):
        for wanted in map(Requirement, group):
            assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted


def installed_by(extras, platform):
    """The requirements that these extras name on a platform, through our other extras too."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line for extra in extras for line in project["optional-dependencies"][extra]]
    found = {wanted.name: wanted for wanted in map(Requirement, project["dependencies"])}
    for wanted in map(Requirement, lines):
        if wanted.marker and not wanted.marker.evaluate({"sys_platform": platform}):
            continue
        if wanted.name == project["name"]:
            found |= installed_by(wanted.extras, platform)
        else:
            found[wanted.name] = wanted
    return found


@pytest.mark.parametrize("platform", ["win32", "darwin"])
@pytest.mark.parametrize("task", TASKS)
def test_no_task_needs_a_package_that_has_wheels_only_for_linux(task, platform):
    only_for_linux = {"kaminpar", "infomap", "cuda-core"}
    assert only_for_linux <= installed_by(["dev"], "linux").keys()
    assert not only_for_linux & installed_by(TASKS[task][0], platform).keys()


def test_no_numba_is_allowed_beyond_the_minor_version_that_the_image_pins():
    pinned = re.search(r"numba==0\.(\d+)", (ROOT / "docker" / "requirements.txt").read_text())
    assert f"0.{int(pinned[1]) + 1}.0" not in installed_by([], "linux")["numba"].specifier
