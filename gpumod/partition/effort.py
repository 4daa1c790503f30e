"""How hard a run tries. A graph's size may change this, and never the rule that picks an answer."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Effort:
    passes: int  # the multilevel passes on Q whose consensus is taken
    all_starts: bool  # whether V-cycles refine every start, or only the likeliest
    cycles: int  # the most V-cycles on one start
    cycle_gain: float  # a V-cycle that adds under this share of the objective is the last
    columns: int  # a solve for up to this many eigenvectors is made whenever it might help

    @classmethod
    def for_entries(cls, entries: int) -> "Effort":
        usual = MOST if entries <= _SMALL_ENTRIES else LEAST
        return replace(usual, columns=_SOLVE_WORK // entries)


LEAST = Effort(passes=1, all_starts=False, cycles=6, cycle_gain=0.01, columns=0)
MOST = Effort(passes=4, all_starts=True, cycles=8, cycle_gain=0.001, columns=1024)

# Up to this size, even the most effort takes only a fraction of a second. Above it, one pass
# already has about the Q of Leiden's two.
_SMALL_ENTRIES = 200_000

# The matrix's entries times the block's columns, in a solve that takes about as long.
_SOLVE_WORK = 1 << 22
