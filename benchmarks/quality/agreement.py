"""Agreement with published or planted labels, with k given and without."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import product

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score

from benchmarks import families, spoilers
from benchmarks.quality import peers
from benchmarks.quality.tables import Options, Row, Section, Target, published_labels, read
from benchmarks.workloads import MIXINGS, SEEDS
from gpumod.datasets import planted_partition

CLASSIC = (
    "karate", "dolphins", "polbooks", "football", "polblogs", "email-eu-core",
    "cora", "citeseer", "pubmed", "blogcatalog", "github-musae",
)  # fmt: skip
LABELLED = (
    *CLASSIC, "internet-as", "eurosis", "school", "cora-ai", "cora-db", "cora-os", "cora-prog",
    "cora-hci", "news-2", "news-3", "news-5", "news-2-weighted", "cit-dblpv7", "collab-acm-papers",
    "collab-dblp-4area", "connectome-fly", "fb100-cornell", "fb100-reed", "flow-usairports",
    "ppi-yeast", "time-hospital", "two-dblp-4area", "two-yelp", "web-wiki",
)  # fmt: skip
CHALLENGE = ("gc22-ll-1k", "gc22-lh-1k", "gc22-hl-1k", "gc22-hh-1k")

# Nodes, the least and most in a community, and μ.
LFR = (
    (5_000, 80, 300, 0.2), (5_000, 20, 100, 0.5), (10_000, 100, 500, 0.5), (10_000, 20, 100, 0.6),
    (20_000, 50, 200, 0.6), (20_000, 20, 100, 0.7), (50_000, 20, 100, 0.4),
)  # fmt: skip

Draw = Callable[[int], families.Labelled]
Measure = Callable[[np.ndarray, np.ndarray], float]

_HEADER = ("graph", "k", "k given", "no k", "k found", "scikit-learn", "Leiden", "Infomap")
_GIVEN, _FREE, _LEIDEN = 1, 2, 5


def _scores(truth: np.ndarray, measure: Measure, *found: np.ndarray | None) -> list[float]:
    """On the nodes that have a true label. A spoiler's nodes come after those."""
    known = np.flatnonzero(truth.astype(str) != "")
    return [np.nan if x is None else measure(truth[known], x[known]) for x in found]


def _draws(draw: Draw, measure: Measure, options: Options, seeds: int) -> np.ndarray:
    """A row a seed, in the header's order."""
    rows = []
    for seed in range(seeds):
        graph, truth = draw(seed)
        k = len(set(truth.astype(str)) - {""})
        given, free = (options.cluster(graph, asked, seed=seed) for asked in (k, None))
        others = [None] * 3
        if options.peers:
            others = [
                peers.scikit_learn(graph, k, seed),
                peers.leiden(graph, seed),
                peers.infomap(graph, seed),
            ]
        scores = _scores(truth, measure, given.labels, free.labels, *others)
        rows.append([k, *scores[:2], free.k, *scores[2:]])
    return np.array(rows)


class _Table:
    """Its rows are made as they are printed, and its means are then at hand by name."""

    def __init__(
        self,
        draws: Mapping[str, Draw],
        options: Options,
        measure: Measure = adjusted_mutual_info_score,
    ) -> None:
        self._draws, self._options, self._measure = draws, options, measure
        self.means: dict[str, np.ndarray] = {}

    def rows(self, times: int = 1, worst: bool = False) -> Iterator[Row]:
        yield (*_HEADER, *("worst, k given", "worst, no k") * worst)
        for name, draw in self._draws.items():
            rows = _draws(draw, self._measure, self._options, times * self._options.seeds)
            mean = self.means[name] = rows.mean(axis=0)
            lowest = rows[:, [_GIVEN, _FREE]].min(axis=0).tolist() * worst
            yield name, round(mean[0]), *mean[1:3], round(mean[3]), *mean[4:], *lowest

    def mean(self, names: tuple[str, ...] = ()) -> np.ndarray:
        return np.mean([self.means[name] for name in names or self.means], axis=0)

    def mean_row(self, title: str = "mean", names: tuple[str, ...] = ()) -> Row:
        mean = self.mean(names)
        return title, "", *mean[1:3], "", *mean[4:]

    def least(self, column: int, *words: str) -> float:
        """The lowest mean among the graphs whose name has one of these words, or among all."""
        names = [name for name in self.means if not words or any(word in name for word in words)]
        return min(self.means[name][column] for name in names)


@cache
def _published(name: str) -> families.Labelled:
    graph = read(name)
    return graph, published_labels(name, graph)


def each_published(names: tuple[str, ...]) -> dict[str, Draw]:
    return {name: lambda seed, name=name: _published(name) for name in names}


def labelled(options: Options) -> Section:
    """AMI against published labels"""
    table = _Table(each_published(LABELLED), options)
    yield from table.rows()
    yield table.mean_row()
    yield Target.at_least("mean AMI with k given", table.mean()[_GIVEN], 0.465)
    yield Target.at_least("mean AMI with no k", table.mean()[_FREE], 0.44)


