"""Checking a caller's sparse matrix. SciPy's loops, cuSPARSE and our kernels all trust its indices.

Their constructors do not look at them, so one that is out of range would corrupt memory.
"""

from typing import Any

from gpumod.backend import Array, backend_of
from gpumod.backend.selection import is_sparse
from gpumod.errors import InputError

_PADDING = "if it pads a list of neighbours, as in FAISS, leave such entries out of the matrix"


def check_indices(matrix: Any, name: str = "the sparse matrix") -> None:
    """Refuse a SciPy or CuPy matrix whose arrays do not fit its shape, and pass anything else.

    It only reads the indices and offsets, on their own device.
    """
    if is_sparse(matrix) and len(matrix.shape) == 2:
        with backend_of(matrix).active():
            if fault := _fault(matrix):
                remedy = _PADDING if " index -1," in fault else "build it again from its entries"
                raise InputError(f"{name} is corrupt, as {fault}: {remedy}")


def _fault(matrix: Any) -> str | None:
    (rows, columns), kind = matrix.shape, matrix.format
    if kind == "dok":  # which checks each key as it is set
        return None
    if kind == "lil":
        lengths = [*map(len, matrix.rows)]
        is_whole = len(lengths) == rows and lengths == [*map(len, matrix.data)]
        return _fault(matrix.tocsr()) if is_whole else "its lists of columns and values differ"
    values = matrix.data
    if values.ndim != {"dia": 2, "bsr": 3}.get(kind, 1):
        return f"its values have the shape {values.shape}"
    count = len(values)
    if kind == "dia":  # a diagonal that lies outside the matrix is merely empty
        return _misshapen(matrix.offsets, count, "offsets")
    if kind == "coo":
        fault = _outside(matrix.row, count, rows, "row")
        return fault or _outside(matrix.col, count, columns, "column")
    if kind == "bsr":
        height, width = values.shape[1:]
        if not (height and width) or rows % height or columns % width:
            return f"blocks of {height} × {width} do not tile it"
        rows, columns = rows // height, columns // width
    lines, size, axis = (columns, rows, "row") if kind == "csc" else (rows, columns, "column")
    return _disordered(matrix.indptr, lines, count) or _outside(matrix.indices, count, size, axis)


def _misshapen(array: Array, length: int, what: str) -> str | None:
    if array.shape == (length,) and array.dtype.kind == "i":
        return None
    return f"its {what} should be {length:,} integers, and are {array.dtype} of shape {array.shape}"


def _outside(indices: Array, count: int, size: int, axis: str) -> str | None:
    if (fault := _misshapen(indices, count, f"{axis} indices")) or not count:
        return fault
    if (index := int(indices.min())) < 0 or (index := int(indices.max())) >= size:
        return f"it has the {axis} index {index}, outside 0 to {size - 1}"
    return None


def _disordered(offsets: Array, lines: int, count: int) -> str | None:
    if fault := _misshapen(offsets, lines + 1, "offsets"):
        return fault
    # With no negative offset, no difference can overflow.
    falls = lines and (int(offsets.min()) < 0 or int((offsets[1:] - offsets[:-1]).min()) < 0)
    if falls or int(offsets[0]) or int(offsets[-1]) != count:
        return f"its offsets do not rise from 0 to its {count:,} entries"
    return None
