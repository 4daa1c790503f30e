"""What each of the default's rules earns on real graphs, and how much the effort matters."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families, spoilers
from benchmarks.graphs import GRAPHS
from benchmarks.quality import faults, real
from benchmarks.quality.agreement import CHALLENGE, LABELLED, LFR, each_published
from benchmarks.quality.tables import Options, Section, Target
from gpumod.partition import effort as efforts
from gpumod.pipeline import communities, given_k, thresholds
from gpumod.pipeline.candidates import Candidates
from gpumod.pipeline.run import Run

Draw = Callable[[int], families.Labelled]
Switch = Callable[[], AbstractContextManager[Any]]


def _threshold(name: str, value: float) -> Switch:
    return partial(patch.object, thresholds, name, value)


def _single_pass() -> AbstractContextManager[Any]:
    usual = efforts.Effort.for_entries
    return patch.object(
        Run, "effort", property(lambda run: replace(usual(run.matrix.entries), passes=1))
    )


def _one_search() -> AbstractContextManager[Any]:
    usual = communities._searches_from
    return patch.object(communities, "_searches_from", lambda *given: usual(*given)[:1])


_WITH_NO_K: dict[str, Switch] = {
    "nothing": nullcontext,
    "P for a nested graph": _threshold("NOISE_NATS", math.inf),
    "F for a planted partition": _threshold("GIANT", 0),
    "the spectrum's look at a giant cluster": _threshold("GIANT", 1),
    "F if the spectrum counts no more": partial(
        patch.object, Candidates, "accounts_for", lambda *_: False
    ),
    "the description's moves on a faint count": _one_search,
    "P for a thin cut": _threshold("THIN_MODULARITY", math.inf),
    "shapes at a gap": _threshold("STEEP_FALL", math.inf),
    "a component at a time": partial(
        patch.object, Run, "by_component", lambda run: [(slice(None), run)]
    ),
    "the consensus of passes": _single_pass,
    "the finer start": partial(patch.object, Candidates, "_or_finer", lambda _, found: found),
    "clusters denser than chance": partial(
        patch.object, communities, "without_sparse_clusters", lambda found: found
    ),
    "the description's cap": _threshold("EDGE_QUANTILE", 1),
    "following heavy edges": _threshold("HEAVY_GAIN", math.inf),
}
_WITH_K: dict[str, Switch] = {
    "nothing": nullcontext,
    "the graph's own k clusters": partial(
        patch.object, given_k, "_natural_clusters", lambda *_: None
    ),
    "the spectral start": partial(patch.object, given_k, "_solve_if_it_pays", lambda *_: None),
    "Q_τ for a giant cluster": partial(patch.object, given_k, "_only_peels", lambda *_: False),
    "Q_τ for too many single nodes": _threshold("SINGLE_NODES", 1),
    "following heavy edges": _threshold("HEAVY_GAIN", math.inf),
}


@cache
def _points() -> dict[str, Draw]:
    drawn = {
        x.stem: families.published_points(x) for x in sorted(GRAPHS.parent.glob("points/*.npz"))
    }
    return {name: lambda seed, each=each: each for name, each in drawn.items()}


def _runs(draws: dict[str, Draw], given: bool, options: Options) -> Iterator[tuple[float, float]]:
    """For each graph, the mean AMI and the agreement between its seeds."""
    for draw in draws.values():
        scores, found = [], []
        for seed in range(options.seeds):
            graph, truth = draw(seed)
            known = np.flatnonzero(truth.astype(str) != "")
            k = len(set(truth[known])) if given else None
            found.append(options.cluster(graph, k, seed=seed).labels[: len(truth)])
            scores.append(adjusted_mutual_info_score(truth[known], found[-1][known]))
        yield np.mean(scores), real.seed_agreement(found) if draw(0)[0] is graph else np.nan


def _mean(draws: dict[str, Draw], given: bool, options: Options) -> np.ndarray:
    return np.mean(list(_runs(draws, given, options)), axis=0)


def _broken(cases: dict[str, faults.Case], options: Options) -> str:
    """The rows of `faults` that miss their target."""
    return "; ".join(
        name.partition(":")[0]
        for name, case in cases.items()
        if np.mean([case.figure(options, seed) for seed in range(options.seeds)]) < case.least
    )


def ablation(options: Options) -> Section:
    """With no k: means over real graphs when one rule is turned off"""
    yield "without", "labelled", "ARI of seeds", "points", "hidden edges", "challenge", "breaks"
    for name, switch in _WITH_NO_K.items():
        with switch():
            labelled = _mean(each_published(LABELLED), False, options)
            points, blocks = (
                _mean(x, False, options)[0] for x in (_points(), each_published(CHALLENGE))
            )
            hidden = [real.hidden_modularity(x, options.labels, options.seeds) for x in real.VARIED]
            yield (
                name,
                *labelled,
                points,
                np.mean(hidden),
                blocks,
                _broken(faults.WITH_NO_K, options),
            )


def ablation_k(options: Options) -> Section:
    """With k given: means over real graphs when one rule is turned off"""
    yield "without", "labelled", "points", "one-node clusters at k = 16", "breaks"
    labelled = each_published(LABELLED)
    for name, switch in _WITH_K.items():
        with switch():
            means = [_mean(draws, True, options)[0] for draws in (labelled, _points())]
            singles = [
                np.mean(options.cluster(draw(0)[0], 16).sizes == 1) for draw in labelled.values()
            ]
            yield name, *means, np.mean(singles), _broken(faults.WITH_K, options)


def effort(options: Options) -> Section:
    """Mean AMI when every graph gets the least effort, and the most"""
    yield "family", "no k, least", "no k, most", "k given, least", "k given, most"
    kinds = {name: draw for name, draw in families.HARD_KINDS.items() if "discs" not in name}
    each_family = {
        "labelled graphs": each_published(LABELLED),
        "point sets": _points(),
        "Graph Challenge": each_published((*CHALLENGE, "sbp-1k", "sbp-5k")),
        "LFR": {str(x): cache(partial(families.lfr, x[0], x[1:3], x[3], 50)) for x in LFR[:4]},
        "faint blocks": {"": partial(gpumod.datasets.planted_partition, 20_000, 8, 12, 0.55)},
        "unequal blocks and shapes": kinds,
        "strays and hubs": spoilers.AWKWARD,
    }
    widest = 0.0
    for name, draws in each_family.items():
        means = []
        for given in (False, True):
            for each in (efforts.LEAST, efforts.MOST):
                with patch.object(Run, "effort", each):
                    means.append(_mean(draws, given, options)[0])
        yield name, *means
        widest = max(widest, abs(means[0] - means[1]), abs(means[2] - means[3]))
    yield Target("the two differ by under 0.03 on each family", widest < 0.03)


SECTIONS = (effort, ablation, ablation_k)
