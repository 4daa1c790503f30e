"""What a run decides by: its thresholds, its effort and its seed.

docs/method.md says where each applies. Judge a change to one by the whole quality benchmark, never
by one graph. The benchmark's ablation turns a rule off by passing another context.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Thresholds:
    # For Q and the spectrum, weights are capped at this multiple of their own capped mean. The
    # heaviest tenth is always told from the rest, since structure can lie in it alone.
    weight_cap: float = 4.0
    lowest_cap_quantile: float = 0.9
    # For the description, the weight at this quantile is one edge, and no edge counts as more. With
    # a heavier unit, a graph with heavy-tailed weights looks nearly empty.
    edge_quantile: float = 0.75
    # Heavy edges side with the clusters if Q is this many times higher with their weights than with
    # the description's. Random weights add a few percent.
    heavy_gain: float = 1.1

    # A component is clustered on its own if it has this many entries, or this share of them all.
    # The others are clustered together, since a run for each would cost more than it could find.
    own_entries: float = 5_000
    own_share: float = 0.2

    # The links between clusters are noise if grouping the clusters saves under this many nats a
    # link. It is not zero, since on a large graph the slightest misfit of the model saves a few.
    noise_nats: float = 0.0125
    # If one cluster holds over this share of the nodes, moves may have only peeled a few groups off
    # it and missed the rest. Two even halves stay well under it.
    giant: float = 0.6
    # Every community has over this many times the inner weight that chance would give it.
    least_density: float = 1.0

    # An answer hides clusters if cutting it as modularity does would add this much to Q, and if
    # independent passes agree on those cuts to this adjusted Rand index. Cuts through noise differ.
    hidden_modularity: float = 0.05
    agreement: float = 0.5
    # The same for shapes, whose arcs and tiles recur by symmetry. A giant shape gets less benefit
    # of the doubt, since one far group is enough to open a gap between itself and all the rest.
    hidden_in_shapes: float = 0.01
    agreement_in_shapes: float = 0.95
    agreement_in_a_giant: float = 0.8
    # Among points of more dimensions than this, a giant shape gets none.
    shape_dimensions: float = 3

    # Merging arcs of a ring or tiles of a mesh lowers the resolution two or three times from one
    # merge to the next. A steeper fall marks a real boundary.
    steep_fall: float = 4.0
    # A level with under this share of the best Q only peels off whiskers and strays.
    least_share_of_q: float = 0.1
    # A gap is the fall from one eigenvalue to the next, as a share of the first. Those within a
    # band stay under the first figure. Past the second, no eigenvalue is near enough to doubt.
    no_gap: float = 0.1
    clear_gap: float = 0.3

    # If a node that is merged with a neighbour keeps over this share of its edges, a pass's levels
    # will not shrink, so the spectrum comes first. That takes a mean degree of about 10.
    kept_edges: float = 0.8

    # Among k clusters, one with this share of the mean size counts as one of the k. One with under
    # the second share is only a stray or a whisker.
    sizeable: float = 0.2
    tiny: float = 0.04

    # Two values of a criterion are near equals if they are within this share of each other. A warm
    # start may fall this far short of the cold answer.
    near: float = 0.02
    # Where the spectrum chose k, a warm start's may differ from it by this share.
    near_k: float = 0.2
    # A night that would change the ids of more than this share of the nodes asks more cold runs.
    quiet_night: float = 0.01
    # The lowest of them then sets the bar, but no more than this share below the first.
    most_luck: float = 0.08
    # Earlier labels count as one of those runs if V-cycles add under this share to their criterion,
    # or under `Effort.cycle_gain` if that is more and the criterion is the description length.
    settled: float = 0.01
    # Between these multiples of `noise_nats`, the seed may decide whether a graph is found nested.
    # The answer by the other criterion is then among those runs.
    nearly_nested: float = 0.04
    clearly_nested: float = 3.0
    # The same holds if the description length lost for hiding clusters, with under this agreement.
    clear_agreement: float = 0.75
    # A node leaves its earlier cluster only to gain this many edges, so that ties do not flap.
    min_gain: float = 0.5
    # In a dense graph even that is a tie, so it must also gain this share of the mean degree.
    min_gain_share: float = 0.01
    # Earlier labels whose Q is this far from zero show which kind of structure they are.
    clear_kind: float = 0.05


@dataclass(frozen=True)
class Effort:
    """How hard a run tries. A graph's size may change this, and never a rule."""

    passes: int  # the multilevel passes on Q whose consensus is taken
    all_starts: bool  # whether V-cycles refine every start, or only the likeliest
    cycles: int  # the most V-cycles on one start
    cycle_gain: float  # a V-cycle that adds under this share of the objective is the last
    columns: int  # a solve for up to this many eigenvectors is made whenever it might help
    coarse_nodes: float = 1000  # with k given, the fewest on the level where clusters are decided
    spectral_nodes: float = 50_000  # with fewer, a pass is quick even if its levels shrink slowly

    @property
    def start_columns(self) -> float:
        """The same for a solve that only gives one more start among several."""
        return self.columns / 4

    @classmethod
    def for_entries(cls, entries: int) -> "Effort":
        usual = MOST if entries <= _SMALL_ENTRIES else LEAST
        return replace(usual, columns=_SOLVE_WORK // entries)


LEAST = Effort(passes=1, all_starts=False, cycles=6, cycle_gain=0.04, columns=0, coarse_nodes=0)
MOST = Effort(passes=4, all_starts=True, cycles=8, cycle_gain=0.01, columns=1024)

# Up to this size, even the most effort takes only a fraction of a second. Above it, one pass
# already has about the Q of Leiden's two.
_SMALL_ENTRIES = 200_000

# The matrix's entries times the block's columns, in a solve that takes about as long.
_SOLVE_WORK = 1 << 22


@dataclass(frozen=True)
class Context:
    thresholds: Thresholds
    effort: Effort
    seed: int
