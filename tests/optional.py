"""Packages that a GPU machine may lack. A test loads them itself, so the rest of its file runs."""

from importlib import import_module
from importlib.util import find_spec

from tests.data import unavailable


def optional(name):
    """The package. Without it the test skips, or fails in CI."""
    if find_spec(name) is None:
        unavailable(f'needs {name}: pip install ".[test,bench]"')
    return import_module(name)


def polars_frame(columns):
    return optional("polars").DataFrame(columns)


def polars_lazy_frame(columns):
    return optional("polars").LazyFrame(columns)
