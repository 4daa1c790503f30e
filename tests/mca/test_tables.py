import runpy
from pathlib import Path

import numpy as np

from tests.data import data_file

EXAMPLE = Path(__file__).parents[2] / "examples" / "mca_tables.py"

SLIDES = [
    [[4487, 196, 1], [203, 3526, 66], [870, 101, 3430]],
    [[4480, 203, 1], [429, 3290, 76], [787, 112, 3502]],
]


def test_the_example_prints_both_tables_to_within_two_images(capsys):
    runpy.run_path(str(EXAMPLE))["main"](data_file("points/mnist-157.npz"))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    found = np.array([row[1:4] for row in rows if row[0].isdigit()], int).reshape(2, 3, 3)
    moved = np.abs(found - SLIDES).sum(axis=(1, 2)) / 2
    assert (moved <= 2).all()
