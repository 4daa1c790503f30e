"""Awkward matrices, and a way to run a step on each backend."""

from dataclasses import fields, is_dataclass, replace
from functools import cache

import numpy as np

from gpumod.backend import CPU, Csr, Level
from tests.emulation.machine import machine

# The emulator runs threads and blocks upwards, downwards and shuffled. A GPU just runs thrice.
SCHEDULES = (0, 1, 7)


@cache
def _edges(name):
    random = np.random.default_rng(3)
    if name == "one edge":
        return np.array([[0], [1]]), 2
    if name == "ragged":  # isolated nodes at both ends, and many components
        return random.integers(3, 330, (2, 260)), 333
    if name == "dense":  # every row is heavy
        return np.array(np.triu_indices(270, 1))[:, random.random(270 * 269 // 2) < 0.98], 270
    # Degrees on both sides of each length at which a kernel changes its way.
    degrees = [31, 32, 33, 48, 49, 64, 65, 127, 128, 129, 256, 257, 384, 385, 1024, 1025, 1290]
    hubs = np.repeat(np.arange(len(degrees)), degrees)
    leaves = np.concatenate([20 + random.permutation(1300)[:degree] for degree in degrees])
    ends = np.hstack([[hubs, leaves], random.integers(20, 1320, (2, 900))])
    return random.permutation(1323)[ends], 1323


def matrix(name, weights=None, offsets=np.int32):
    """A CPU matrix: "one edge", "ragged", "dense" or "hubs", with "real" or "whole" weights."""
    ends, size = _edges(name)
    source, target = ends[:, ends[0] != ends[1]].astype(np.int32)
    weight = np.random.default_rng(4).lognormal(size=len(source)) if weights else None
    if weights == "whole":
        weight = np.ceil(weight * 2.0**30)
    built = CPU.symmetric_csr(source, target, weight, size)
    return replace(built, offsets=built.offsets.astype(offsets))


# Each shape, each kind of weight and each type of offset, without the full cross.
MATRICES = [
    ("one edge", None, np.int32),
    ("ragged", "real", np.int64),
    ("dense", None, np.int64),
    ("hubs", "real", np.int32),
]


def level_of(links):
    """A level whose nodes are groups of several sizes. The weights must be whole."""
    random = np.random.default_rng(5)
    inner = 2 * random.integers(3, size=links.size) * np.ceil(links.values().mean())
    totals = np.c_[inner, inner + links.degrees, random.integers(1, 4, links.size)]
    return Level(links, totals, float(totals[:, 1].sum()))


def partition(links, k):
    return np.random.default_rng(6).integers(k, size=links.size, dtype=np.int32)


def dense(csr):
    table = np.zeros((csr.size, csr.size))
    for row in range(csr.size):
        entries = slice(*csr.offsets[row : row + 2])
        table[row, csr.indices[entries]] = csr.values()[entries]
    return table


def to(backend, value):
    """A step's argument or result, with every array in it on this backend."""
    if isinstance(value, Csr):
        return value.to(backend)
    if isinstance(value, tuple):
        return tuple(to(backend, item) for item in value)
    if is_dataclass(value):
        return replace(
            value, **{f.name: to(backend, getattr(value, f.name)) for f in fields(value)}
        )
    return backend.asarray(value) if isinstance(getattr(value, "ndim", None), int) else value


def arrays(value):
    """The NumPy arrays in a step's argument or result."""
    if is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in fields(value))
    if isinstance(value, tuple):
        return [array for item in value for array in arrays(item)]
    return [value] if isinstance(value, np.ndarray) else []


def assert_identical(got, expected):
    for one, other in zip(arrays(got), arrays(expected), strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def run(cuda, step, *arguments):
    """A step's result on the host, having shown that it repeats and leaves its arguments alone.

    `step` is a name, or a function of a backend and the arguments.
    """
    sent, results = to(cuda, arguments), []
    machine.checked = True
    for machine.schedule in SCHEDULES:
        result = getattr(cuda, step)(*sent) if isinstance(step, str) else step(cuda, *sent)
        results.append(to(CPU, result))
        assert_identical(results[-1], results[0])
    assert_identical(to(CPU, sent), arguments)
    return results[0]


def assert_matches_twin(cuda, step, *arguments, tolerance=0.0):
    """The tolerance is relative to the largest number in each of the twin's arrays."""
    got = run(cuda, step, *arguments)
    expected = getattr(CPU, step)(*arguments) if isinstance(step, str) else step(CPU, *arguments)
    for one, other in zip(arrays(got), arrays(expected), strict=True):
        slack = tolerance * abs(other).max(initial=0) if other.dtype.kind == "f" else 0
        np.testing.assert_allclose(one, other, 0, slack, equal_nan=False, strict=True)
    return got
