"""The targets that are known to be missed, each with the figure on record.

A benchmark fails on any other miss, and on one of these that has grown. The docs give the reasons.
"""

# By the target's subject. These figures are the same on every run, and are compared to four places.
QUALITY_MISSES: dict[str, float] = {
    "mean AMI with no k": 0.4398,
    "the lower AMI of clinc and dna with k given": 0.4147,
    "clinc, k given: AMI": 0.4210,
    "dna, k given: AMI": 0.4203,
    "the least Potts value over igraph's": 0.9822,
}

# By the target's first workload and its claim, on two cores.
_LEAGUE, _MEDIUM = "league/amazon-electronics", "medium/circuit-ibm01"
SPEED_MISSES: dict[tuple[str, str], float] = {
    (_LEAGUE, "times faster than PLM, geometric mean"): 1.12,
    (_LEAGUE, "times faster than Leiden, at worst"): 0.18,
    (_LEAGUE, "times faster than PLM, geometric mean, as gpumod-k-16"): 0.70,
    (_LEAGUE, "times faster than on one core, geometric mean"): 1.47,
    ("league/road-fla", "seconds outside a GPU's steps"): 0.050,
    (_MEDIUM, "times faster than Leiden, geometric mean"): 0.49,
    (_MEDIUM, "times faster than Leiden, geometric mean, as gpumod-k-16"): 0.34,
    ("planted-1m", "times faster than PLM, at its quality"): 2.65,
    ("no-k/planted-1m", "times faster than PLM, at its quality"): 1.45,
    ("mixing/0.3/0", "times faster than PLM, median, as gpumod-k-16"): 3.34,
    ("mixing/0.3/0", "times faster than PLM, median, as gpumod"): 1.62,
    ("normalized/road-fla", "times faster than the best other solver, at worst"): 1.46,
    ("diagnose/amazon-electronics", "times faster than Leiden, geometric mean"): 0.999,
    ("diagnose/amazon-electronics", "times faster than Leiden, at worst"): 0.22,
    ("features/1m", "time over a tenth's"): 22.1,
    ("table/command/10m/parquet", "bytes an edge at the peak"): 108,
    ("table/command/10m/text", "bytes an edge at the peak"): 108,
    ("table/command/10m/weighted", "bytes an edge at the peak"): 187,
}

# A time or a peak of memory varies by up to this factor from run to run.
SPEED_NOISE = 1.25
