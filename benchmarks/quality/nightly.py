"""Warm starts on graphs that change, and the confidence of each label."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

import gpumod
from benchmarks import spoilers, temporal
from benchmarks.graphs import GRAPHS
from benchmarks.quality.tables import Options, Section, Target, read

_NIGHTS = 30

# The share of ids that changed each night in release 0.2.0, at 1% of the edges a night.
_CHURN = {"cora": 0.0475, "pubmed": 0.0424, "com-dblp": 0.0271}


def _warm_nights(graphs: Iterable[gpumod.Graph], options: Options, seed: int) -> np.ndarray:
    """A row a night after the first: the ids changed, the shortfall, k over a cold run's,
    whether the cold answer was taken, and whether the night is past what luck explains.

    The shortfall is measured here, on the reported scores.
    """
    warm, rows = None, []
    for graph in graphs:
        before, warm = warm, options.cluster(graph, init=warm, seed=seed)
        if before is not None:
            changes = warm.changes
            cold = _cold_run(warm, options, seed)
            shortfall = _shortfall(warm, cold)
            more = (_cold_run(warm, options, seed + turn) for turn in range(1, 5))
            has_drifted = all(_shortfall(warm, each) > 0.02 for each in chain([cold], more))
            moved = changes.nodes_moved / (warm.sizes.sum() - changes.nodes_new)
            rows.append([moved, shortfall, warm.k / cold.k, changes.step == "cold", has_drifted])
    return np.array(rows)


def _cold_run(warm: gpumod.Result, options: Options, seed: int) -> gpumod.Result:
    cold = options.cluster(warm.graph, seed=seed)
    if (cold.kind == "anticommunity") == (warm.kind == "anticommunity"):
        return cold
    return options.cluster(warm.graph, structure=warm.kind, seed=seed)  # the earlier kind stayed


def _shortfall(warm: gpumod.Result, cold: gpumod.Result) -> float:
    assert warm.changes
    ours, theirs = (getattr(x.scores, warm.changes.criterion) for x in (warm, cold))
    return 0.0 if ours == theirs else 1 - ours / theirs


def _rewirings(graph: gpumod.Graph, share: float, nights: int, seed: int) -> Iterator[gpumod.Graph]:
    rng = np.random.default_rng(seed)
    yield graph
    for _ in range(nights):
        yield (graph := spoilers.rewired(graph, share, rng))


def nights(options: Options) -> Section:
    """The share of nodes that change id when edges give way to random ones"""
    yield "graph", "none changed", "0.1% changed", "1% a night", "cold nights", "worst shortfall"
    table, drifted = [], 0
    for name in _CHURN:
        first, rows = read(name), []
        for seed in range(options.seeds):
            same, few, many = (
                _warm_nights(_rewirings(first, share, count, seed), options, seed)
                for share, count in ((0, 1), (0.001, 1), (0.01, _NIGHTS))
            )
            worst = np.r_[same, few, many][:, 1].max()
            drifted += np.r_[same, few, many][:, 4].sum()
            rows.append([same[0, 0], few[0, 0], many[:, 0].mean(), many[:, 3].mean(), worst])
        table.append([*np.mean(rows, axis=0)[:4], np.max(rows, axis=0)[4]])
        yield name, *(f"{share:z.2%}" for share in table[-1])
    same, few, many, _, _ = np.transpose(table)
    yield Target("with no edge changed, no node changes id", not same.any())
    yield Target("with 0.1% changed, at most 1% do", few.max() <= 0.01)
    for (name, most), share in zip(_CHURN.items(), many, strict=True):
        yield Target.at_most(f"the share that does on {name} at 1% a night", share, most)
    yield Target("every night is within 2% of one of five cold runs", not drifted)


def sequences(options: Options) -> Section:
    """Nightly files in which nodes and edges come and go"""
    yield "sequence", "nights", "ids changed", "cold nights", "most k over cold", "worst shortfall"
    messages = temporal.read_messages(GRAPHS.parent / "temporal" / "collegemsg.tsv.gz")
    each = {
        "collegemsg in a 30-day window": lambda _: (
            temporal.window(messages, x) for x in range(10, 121)
        ),
        "collegemsg, day 10 and day 69": lambda _: (temporal.window(messages, x) for x in (10, 69)),
        "new orders for the same products": lambda seed: (
            temporal.orders(x, seed) for x in range(11)
        ),
    }
    worst = 0.0
    for name, graphs in each.items():
        rows = np.vstack(
            [_warm_nights(graphs(seed), options, seed) for seed in range(options.seeds)]
        )
        (moved, _, _, cold, _), (_, shortfall, ratio, _, _) = rows.mean(axis=0), rows.max(axis=0)
        yield (
            name,
            len(rows) // options.seeds,
            f"{moved:.2%}",
            f"{cold:.2%}",
            ratio,
            f"{shortfall:z.2%}",
        )
        worst = max(worst, shortfall)
    yield Target("every night is within 2% of a cold run", worst <= 0.02)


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


SECTIONS = (nights, sequences, events, confidence)
