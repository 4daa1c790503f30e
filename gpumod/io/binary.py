"""Arrays and tables from NumPy, SciPy and Parquet files. Nothing is ever unpickled."""

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from pyarrow import parquet
from scipy import sparse

from gpumod.errors import InputError
from gpumod.graph import Graph
from gpumod.io.matrices import Locate, check_declared_size, from_dense, from_sparse
from gpumod.io.options import EdgeOptions, listed
from gpumod.io.source import Source, damaged
from gpumod.io.tables import from_arrow

# An array is read in pieces of this size, so that memory follows the data and not the header.
PIECE_BYTES = 2**24


@contextmanager
def _parsing(source: Source, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except kinds as error:
        raise damaged(source.name, error) from None


def read_parquet(source: Source) -> tuple[pa.Table, Locate]:
    """The table, and a way to name its rows."""
    with _parsing(source, pa.ArrowException, ValueError):
        table = parquet.ParquetFile(source.seekable()).read(use_threads=False)
        table.validate(full=True)
        table = table.rename_columns(table.column_names)  # which decodes them
    return table, lambda row: f"row {row + 1} of {source.name}"


def read_array(source: Source) -> Any:
    """The array in .npy; or from .npz a SciPy sparse matrix, the array X, or the only 2-D array."""
    kinds = (ValueError, TypeError, LookupError, RuntimeError, SyntaxError, TokenError)
    with _parsing(source, *kinds, OverflowError):
        if not source.head.startswith(b"PK"):
            return _read_npy(source.stream, source.name)
        with zipfile.ZipFile(source.seekable()) as archive:

            def member(key: str) -> np.ndarray:
                return _read_npy(archive.open(f"{key}.npy"), source.name)

            keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
            if {"format", "shape", "data"}.issubset(keys):
                return _sparse_matrix({key: member(key) for key in keys})
            found = [key for key in keys if len(_header(archive.open(f"{key}.npy"))[0]) == 2]
            if "X" in keys or len(found) == 1:
                return member("X" if "X" in keys else found[0])
    raise InputError(
        f"{source.name} must hold a SciPy sparse matrix, an array called X, or just one 2-D "
        f"array; it has {listed(keys)}"
    )


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first = npy.read_magic(stream) == (1, 0)
    length = stream.read(2 if first else 4)
    header = io.BytesIO(length + stream.read(min(int.from_bytes(length, "little"), PIECE_BYTES)))
    return (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(header)


def _read_npy(stream: IO[bytes], name: str) -> np.ndarray:
    shape, fortran, dtype = _header(stream)
    if dtype.hasobject:
        raise InputError(f"{name} holds pickled objects, which are not safe to load: save numbers")
    size, data = math.prod(shape) * dtype.itemsize, bytearray()
    while len(data) < size and (piece := stream.read(min(size - len(data), PIECE_BYTES))):
        data += piece
    if len(data) != size:
        raise EOFError(f"it has {len(data):,} of an array's {size:,} bytes")
    array = np.frombuffer(data, dtype).reshape(shape, order="F" if fortran else "C")
    return array.astype(dtype.newbyteorder("="), copy=False)


def _sparse_matrix(parts: dict[str, np.ndarray]) -> Any:
    """What `scipy.sparse.save_npz` wrote, with its indices checked: SciPy's loops trust them."""
    kind, shape = parts["format"].astype(str).item(), tuple(parts["shape"].tolist())
    if kind == "coo":
        places = parts["coords"] if "coords" in parts else (parts["row"], parts["col"])
        return sparse.coo_array((parts["data"], tuple(places)), shape)
    if kind == "dia":
        return sparse.dia_array((parts["data"], parts["offsets"]), shape)
    build = {"csr": sparse.csr_array, "csc": sparse.csc_array, "bsr": sparse.bsr_array}[kind]
    matrix = build((parts["data"], parts["indices"], parts["indptr"]), shape)
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():  # SciPy skips this when the last offset is 0
        raise ValueError("its offsets do not rise")
    return matrix


def read_parquet_graph(source: Source, options: EdgeOptions) -> Graph:
    table, locate = read_parquet(source)
    return from_arrow(table, options, locate)


def read_matrix_graph(source: Source, options: EdgeOptions) -> Graph:
    matrix = read_array(source)
    if not sparse.issparse(matrix):
        return from_dense(matrix, options)
    check_declared_size(source.name, max(matrix.shape), matrix.data.size)
    return from_sparse(matrix, options)
