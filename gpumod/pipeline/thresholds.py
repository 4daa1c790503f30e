"""The thresholds that choose between answers, each with its reason.

docs/method.md says where each applies. Judge a change to one by the whole quality benchmark, never
by one graph.
"""

import math

# The default

# Weights are capped at this multiple of their own capped mean, or one heavy edge would pass for a
# community. The heaviest tenth is always told from the rest, since structure can lie in it alone.
WEIGHT_CAP = 4.0
LOWEST_CAP_QUANTILE = 0.9

# A gap is the fall from one eigenvalue to the next, as a share of the first. Those within a band
# of like eigenvalues stay under the first figure; past the second, nothing is near enough to doubt.
NO_GAP = 0.1
CLEAR_GAP = 0.3

# Merging arcs of a ring or tiles of a mesh lowers the resolution two or three times from one merge
# to the next. A steeper fall marks a real boundary.
STEEP_FALL = 4.0

# Among many small branches, some outlast a fall of 25 by chance. One that outlasts this is a shape.
LONG_LIFE = STEEP_FALL**3

# A level with less than this share of the best Q only peels off whiskers and strays. A geometric
# graph has neither, and its tiles reach a Q near 1, which shapes of unequal size cannot.
LEAST_SHARE_OF_Q = 1 / 3
SHAPES_SHARE_OF_Q = 1 / 10

# The links between clusters are noise if grouping the clusters saves under this many nats a link.
# It is not zero, since on a large graph the slightest misfit of the model saves a few nats.
NOISE_NATS = 0.025

# A cluster under this share of the mean size is a crumb: no gap or thin cut rests on it.
CRUMB = 0.04

# One under this share is small: of k clusters, it gets none that a sizeable one has a claim to.
SMALL = 0.2

# In a neighbour graph, a mesh or an image, under this share of the nodes have less than half the
# mean number of neighbours. There a cut this much thinner marks a shape, and not a whisker.
SPARSE_NODES = 0.05
THIN_CUT = 2 / 3

# If moves leave over this share of k clusters with a single node, the graph has no use for so many.
STARVED = 0.5

# A warm start

# A node leaves its earlier cluster only to gain this many edges, so that ties do not flap.
TOLL = 0.5

# Clusters are born, split or merged only to save this many nats, and groups that move must also
# add this much to Q. A second look at an unchanged graph seldom finds so much.
CLEAR_NATS = 10.0
CLEAR_MODULARITY = 0.004

# Clusters merge whatever Q says, if that saves each node more than the bit that tells them apart.
VAST_NATS = math.log(2)

# The verdict

# Two ends whose masses are within this factor of each other are balanced.
BALANCE = 2.0

# Where the noise's edge cuts through a band, a clear gap is sought up to this many times the count.
REACH = 3

# An eigenvalue that falls short of the noise's edge by less than this share may be a real one.
BORDERLINE = 0.05

# The count's own caps on weights, as multiples of their mean: a few heavy edges make outliers of
# their own. The looser is a last resort, for structure that lies in the weights alone.
COUNTING_CAPS = (2.0, 6.0)

# The rest of a graph is linked to a core of hubs at least this much more densely than to itself.
CORE_CONTRAST = 1.25

# Effort. These decide how much is tried, and so move an answer only between near equals.

# A solve is always made if the matrix's entries times the block's columns are no more than this.
CHEAP_WORK = 1 << 22

# The widest block that is tried before moves have had their turn, and the widest after that.
NARROW = 64
WIDE = 256

# V-cycles go on while one adds this share of the objective; on a large graph, this share of the
# description's saving. There none is made on it if the links between clusters save this much.
CYCLE_GAIN = 0.002
HASTY_CYCLE_GAIN = 0.01
NESTED_NATS = 10 * NOISE_NATS
MOST_CYCLES = 6

# On a large graph, a warm start first tries its V-cycle on clusters with this share of the volume.
# It tries none if halving the clusters cuts this share of their edges: they have no loose parts.
SAMPLE = 1 / 16
SOLID = 0.2
