"""Benchmarks of speed and of quality. docs/performance.md says how to run them."""
