"""Benchmarks of speed and of quality. benchmarks/README.md says how to run them."""
