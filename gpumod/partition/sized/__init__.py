"""Clusters within size bounds, and parts of equal size."""
