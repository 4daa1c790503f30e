"""The quicker quality targets. benchmarks/quality holds them all, beside the peers."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

import gpumod
from benchmarks.graphs import LEAST_Q
from benchmarks.quality.agreement import CLASSIC
from benchmarks.quality.command import main as quality_benchmark
from tests.data import data_file, public_graph, public_labels


def test_the_graph_challenges_blocks_are_recovered():
    labels = gpumod.cluster(public_graph("sbp-20k"), 32).labels
    assert normalized_mutual_info_score(public_labels("sbp-20k"), labels) >= 0.99


def test_mean_agreement_with_published_labels():
    scores = []
    for name in CLASSIC:
        truth = public_labels(name)
        known = truth != ""
        labels = gpumod.cluster(public_graph(name), len(set(truth[known]))).labels
        scores.append(adjusted_mutual_info_score(truth[known], labels[known]))
    assert np.mean(scores) >= 0.53


@pytest.mark.parametrize("name", ["email-enron", "astro-ph", "power-grid"])
def test_modularity_at_sixteen_clusters(name):
    graph = gpumod.read_graph(data_file(f"graphs/{name}.edges.tsv.gz"), ignore_weights=True)
    results = [gpumod.cluster(graph, 16, seed=seed) for seed in range(8)]
    assert all(result.converged for result in results)
    assert np.mean([result.modularity for result in results]) >= LEAST_Q[name]


def test_blocks_too_small_for_the_count_are_found():
    result = gpumod.cluster(public_graph("gc22-hh-1k"))
    assert result.verdict.k < result.k
    assert normalized_mutual_info_score(public_labels("gc22-hh-1k"), result.labels) > 0.9


def test_the_quality_benchmark_runs_beside_its_peers(capsys):
    data_file("graphs")
    assert quality_benchmark(["challenge", "--seeds", "1"]) == 0
    assert "| gc22-hh-1k | 11 |" in capsys.readouterr().out


@pytest.mark.gpu
@pytest.mark.parametrize("name", LEAST_Q)
def test_a_gpu_reaches_the_same_modularity(gpu, name):
    graph = gpumod.read_graph(data_file(f"graphs/{name}.edges.tsv.gz"), ignore_weights=True)
    result = gpumod.cluster(graph, 16, device="cuda")
    assert result.converged
    assert result.modularity >= LEAST_Q[name]
