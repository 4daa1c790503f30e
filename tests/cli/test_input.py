import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

CAPPED = """
import resource, sys, psutil
from gpumod import cli
cap = psutil.Process().memory_info().vms + int(sys.argv.pop(1)) * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
cli.main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap that is enforced")
@pytest.mark.parametrize("spare", [40, 150, 210, 270, 330])
def test_under_a_memory_cap_a_file_is_read_or_memory_is_named(spare):
    pick = random.Random(0).randrange
    Path("names.csv").write_text("".join(f"u{n},u{pick(10**5)}\n" for n in range(10**5)))
    Path("labels.csv").write_text("node,cluster\nu0,0\n")
    line = [sys.executable, "-c", CAPPED, str(spare), "score", "names.csv", "labels.csv", "-q"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(line, capture_output=True, text=True, env=environment)
    assert done.stderr.startswith("gpumod: error: ") and done.stderr.count("\n") == 1
    assert ("memory" if done.returncode == 1 else "has no label for 99,99") in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs a memory cap that is enforced")
@pytest.mark.parametrize("spare", [330, 390])
def test_a_cap_that_leaves_no_room_for_the_compiler_is_named(spare):
    pick = random.Random(0).randrange
    Path("names.csv").write_text("".join(f"u{n},u{pick(10**5)}\n" for n in range(10**5)))
    line = [sys.executable, "-c", CAPPED, str(spare), "cluster", "names.csv", "-k", "2", "-q"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(line, capture_output=True, text=True, env=environment)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert done.stderr.startswith("gpumod: error: ") and "memory" in done.stderr


def test_the_flags_that_settle_ids_and_sides(command):
    Path("r.csv").write_text("user,movie\n1,1\n1,2\nNULL,2\n")
    Path("l.csv").write_text("node,cluster\n1,0\n2,0\n")
    assert "--ids integer" in command("score r.csv l.csv", status=2).err
    assert "2 nodes and 1 edge" in command("score r.csv l.csv --ids integer --no-bipartite").err
    Path("l.csv").write_text("node,cluster\nleft:1,0\nright:1,0\nright:2,0\n")
    assert "3 nodes and 2 edges" in command("score r.csv l.csv --ids integer").err
