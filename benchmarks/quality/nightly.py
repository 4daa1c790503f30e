"""Warm starts on graphs that change, and the confidence of each label."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

import gpumod
from benchmarks import spoilers
from benchmarks.quality.tables import Options, Section, Target, read

_NIGHTS = 30


def _moved(before: gpumod.Result, after: gpumod.Result) -> float:
    return float((before.labels != after.labels).mean())


def nights(options: Options) -> Section:
    """The share of nodes that change id in a warm start, and Q after 30 nights at 1% a night"""
    yield "graph", "none changed", "0.1% changed", "0.1%, cold", "1% a night", "Q warm", "Q cold"
    table = []
    for name in ("cora", "pubmed", "com-dblp"):
        first, rows = read(name), []
        for seed in range(options.seeds):
            rng, cold = np.random.default_rng(seed), options.cluster(first, seed=seed)
            changed = spoilers.rewired(first, 0.001, rng)
            runs = ((first, cold), (changed, cold), (changed, None))
            row = [
                _moved(cold, options.cluster(graph, init=init, seed=seed)) for graph, init in runs
            ]
            graph, warm, churn = first, cold, []
            for _ in range(_NIGHTS):
                graph, before = spoilers.rewired(graph, 0.01, rng), warm
                warm = options.cluster(graph, init=before, seed=seed)
                churn.append(_moved(before, warm))
            rows.append(
                [
                    *row,
                    np.mean(churn),
                    warm.modularity,
                    options.cluster(graph, seed=seed).modularity,
                ]
            )
        table += rows
        *shares, warm_q, cold_q = np.mean(rows, axis=0)
        yield name, *(f"{share:.2%}" for share in shares), warm_q, cold_q
    same, few, _, _, warm_q, cold_q = np.transpose(table)
    yield Target("with no edge changed, no node changes id", not same.any())
    yield Target("with 0.1% changed, at most 1% do", few.max() <= 0.01)
    yield Target(
        "after 30 nights, Q is within 0.01 of a cold run's", (cold_q - warm_q).max() <= 0.01
    )


def events(options: Options) -> Section:
    """Runs in which a planted block splits, arrives or merges, and just that is reported"""
    yield "event", "blocks", "found", "of", "nodes of other blocks that changed id"
    met = True
    for name, event in spoilers.EVENTS.items():
        for k in (4, 16, 200):
            found, moved = 0, []
            for seed in range(options.seeds):
                before, after, others = event(k, seed)
                cold = options.cluster(before, seed=seed)
                warm = options.cluster(after, init=cold, seed=seed)
                changes = warm.changes
                counts = {
                    "splits": changes.split,
                    "arrives": changes.born,
                    "merges": changes.merged,
                }
                found += (
                    len(counts.pop(name)) == 1 and not any(counts.values()) and not changes.ended
                )
                moved.append((cold.labels[others] != warm.labels[others]).mean())
            yield f"a block {name}", k, found, options.seeds, f"{np.mean(moved):.2%}"
            met &= found == options.seeds and max(moved) <= 0.01
    yield Target("each is found, and the other ids stay", met)


def confidence(options: Options) -> Section:
    """Confidence on faint planted graphs"""
    yield "graph", "AUC", "mean confidence", "share right"
    sharp, calibrated = True, True
    for n, k, degree, mixing in (
        (200_000, 32, 12, 0.55),
        (20_000, 8, 12, 0.5),
        (5_000, 4, 10, 0.45),
        (20_000, 100, 12, 0.55),
    ):
        rows = []
        for seed in range(options.seeds):
            graph, truth = gpumod.datasets.planted_partition(n, k, degree, mixing, seed)
            result = options.cluster(graph, k, seed=seed)
            linked = result.labels >= 0
            labels, truth, sure = result.labels[linked], truth[linked], result.confidence[linked]
            right = linear_sum_assignment(-contingency_matrix(labels, truth))[1][labels] == truth
            rows.append([roc_auc_score(right, sure), sure.mean(), right.mean()])
        auc, mean, share = np.mean(rows, axis=0)
        yield f"{n:,} nodes, {k} blocks, degree {degree}, mixing {mixing}", auc, mean, share
        sharp, calibrated = sharp and auc >= 0.88, calibrated and abs(mean - share) <= 0.05
    yield Target("AUC ≥ 0.88 for the misplaced nodes", sharp)
    yield Target("the mean is within 0.05 of the share that is right", calibrated)


SECTIONS = (nights, events, confidence)
