"""The targets that are known to be missed, each with the figure on record.

A benchmark fails on any other miss, and on one of these that has grown. targets.md has the reasons.
"""

# By the target's subject. These figures are the same on every run, and are compared to four places.
QUALITY_MISSES: dict[str, float] = {
    "the mean AMI of points with k given": 0.6974,
    "the lower AMI of clinc and dna with k given": 0.4120,
    "dna, k given: AMI": 0.3873,
    "at k = 16, the worst seed's lead over its target": -0.0013,
    "the least AUC of stability at resolution 1": 0.8312,
    "mean AMI with no k": 0.4400,
    "the mean Q on hidden edges": 0.4462,
    "the least Potts value over igraph's": 0.9822,
}

# By the target's first workload and its claim, on two cores.
_LEAGUE, _MEDIUM = "league/amazon-electronics", "medium/circuit-ibm01"
SPEED_MISSES: dict[tuple[str, str], float] = {
    (_LEAGUE, "times faster than PLM, geometric mean"): 1.36,
    (_LEAGUE, "times faster than Leiden, at worst"): 0.20,
    ("league/blogcatalog", "times faster than Leiden, at worst over 140,000 edges"): 0.29,
    (_LEAGUE, "times faster than PLM, geometric mean, as gpumod-k-16"): 0.87,
    (_LEAGUE, "times faster than on one core, geometric mean"): 1.39,
    (_MEDIUM, "times faster than Leiden, geometric mean"): 0.63,
    ("large/r-mat", "times faster than PLM"): 0.30,
    ("large/r-mat", "time over a tenth's"): 23.4,
    ("command/r-mat", "bytes an edge at the peak"): 61,
    ("command/social", "time with a report over that without"): 2.5,
    ("no-k/planted-1m", "times faster than PLM, at its quality"): 1.40,
    ("mixing/0.3/0", "times faster than PLM, median, as gpumod-k-16"): 3.47,
    ("mixing/0.3/0", "times faster than PLM, median, as gpumod"): 1.86,
    ("normalized/road-fla", "times faster than the best other solver, at worst"): 1.46,
    ("diagnose/amazon-electronics", "times faster than Leiden, at worst"): 0.28,
    ("features/1m", "time over a tenth's"): 17.6,
    ("table/command/10m/parquet", "bytes an edge at the peak"): 88,
    ("table/command/10m/text", "bytes an edge at the peak"): 86,
    ("table/command/10m/weighted", "bytes an edge at the peak"): 147,
    ("league/road-fla", "seconds outside a GPU's steps"): 0.035,
    ("planted-1m", "times faster than PLM, at its quality"): 2.48,
    ("planted-1m", "time over a tenth's"): 17.9,
}

# A time or a peak of memory varies by up to this factor from run to run.
SPEED_NOISE = 1.25
