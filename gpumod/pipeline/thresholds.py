"""The thresholds that choose between answers, each with its reason.

docs/method.md says where each applies. Judge a change to one by the whole quality benchmark, never
by one graph. They are read as `thresholds.NAME`, so that its ablation can turn each rule off.
"""

# Weights

# For Q and the spectrum, weights are capped at this multiple of their own capped mean. The heaviest
# tenth is always told from the rest, since structure can lie in it alone.
WEIGHT_CAP = 4.0
LOWEST_CAP_QUANTILE = 0.9

# For the description, the weight at this quantile is one edge, and no edge counts as more. With a
# heavier unit, a graph with heavy-tailed weights looks nearly empty.
EDGE_QUANTILE = 0.75

# Heavy edges side with the clusters if Q is this many times higher with their weights than with the
# description's. Random weights add a few percent.
HEAVY_GAIN = 1.1

# The ladder

# A component is clustered on its own if it has this many entries, or is not a small share of them
# all. The others are clustered together, since a run for each would cost more than it could find.
OWN_ENTRIES = 5_000

# The links between clusters are noise if grouping the clusters saves under this many nats a link.
# It is not zero, since on a large graph the slightest misfit of the model saves a few nats.
NOISE_NATS = 0.0125

# If one cluster holds over this share of the nodes, moves may have only peeled a few groups off
# it and missed the rest, so the spectrum gets a look. Two even halves stay well under it.
GIANT = 0.6

# A cut whose Q is this share of what it would be with no edge cut is useful even if chance could
# give it, as in a tree.
THIN_MODULARITY = 0.7

# Merging arcs of a ring or tiles of a mesh lowers the resolution two or three times from one merge
# to the next. A steeper fall marks a real boundary.
STEEP_FALL = 4.0

# A level with under this share of the best Q only peels off whiskers and strays.
LEAST_SHARE_OF_Q = 0.1

# A gap is the fall from one eigenvalue to the next, as a share of the first. Those within a band
# of like eigenvalues stay under the first figure; past the second, nothing is near enough to doubt.
NO_GAP = 0.1
CLEAR_GAP = 0.3

# A cluster under this share of the mean size is small, and one under its square is tiny.
SMALL = 0.2

# Two values of a criterion are near equals if they are within this share of each other. A warm
# start may fall this far short of the cold answer.
NEAR = 0.02

# With k given, the shortest way to spend a spare cluster is on one node, which tells a user
# nothing. If over this share of the clusters end so, the description has no use for so many.
SINGLE_NODES = 0.5

# A warm start

# A node leaves its earlier cluster only to gain this many edges, so that ties do not flap.
MIN_GAIN = 0.5

# Earlier labels whose Q is this far from zero show which kind of structure they are.
CLEAR_KIND = 0.05
