import json

import numpy as np
import pytest

import gpumod
from gpumod.choices import Basis, WarmStep
from gpumod.pipeline.answer import Answer, Labels
from gpumod.pipeline.earlier import Earlier
from gpumod.pipeline.problem import BY_MODULARITY
from gpumod.pipeline.warm import WarmStart
from gpumod.results.turnover import Turnover

NOTHING = {
    "nodes_new": 0, "nodes_gone": 0, "nodes_moved": 0,
    "born": [], "ended": [], "split": {}, "merged": {},
}  # fmt: skip


def between(before, after, gone=""):
    """A digit is a node's cluster, and a dot is a new node."""
    before, after, gone = (
        np.array([-1 if mark == "." else int(mark) for mark in text if mark != " "], int)
        for text in (before, after, gone)
    )
    answer = Answer(Labels(after, 0), BY_MODULARITY, Basis.INIT)
    warm = WarmStart(
        answer, Earlier(before, gone, 7), after, WarmStep.MOVES, 0.01, Basis.MODULARITY
    )
    return Turnover.of(warm, after, 0.5)


def counts(changes):
    return {name: getattr(changes, name) for name in NOTHING}


@pytest.mark.parametrize(
    ("before", "after", "gone", "expected"),
    [
        ("000 555", "000 555", "", {}),
        ("000 555", "005 555", "", {"nodes_moved": 1}),
        ("000 555 ..", "000 555 05", "0", {"nodes_new": 2, "nodes_gone": 1}),
        ("000 ...", "007 777", "", {"nodes_new": 3, "nodes_moved": 1, "born": [7]}),
        ("000 555", "007 755", "", {"nodes_moved": 2, "born": [7]}),
        ("000", "000", "44", {"nodes_gone": 2, "ended": [4]}),
        ("000 4", "000 0", "44", {"nodes_gone": 2, "nodes_moved": 1, "ended": [4]}),
        ("00 44 55", "00 05 55", "", {"nodes_moved": 2, "ended": [4]}),
        ("000 00 00", "000 77 88", "", {"nodes_moved": 4, "split": {0: [7, 8]}}),
        ("000 444 55", "000 005 55", "", {"nodes_moved": 3, "merged": {4: 0}}),
    ],
    ids=[
        "nothing",
        "a move",
        "nodes come and go",
        "born of new nodes",
        "born of two clusters",
        "all gone",
        "mostly gone",
        "scattered",
        "split in three",
        "mostly merged",
    ],
)
def test_changes_worked_by_hand(before, after, gone, expected):
    assert counts(between(before, after, gone)) == NOTHING | expected


def test_the_summary_and_the_words():
    changes = between("000 00 11 222 ...", "000 77 22 222 888", "33")
    assert json.loads(json.dumps(changes.summary())) == {
        "nodes_new": 3, "nodes_gone": 2, "nodes_moved": 4, "born": [8], "ended": [3],
        "split": [{"cluster": 0, "into": [7]}], "merged": [{"cluster": 1, "into": 2}],
        "step": "moves", "cold_basis": "modularity", "criterion": "modularity", "shortfall": 0.01,
        "kind": "community", "earlier_kind": None, "kind_changed": False, "names": {},
    }  # fmt: skip
    assert str(changes) == (
        "nodes: 3 new, 2 gone, 4 moved; clusters: 1 born, 1 ended, 1 split, 1 merged"
    )
    assert changes.describe_step().endswith("enough; 1.00% behind a cold run in modularity")


def test_a_result_counts_a_node_that_lost_its_edges_as_gone(device):
    matrix = np.kron(np.eye(3), np.ones((8, 8)))
    matrix[0] = matrix[:, 0] = 0
    init = {node: 10 + node // 8 for node in (*range(23), 40)} | {1: 11}
    result = gpumod.cluster(matrix, init=init, device=device)
    changed = {"nodes_new": 1, "nodes_gone": 2, "nodes_moved": 1, "ended": [15]}
    assert counts(result.changes) == NOTHING | changed
