"""What every layer may use: threads, BLAS, memory, limits, progress and random numbers."""
