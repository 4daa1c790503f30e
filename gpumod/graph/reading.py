"""The record of how input became a graph."""

from dataclasses import dataclass

# The note on a graph that `with_features` made.
COMBINED = "linked by features too, so the scores are of the combined graph"


@dataclass(frozen=True)
class Reading:
    """What the input rules did to the rows that a graph was built from."""

    rows: int = 0
    merged: int = 0  # rows that repeated an earlier pair, in either direction
    self_loops: int = 0
    zero_weights: int = 0
    symmetrised: bool = False  # a matrix was replaced by (A + Aᵀ)/2
    notes: tuple[str, ...] = ()  # how a reader understood its input, such as the columns it used
    directed: bool = False  # the input's edges had a direction, which was discarded

    def describe(self) -> list[str]:
        """One short phrase for each thing that happened."""
        counted = (
            (self.merged, "repeated row", "merged"),
            (self.self_loops, "self-loop", "dropped"),
            (self.zero_weights, "zero weight", "dropped"),
        )
        phrases = [f"{n:,} {what}{'s' * (n != 1)} {fate}" for n, what, fate in counted if n]
        if self.symmetrised:
            phrases.append("matrix symmetrised as (A + Aᵀ)/2")
        elif self.directed:
            phrases.append("direction discarded")
        return [*self.notes, *phrases]
