"""A few points far from all others are a cluster, and near-duplicates are not."""

import numpy as np
import pytest
from sklearn.datasets import load_iris, make_blobs

import gpumod
from tests.oracles import same_partition


def blobs_and_a_far_group(size, width):
    centres = np.zeros((3, width))
    centres[1, 0] = 20
    centres[2, 1] = 60
    return make_blobs([200, 200, size], centers=centres, cluster_std=[1, 1, 0.5], random_state=0)


def small_groups(size, width):
    centres = np.random.default_rng(0).normal(0, 100, (40, width))
    return make_blobs([size] * 40, centers=centres, cluster_std=0.1, random_state=0)


@pytest.mark.parametrize("width", [2, 10])
@pytest.mark.parametrize("size", [3, 5])
def test_a_far_group_beside_large_ones_is_a_cluster(size, width, device):
    points, truth = blobs_and_a_far_group(size, width)
    result = gpumod.cluster(gpumod.neighbors(points, device=device), device=device)
    assert same_partition(result.labels, truth)


@pytest.mark.parametrize("width", [2, 10])
@pytest.mark.parametrize("size", [3, 4, 5])
def test_each_of_many_small_groups_is_a_cluster_and_keeps_its_id(size, width):
    points, truth = small_groups(size, width)
    graph = gpumod.neighbors(points)
    cold = gpumod.cluster(graph)
    assert same_partition(cold.labels, truth)
    np.testing.assert_array_equal(gpumod.cluster(graph, init=cold, seed=1).labels, cold.labels)


def test_the_users_limits_come_first():
    graph = gpumod.neighbors(small_groups(3, 10)[0])
    assert gpumod.cluster(graph, 4).k == 4
    assert gpumod.cluster(graph, max_k=6).k <= 6
    assert gpumod.cluster(graph, min_size=6).sizes.min() >= 6
    beside_blobs = gpumod.neighbors(blobs_and_a_far_group(12, 2)[0])
    assert gpumod.cluster(beside_blobs, max_size=10).sizes.max() <= 10


@pytest.mark.parametrize("limit", [{"max_size": 1000}, {"min_size": 2}, {"max_k": 100}])
def test_a_limit_that_the_groups_meet_changes_nothing(limit):
    points, truth = small_groups(3, 10)
    assert same_partition(gpumod.cluster(gpumod.neighbors(points), **limit).labels, truth)


@pytest.mark.parametrize("share", [0.2, 0.4, 0.6, 0.8])
def test_replicates_of_some_samples_do_not_shatter_the_data(share):
    points = load_iris().data
    random = np.random.default_rng(0)
    copies = points[random.random(len(points)) < share].repeat(2, axis=0)
    copies += random.normal(0, 1e-3, copies.shape)
    assert gpumod.cluster(gpumod.neighbors(np.r_[points, copies])).k < 15


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_three_replicates_of_every_sample_do_not_shatter_the_data(noise):
    points = load_iris().data.repeat(3, axis=0)
    points += np.random.default_rng(0).normal(0, noise, points.shape)
    assert gpumod.cluster(gpumod.neighbors(points)).k < 20


def test_near_duplicates_inside_a_cluster_stay_in_it():
    points, truth = make_blobs([200, 200], centers=[[0, 0], [20, 0]], random_state=0)
    close = points[:10].repeat(2, axis=0) + np.random.default_rng(0).normal(0, 1e-4, (20, 2))
    result = gpumod.cluster(gpumod.neighbors(np.r_[points, close]))
    assert same_partition(result.labels, np.r_[truth, truth[:10].repeat(2)])
