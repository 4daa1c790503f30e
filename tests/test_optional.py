"""A machine with a GPU may lack most of the extras, and must still run every GPU test."""

import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

from benchmarks.model import ROOT

# The extras that a test file may import as it is loaded.
EXPECTED = {"pytest", "hypothesis", "scikit-learn", "matplotlib", "pandas", "networkx"}
EXPECTED |= {"markdown-it-py", "gpumod-cluster"}  # Rich brings the first

# The modules named on the command line cannot be found. NetworkX still sees their entry points, and
# warns that it cannot load them.
COLLECT = """import sys, pytest
from importlib.machinery import PathFinder
find, absent = PathFinder.find_spec, set(sys.argv[1:])
PathFinder.find_spec = lambda name, *rest: None if name in absent else find(name, *rest)
options = "--collect-only -q -m gpu --disable-plugin-autoload".split()
sys.exit(pytest.main([*options, "-Wignore:Error encountered when loading info for backend"]))"""


def modules_of_other_extras():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    others = {
        re.match(r"[\w-]+", line)[0] for extra in extras.values() for line in extra
    } - EXPECTED
    return [
        module
        for module, owners in packages_distributions().items()
        if others & {owner.lower().replace("_", "-") for owner in owners}
    ]


def gpu_tests(*absent):
    command = [sys.executable, "-c", COLLECT, *absent]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [line for line in done.stdout.splitlines() if "::" in line]


def test_every_file_and_every_gpu_test_is_collected_without_the_other_extras():
    assert gpu_tests(*modules_of_other_extras()) == gpu_tests()
