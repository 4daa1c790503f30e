"""Arrays from NumPy's and SciPy's files. Nothing is ever unpickled."""

import io
import math
import zipfile
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from gpumod.errors import InputError
from gpumod.io.arguments import listed
from gpumod.io.indices import check_indices
from gpumod.io.source import HEAD_BYTES, Source, parsing
from gpumod.runtime.limits import check_declared_size


def read_array(source: Source) -> Any:
    """The array in .npy; or from .npz a SciPy sparse matrix, the array X, or the only 2-D array."""
    file, signed = source.seekable(), source.head.startswith((b"PK", b"\x93NUMPY"))
    with parsing(source, "NumPy's or SciPy's", lambda _: signed):
        if zipped := source.head.startswith(b"PK"):
            archive = zipfile.ZipFile(file)
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            ranks = {x.filename[:-4]: _rank(archive.open(x), x.file_size) for x in members}
        else:
            ranks = {"X": _rank(io.BytesIO(source.head), file.seek(0, io.SEEK_END))}
        file.seek(0)
        if {"format", "shape", "data"} <= ranks.keys():
            check_indices(matrix := sparse.load_npz(file), source.name)
            check_declared_size(source.name, max(matrix.shape), matrix.data.size, "rows or columns")
            return matrix
        if len(found := ["X"] if "X" in ranks else [x for x in ranks if ranks[x] == 2]) == 1:
            array = np.load(file)[found[0]] if zipped else np.load(file)
            return array.astype(array.dtype.newbyteorder("="), copy=False)
    wanted = "a SciPy sparse matrix, an array called X, or just one 2-D array"
    raise InputError(f"{source.name} must hold {wanted}; it has {listed([*ranks])}")


def _rank(stream: IO[bytes], size: int) -> int:
    """An array's number of axes, once its size bears them out: NumPy would allocate them first."""
    first = npy.read_magic(header := io.BytesIO(stream.read(HEAD_BYTES))) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(header)
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > size:
        raise EOFError(f"it has only {size:,} bytes for an array of shape {shape}")
    return len(shape)
