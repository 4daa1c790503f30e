import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumod import Graph, InputError, as_graph
from gpumod.backend import CPU, backend_of, select_backend
from tests.io.helpers import described, edges_of

IDS = st.sampled_from([-3, 0, 1, 2, 5, 2**40])
ROWS = st.lists(st.tuples(IDS, IDS, st.integers(0, 9)), max_size=12).map([(0, 1, 1)].__add__)


def build(device, *columns, **options):
    backend = select_backend(device)
    return Graph.from_edges(*(backend.asarray(column) for column in columns), **options)


@settings(max_examples=25)
@given(ROWS)
def test_each_row_adds_its_weight_to_its_unordered_pair(device, rows):
    expected = Counter()
    for source, target, weight in rows:
        if source != target and weight:
            expected[min(source, target), max(source, target)] += weight
    graph = build(device, *zip(*rows, strict=True))
    assert (edges_of(graph), graph.n_edges) == (expected, len(expected))
    assert graph.nodes.tolist() == sorted({end for row in rows for end in row[:2]})
    changes = graph.changes
    assert changes.merged + changes.self_loops + changes.zero_weights == len(rows) - len(expected)


def test_loops_and_zero_weights_are_dropped_and_their_nodes_stay(device):
    graph = build(device, [0, 1, 2, 3, 3], [1, 0, 2, 4, 4], [1, 1, 5, 0, 0])
    assert (graph.n_nodes, graph.linked.size, edges_of(graph)) == (5, 2, {(0, 1): 1})
    assert described(graph) == "1 repeated row merged; 1 self-loop dropped; 2 zero weights dropped"


def test_listing_every_edge_twice_changes_nothing(device):
    graph = build(device, [0, 1, 1, 2], [1, 0, 2, 1])
    assert (graph.weighted, graph.weight_unit) == (False, 1)


def test_ignoring_weights_counts_each_pair_once(device):
    graph = build(device, [0, 1, 1], [1, 0, 2], [-1, 4, np.nan], ignore_weights=True)
    assert edges_of(graph) == {(0, 1): 1, (1, 2): 1}


@pytest.mark.parametrize("scale", [1e-310, 1e-40, 1e40, 1e307])
def test_weights_of_any_scale_are_held_near_one_and_come_back(device, scale):
    graph = build(device, [0, 1], [1, 2], [scale, 3 * scale])
    assert 1 <= float(graph.adjacency.weights.max()) < 2
    assert edges_of(graph) == {(0, 1): scale, (1, 2): 3 * scale}


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_names_its_pair(device, bad):
    with pytest.raises(InputError, match=r"the pair \(20, 30\) has the (negative|non-finite)"):
        build(device, [10, 20], [20, 30], [1, bad])


def test_arrays_stay_on_their_device_and_are_not_changed(device):
    backend = select_backend(device)
    columns = [backend.asarray(column) for column in ([2, 0], [1, 1], [8.0, 6.0])]
    graph = Graph.from_edges(*columns)
    assert graph.backend is graph.home is backend_of(graph.nodes) is backend
    assert [column.tolist() for column in columns] == [[2, 0], [1, 1], [8, 6]]


def test_a_moved_graph_stays_on_the_gpu(cuda):
    graph = Graph.from_edges(["a", "b"], ["b", "c"], [1, 2]).to("cuda")
    assert (graph.backend, graph.home) == (cuda, CPU)
    assert graph.to("cuda") is as_graph(graph) is graph
    assert edges_of(graph.to("cpu")) == {("a", "b"): 1, ("b", "c"): 2}
    unweighted = as_graph(graph, ignore_weights=True)
    assert (unweighted.backend, unweighted.home, unweighted.weighted) == (cuda, CPU, False)


def test_dlpack_arrays_are_taken(device):
    class Foreign:
        def __init__(self, values):
            array = select_backend(device).asarray(values)
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    graph = Graph.from_edges(Foreign([0, 1]), Foreign([1, 2]), Foreign([1.0, 2.0]))
    assert graph.backend is select_backend(device)
    assert edges_of(graph) == {(0, 1): 1, (1, 2): 2}


def test_ids_are_kept_as_written():
    assert Graph.from_edges(["007", "7"], ["7", "NA"]).nodes.tolist() == ["007", "7", "NA"]
    large = np.array([2**64 - 1, 2**64 - 2], np.uint64)
    assert Graph.from_edges(large, np.array([1, 1])).nodes.tolist() == [1, 2**64 - 2, 2**64 - 1]
    narrow = np.array([127] * 20, np.int8)
    assert Graph.from_edges(narrow, narrow - 1).nodes.tolist() == [126, 127]


def test_declared_nodes_are_kept_with_or_without_an_edge(device):
    assert build(device, [1], [3], n_nodes=5).nodes.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (([], []), {}, "no edges"),
        (([1], [1]), {}, "no edges"),
        (([1], [2], [0]), {}, "no edges"),
        (([1, 2], [2]), {}, "equally long"),
        (([[1, 2]], [[2, 3]]), {}, "1-D"),
        (([1], [2], ["3"]), {}, "real numbers"),
        (([1.0], [np.nan]), {}, "NaN"),
        ((["a"], [None]), {}, "none missing"),
        (([1], [5]), {"n_nodes": 5}, "from 0 to 4"),
        (([1], [5]), {"n_nodes": 10**12}, "over the limit"),
    ],
)
def test_bad_edges_are_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        Graph.from_edges(*columns, **options)


def test_a_graph_prints_and_pickles():
    graph = pickle.loads(pickle.dumps(Graph.from_edges([0, 1], [1, 2], [1, 2])))
    assert (repr(graph), graph.backend) == ("<Graph: 3 nodes, 2 weighted edges, on cpu>", CPU)
