import os
import shutil
import subprocess

import pytest

from gpumod.results.quoting import shell_line, shortened, visible
from tests.data import unavailable


def test_hidden_characters_are_spelled_out():
    assert visible("a\x1b[0m\u202eb\n\u2028\udcff") == r"a\x1b[0m\u202eb\n\u2028\udcff"


@pytest.mark.parametrize("name", ["東京\u3000駅", "می\u200cروم", "Zoë\xa0B", r"$\alpha$", "007"])
def test_ordinary_names_are_left_alone(name):
    assert visible(name) == shortened(name, 40) == name


def test_a_long_name_keeps_both_ends():
    assert shortened("start" + "x" * 10**6 + "end", 11) == "start…xxend"
    assert len(shortened("\u202e" * 40, 40)) == 40


def test_a_shell_reads_the_line_back():
    if not shutil.which("bash"):
        unavailable("needs bash")
    words = ["my graph.tsv", "it's", "$HOME", "*", "", "a\tb'\\n", "é\u202e1", os.fsdecode(b"\xff")]
    line = shell_line(["printf", r"%s\0", *words])
    printed = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert line.isprintable()
    assert printed.split(b"\0")[:-1] == [os.fsencode(word) for word in words]
