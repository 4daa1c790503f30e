import time

from pytest import approx

import gpumod
from benchmarks.shares import covered, shares
from gpumod.backend.host import compiled_backend


def test_spans_count_once_where_they_overlap_and_only_inside_the_call():
    spans = [(4, 6), (0, 2), (5, 5.5), (5, 7), (9, 12)]
    assert covered(spans, 1, 10) == approx(1 + 3 + 1)
    assert covered([], 1, 10) == 0


def test_a_call_that_uses_no_step_is_all_on_one_thread():
    with shares() as figures:
        time.sleep(0.01)
    assert figures["one_thread"] == 1 and figures["outside_steps"] >= 0.01


def test_watching_a_run_changes_neither_its_labels_nor_the_backend():
    graph = gpumod.datasets.planted_partition(20_000, 4)[0]
    step = compiled_backend().move_nodes
    with shares() as figures:
        labels = gpumod.cluster(graph, device="cpu").labels
    assert 0 <= figures["one_thread"] <= 1
    assert compiled_backend().move_nodes == step
    assert (labels == gpumod.cluster(graph, device="cpu").labels).all()
