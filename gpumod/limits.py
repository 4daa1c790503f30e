"""The largest inputs that gpumod takes."""

# Column indices are 32-bit. Row offsets widen to 64 bits, so edges have no such limit.
MAX_NODES = 2**31 - 1

# The embedding has k − 1 columns, so time and memory grow with k² and k.
MAX_CLUSTERS = 1024

# A file's header may declare this many nodes beyond those that its entries could touch. A node
# costs memory whether or not it has an edge, so a tiny file must not be able to claim billions.
MAX_UNTOUCHED_NODES = 10_000_000

# The most characters in a line of an edge list, a labels file, Matrix Market or Pajek.
MAX_LINE_LENGTH = 2**20

# A line of METIS holds all of a hub's neighbours, and a line of a data matrix all its features.
MAX_WIDE_LINE_LENGTH = 2**26
