from types import SimpleNamespace

import numpy as np
import pytest

import gpumod
from gpumod import InputError, as_graph
from tests.io.helpers import described, edges_of

BOTH_WAYS = np.array([[1, 2, 2, 4], [2, 1, 4, 2]])
WEIGHTS = np.array([0.5, 0.5, 3, 3])


def data(**attributes):
    return SimpleNamespace(**{"edge_index": BOTH_WAYS, "num_nodes": 6} | attributes)


class Tensor:
    """It shares its memory only through DLPack and, as in PyTorch, only if it needs no gradient."""

    def __init__(self, array, requires_grad=False):
        self.array = array
        self.requires_grad = requires_grad

    def detach(self):
        return Tensor(self.array)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        if self.requires_grad:
            raise BufferError("Can't export tensors that require gradient")
        return self.array.__dlpack__(**options)


class Unreadable:
    def __array__(self, *_, **__):
        raise TypeError("can't convert mps:0 device type tensor to numpy")


def test_both_directions_are_one_edge_and_isolated_nodes_stay():
    graph = as_graph(data())
    assert graph.nodes.tolist() == [0, 1, 2, 3, 4, 5]
    assert edges_of(graph) == {(1, 2): 1, (2, 4): 1}
    assert gpumod.cluster(data(), resolution=1).labels.tolist() == [-1, 0, 0, -1, 0, -1]
    assert sorted(gpumod.cluster(data(), 2, imbalance=0).sizes) == [3, 3]


def test_directions_that_differ_add_up_as_in_a_table():
    graph = as_graph(data(edge_weight=[1, 2, 3, 3]))
    assert edges_of(graph) == {(1, 2): 3, (2, 4): 6}
    assert graph.changes.directed


@pytest.mark.parametrize(("declared", "count"), [(None, 5), (np.int32(7), 7), (np.array(8), 8)])
def test_the_number_of_nodes(declared, count):
    assert as_graph(data(num_nodes=declared)).n_nodes == count


@pytest.mark.parametrize("name", ["edge_weight", "weight"])
@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_weights_count_unless_they_are_turned_off(name, shape):
    given = data(**{name: WEIGHTS.reshape(shape)})
    assert edges_of(as_graph(given)) == {(1, 2): 0.5, (2, 4): 3}
    for option in ({"weight": "none"}, {"ignore_weights": True}):
        assert edges_of(as_graph(given, **option)) == {(1, 2): 1, (2, 4): 1}


def test_weights_of_nodes_are_not_taken_for_those_of_edges():
    assert not as_graph(data(weight=np.arange(6), edge_weight=None)).weighted


def test_edge_attr_counts_only_if_named_and_is_not_left_out_in_silence():
    given = data(edge_attr=WEIGHTS[:, None])
    assert not as_graph(given).weighted
    assert "edge_attr left out" in described(as_graph(given))
    with pytest.raises(InputError, match="weight='edge_attr'"):
        gpumod.cluster(given, density=0.5)
    assert edges_of(as_graph(given, weight="edge_attr")) == {(1, 2): 0.5, (2, 4): 3}


def test_tensors_that_need_a_gradient_are_read_and_left_as_they_were():
    ends = BOTH_WAYS.astype(np.int32)
    weights = WEIGHTS.copy()
    given = data(edge_index=Tensor(ends), edge_weight=Tensor(weights, requires_grad=True))
    graph = as_graph(given)
    assert np.array_equal(ends, BOTH_WAYS) and np.array_equal(weights, WEIGHTS)
    ends[:] = weights[:] = 0
    assert edges_of(graph) == {(1, 2): 0.5, (2, 4): 3}


def test_edges_on_the_gpu_stay_there(cuda):
    for weights in (WEIGHTS, cuda.asarray(WEIGHTS)):
        graph = as_graph(data(edge_index=cuda.asarray(BOTH_WAYS), edge_weight=weights))
        assert graph.backend is graph.home is cuda
        assert edges_of(graph) == {(1, 2): 0.5, (2, 4): 3}


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"num_nodes": 4}, "raise num_nodes to 5"),
        ({"num_nodes": 6.5}, "num_nodes must be a whole number"),
        ({"num_nodes": 2**40}, "over the limit"),
        ({"edge_index": BOTH_WAYS - 2}, "the node -1"),
        ({"edge_index": BOTH_WAYS + 2**32}, "num_nodes is 6"),
        ({"edge_index": BOTH_WAYS.T}, r"shape \(4, 2\)"),
        ({"edge_index": BOTH_WAYS / 2}, "give integers"),
        ({"edge_index": np.empty((2, 0))}, "no edges"),
        ({"edge_index": None}, "gpumod.neighbors"),
        ({"edge_index": Unreadable()}, "dense array on the CPU"),
        ({"edge_weight": np.ones((4, 3))}, "one number for each column"),
        ({"edge_weight": -WEIGHTS}, r"pair \(1, 2\) has the negative"),
        ({"edge_types": [], "to_homogeneous": None}, r"data.to_homogeneous\(\)"),
    ],
)
def test_a_refusal_says_what_is_wrong(attributes, message):
    with pytest.raises(InputError, match=message):
        as_graph(data(**attributes))


def test_a_setting_that_cannot_apply_is_refused():
    with pytest.raises(InputError, match="no attribute 'cost'"):
        as_graph(data(), weight="cost")
    with pytest.raises(InputError, match="bipartite does not apply"):
        as_graph(data(), bipartite=True)
