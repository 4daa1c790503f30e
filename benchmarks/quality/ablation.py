"""What each of the default's rules earns on real graphs, and how much the effort matters."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import cache, partial
from math import inf

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

import gpumod
from benchmarks import families, spoilers
from benchmarks.graphs import GRAPHS
from benchmarks.quality import faults, real
from benchmarks.quality.agreement import CHALLENGE, LABELLED, LFR, each_published
from benchmarks.quality.tables import Options, Section, Target
from gpumod.context import LEAST, MOST

Draw = Callable[[int], families.Labelled]

# Each rule, and the thresholds or the effort that turn it off.
_WITH_NO_K = {
    "nothing": {},
    "modularity for a nested graph": {"thresholds": {"noise_nats": inf}},
    "the planted fit": {"thresholds": {"giant": 0}},
    "the spectrum's look at a giant cluster": {"thresholds": {"giant": 1}},
    "the test for hidden clusters": {"thresholds": {"hidden_modularity": inf}},
    "shapes at a gap": {"thresholds": {"steep_fall": inf}},
    "the test for clusters hidden in shapes": {"thresholds": {"hidden_in_shapes": inf}},
    "a component at a time": {"thresholds": {"own_entries": inf, "own_share": inf}},
    "the consensus of passes": {"effort": {"passes": 1}},
    "the finer start": {"effort": {"all_starts": False}},
    "clusters denser than chance": {"thresholds": {"least_density": 0}},
    "the description's cap": {"thresholds": {"edge_quantile": 1}},
    "following heavy edges": {"thresholds": {"heavy_gain": inf}},
}
_WITH_K = {
    "nothing": {},
    "the coarse level": {"effort": {"coarse_nodes": inf}},
    "shapes at a gap": {"thresholds": {"steep_fall": inf}},
    "the cheap spectral start": {"effort": {"columns": 0}},
    "the spectrum's look at a giant cluster": {"thresholds": {"giant": 1}},
    "following heavy edges": {"thresholds": {"heavy_gain": inf}},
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
    header = "labelled", "ARI of seeds", "points", "challenge", "hidden edges", "small graphs"
    yield "without", *header, "breaks"
    for name, change in _WITH_NO_K.items():
        varied = replace(options, **change)
        labelled = _mean(each_published(LABELLED), False, varied)
        others = (_mean(x, False, varied)[0] for x in (_points(), each_published(CHALLENGE)))
        hidden = [real.hidden_modularity(x, varied.labels, varied.seeds) for x in real.VARIED]
        small = [real.mean_modularity(x, varied.labels, varied.seeds) for x in real.small_graphs()]
        broken = _broken(faults.WITH_NO_K, varied)
        yield name, *labelled, *others, np.mean(hidden), np.mean(small), broken


def ablation_k(options: Options) -> Section:
    """With k given: means over real graphs when one rule is turned off"""
    yield "without", "labelled", "points", "breaks"
    for name, change in _WITH_K.items():
        varied = replace(options, **change)
        means = (_mean(draws, True, varied)[0] for draws in (each_published(LABELLED), _points()))
        yield name, *means, _broken(faults.WITH_K, varied)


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
        efforts = [replace(options, effort=asdict(each)) for each in (LEAST, MOST)]
        means = [_mean(draws, given, each)[0] for given in (False, True) for each in efforts]
        yield name, *means
        widest = max(widest, abs(means[0] - means[1]), abs(means[2] - means[3]))
    yield Target.at_most("the most that effort changes a family's mean", widest, 0.03)


SECTIONS = (effort, ablation, ablation_k)
