"""The targets that are known to be missed, each with the figure on record.

A benchmark fails on any other miss, and on one of these that has grown. The docs give the reasons.
"""

# By the target's subject. These figures are the same on every run, and are compared to four places.
QUALITY_MISSES: dict[str, float] = {}

# By the target's first workload and its claim, on two cores.
SPEED_MISSES: dict[tuple[str, str], float] = {}

# A time or a peak of memory varies by up to this factor from run to run.
SPEED_NOISE = 1.25
