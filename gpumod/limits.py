"""The largest inputs that gpumod takes."""

# Column indices are 32-bit. Row offsets widen to 64 bits, so edges have no such limit.
MAX_NODES = 2**31 - 1

# The embedding has k − 1 columns, so time and memory grow with k² and k.
MAX_CLUSTERS = 1024
