"""Ratings with planted tastes, in which users and movies are both numbered from 1."""

import numpy as np
import pytest

import gpumod
from gpumod.io import read_labels, write_labels

USERS, MOVIES, TASTES, RATED = 240, 120, 4, 20


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    rng, users = np.random.default_rng(0), np.arange(USERS).repeat(RATED)
    genres = np.where(rng.random(len(users)) < 0.2, rng.integers(TASTES, size=len(users)), users)
    movies = rng.integers(MOVIES // TASTES, size=len(users)) * TASTES + genres % TASTES
    stars, times = rng.integers(1, 6, len(users)), rng.integers(9e8, 1e9, len(users))
    path = tmp_path_factory.mktemp("ratings") / "ratings.csv"
    rows = np.c_[users + 1, movies + 1, stars, times]
    np.savetxt(path, rows, "%d", ",", header="user,movie,rating,timestamp", comments="")
    return gpumod.cluster(path)


def test_each_taste_is_a_cluster_of_users_and_movies(result):
    frame = result.to_frame()
    assert list(frame) == ["node", "cluster", "side", "id"]
    assert frame.id.tolist() == [*range(1, USERS + 1), *range(1, MOVIES + 1)]
    assert frame.side.tolist() == ["left"] * USERS + ["right"] * MOVIES
    assert result.k == len(set(zip(frame.cluster, frame.id % TASTES, strict=True))) == TASTES


def test_the_summary_and_the_verdict_say_so(result):
    assert result.summary()["bipartite"] is True
    assert "The graph is bipartite" in result.verdict.reason
    assert "The graph is bipartite" in str(gpumod.diagnose(result.graph))


def test_its_labels_are_scored(result, tmp_path):
    write_labels(tmp_path / "labels.csv", result.nodes, result.labels)
    scores = gpumod.score(result.graph, read_labels(tmp_path / "labels.csv", result.graph))
    assert scores.modularity == pytest.approx(result.modularity)
