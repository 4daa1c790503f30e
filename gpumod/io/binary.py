"""Arrays from NumPy's and SciPy's files. Nothing is ever unpickled."""

import io
import math
import zipfile
from typing import Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from gpumod.errors import InputError
from gpumod.io.arguments import listed
from gpumod.io.source import HEAD_BYTES, Source, parsing
from gpumod.runtime.limits import check_declared_size


def read_array(source: Source) -> Any:
    """The array in .npy; or from .npz a SciPy sparse matrix, the array X, or the only 2-D array."""
    file, signed = source.seekable(), source.head.startswith((b"PK", b"\x93NUMPY"))
    with parsing(source, "NumPy's or SciPy's", lambda _: signed):
        if zipped := source.head.startswith(b"PK"):
            archive = zipfile.ZipFile(file)
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            tops = [(archive.open(member).read(HEAD_BYTES), member.file_size) for member in members]
            heads = dict(zip((member.filename[:-4] for member in members), tops, strict=True))
        else:
            heads = {"X": (source.head, file.seek(0, io.SEEK_END))}
        ranks = {key: _rank(*head) for key, head in heads.items()}
        file.seek(0)
        if {"format", "shape", "data"} <= ranks.keys():
            matrix = sparse.load_npz(file)
            if hasattr(matrix, "indptr"):  # SciPy's loops trust the indices
                matrix.check_format(full_check=True)
                if (np.diff(matrix.indptr) < 0).any():  # it skips this when the last offset is 0
                    raise ValueError("its offsets do not rise")
            check_declared_size(source.name, max(matrix.shape), matrix.data.size, "rows or columns")
            return matrix
        if len(found := ["X"] if "X" in ranks else [x for x in ranks if ranks[x] == 2]) == 1:
            array = np.load(file)[found[0]] if zipped else np.load(file)
            return array.astype(array.dtype.newbyteorder("="), copy=False)
    wanted = "a SciPy sparse matrix, an array called X, or just one 2-D array"
    raise InputError(f"{source.name} must hold {wanted}; it has {listed([*ranks])}")


def _rank(head: bytes, size: int) -> int:
    """An array's number of axes, once its size bears them out: NumPy would allocate them first."""
    first = npy.read_magic(header := io.BytesIO(head)) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(header)
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > size:
        raise EOFError(f"it has only {size:,} bytes for an array of shape {shape}")
    return len(shape)