def challenge(options: Options) -> Section:
    """NMI on the Graph Challenge's small blocks"""
    table = _Table(each_published(CHALLENGE), options, normalized_mutual_info_score)
    yield from table.rows()
    yield table.mean_row()
    yield Target.at_least("mean NMI with no k", table.mean()[_FREE], 0.95)
    yield Target.at_least("its lead over Leiden", table.mean()[_FREE] - table.mean()[_LEIDEN], 0)


def lfr(options: Options) -> Section:
    """AMI on LFR graphs"""
    usual, heavy = (
        {
            f"{n:,} nodes, {least} to {most} a community, μ = {mixing}, degrees to {degree}":
            partial(families.lfr, n, (least, most), mixing, degree)
            for n, least, most, mixing in cases
        }
        for cases, degree in ((LFR, 50), ([(5_000, 20, 100, 0.7), (10_000, 100, 500, 0.6)], 100))
    )  # fmt: skip
    table = _Table(usual | heavy, options)
    yield from table.rows()
    yield table.mean_row("mean, degrees to 50", tuple(usual))
    yield Target(
        "with degrees to 50, mean AMI ≥ 0.99 with no k", table.mean(tuple(usual))[_FREE] >= 0.99
    )


def kinds(options: Options) -> Section:
    """AMI on generated graphs with unequal or geometric clusters"""
    table = _Table(families.HARD_KINDS, options)
    yield from table.rows(times=4, worst=True)  # a miss is all or nothing, so more draws are needed
    least = table.least(_GIVEN, "block", "neighbours", "similarity")
    yield Target.at_least("with k given, the mean on each but the discs", least, 0.9)
    least = table.least(_FREE, "block", "blobs", "rings")
    yield Target.at_least("with no k, the mean on the blocks, blobs and rings", least, 0.9)
    scores = []
    for seed in range(4 * options.seeds):
        graph, truth = families.discs(seed)
        found = options.cluster(graph, 4, method="normalized", refine=True, seed=seed)
        scores.append(adjusted_mutual_info_score(truth, found.labels))
    yield Target.at_least("by normalized with refine, the mean on the discs", np.mean(scores), 0.9)


def faint(options: Options) -> Section:
    """NMI on 200,000 planted nodes of degree 12, at mixing 0.55"""
    draws = {f"{k} blocks": partial(planted_partition, 200_000, k, 12, 0.55) for k in (32, 64)}
    table = _Table(draws, options, normalized_mutual_info_score)
    yield from table.rows()
    yield Target(
        "NMI ≥ 0.73 with k and without", min(table.least(_GIVEN), table.least(_FREE)) >= 0.73
    )


def blocks(options: Options) -> Section:
    """Planted graphs of 200,000 nodes and degree 20, at six mixings from 0.3 to 0.55"""
    yield "blocks", "largest over smallest", "right k", "of", "the least NMI over that with k given"
    are_right = True
    worst = np.inf
    for k, spread in ((16, 1), (5, 1), (50, 1), (16, 10), (50, 10)):
        shares = np.geomspace(1, spread, k)
        sizes = (200_000 * shares / shares.sum()).astype(int).tolist()
        right = []
        leads = []
        for mixing, seed in product(MIXINGS, SEEDS):
            graph, truth = planted_partition(sum(sizes), k, 20, mixing, seed, sizes=sizes)
            free = options.cluster(graph, seed=seed)
            given = options.cluster(graph, k, seed=seed)
            scores = _scores(truth, normalized_mutual_info_score, free.labels, given.labels)
            right.append(free.k - free.small_components == k)
            leads.append(scores[0] - scores[1])
        yield k, spread, sum(right), len(right), min(leads)
        are_right &= all(right)
        worst = min(worst, *leads)
    yield Target("every run finds the number of blocks", are_right)
    yield Target.at_least("the NMI with no k over that with k", worst, -0.003)


def awkward(options: Options) -> Section:
    """AMI on planted blocks among strays, hubs and heavy weights"""
    table = _Table(spoilers.AWKWARD, options)
    yield from table.rows()
    yield Target(
        "AMI ≥ 0.9 on each, with k and without", min(table.least(_GIVEN), table.least(_FREE)) >= 0.9
    )


def robustness(options: Options) -> Section:
    """The fall in mean AMI on the original nodes when 1% is added, with k given / with no k"""
    yield "graph", *spoilers.SMALL_CHANGES
    generated = {name: x for name, x in families.HARD_KINDS.items() if "discs" not in name} | {
        "four blocks": spoilers.four_blocks,
        "overlapping blocks": families.overlapping_blocks,
        "LFR": partial(families.lfr, 5_000, (20, 100), 0.5, 50),
    }
    ours, worst = Options(options.device, options.seeds, peers=False), 0.0

    def mean(draw: Draw) -> np.ndarray:
        return _draws(draw, adjusted_mutual_info_score, ours, 2 * options.seeds).mean(axis=0)[1:3]

    for name, draw in generated.items():
        before = mean(draw := cache(draw))
        falls = [
            before - mean(partial(spoilers.spoilt, draw, how))
            for how in spoilers.SMALL_CHANGES.values()
        ]
        yield name, *(f"{given:z.3f} / {free:z.3f}" for given, free in falls)
        worst = max(worst, np.max(falls))
    yield Target.at_most("the largest fall", worst, 0.05)


SECTIONS = (labelled, lfr, faint, blocks, challenge, kinds, awkward, robustness)
