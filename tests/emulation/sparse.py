"""Enough of `cupyx.scipy.sparse` to hand a matrix in."""

from types import ModuleType

import numpy as np
from scipy import sparse

from tests.emulation.arrays import unwrap, upload, wrap
from tests.emulation.machine import machine

_PARTS = {"csr": ("indices", "indptr"), "csc": ("indices", "indptr"), "coo": ("row", "col")}


class _Matrix:
    """Holds its arrays on the GPU, and lends them to SciPy for the work."""

    format: str
    _canonical = None  # not known yet

    def __init__(self, source, shape=None, dtype=None):
        if isinstance(source, _Matrix):
            source = source.get()
        elif not sparse.issparse(source):
            source = unwrap(source)
            machine.syncs += isinstance(source, tuple) and len(source) == 3  # it reads the offsets
        host = getattr(sparse, f"{self.format}_array")(source, shape=shape, dtype=dtype)
        if host.dtype.char not in "?fdFD":
            raise ValueError("Only bool, float32, float64, complex64 and complex128 are supported")
        self.shape, self.ndim = host.shape, 2
        for part in ("data", *_PARTS[self.format]):
            setattr(self, part, upload(getattr(host, part)))

    @property
    def device(self):
        return self.data.device

    @property
    def dtype(self):
        return self.data.dtype

    @property
    def nnz(self):
        return self.data.size

    def get(self):
        machine.syncs += 1
        return self._lent()

    def _lent(self):
        """For work that a GPU would do without the host."""
        data, *parts = (getattr(self, x)._host.copy() for x in ("data", *_PARTS[self.format]))
        arrays = (data, tuple(parts)) if self.format == "coo" else (data, *parts)
        return getattr(sparse, f"{self.format}_array")(arrays, shape=self.shape)

    def _like(self, host):
        return _CLASSES[f"{host.format}_{type(self).__name__[4:]}"](host)

    def tocoo(self, copy=False):
        return self._like(self.get().tocoo())

    def tocsr(self, copy=False):
        return self._like(self.get().tocsr())

    def tocsc(self, copy=False):
        return self._like(self.get().tocsc())

    def copy(self):
        return self._like(self.get())

    def astype(self, dtype):
        return self._like(self.get().astype(dtype))

    @property
    def T(self):
        transpose = self._like(self._lent().T)
        transpose._canonical = self._canonical
        return transpose

    @property
    def has_canonical_format(self):
        if self._canonical is None:
            self._canonical = self.get().has_canonical_format
        return self._canonical

    @has_canonical_format.setter
    def has_canonical_format(self, claim):
        assert claim == self._lent().has_canonical_format, "CuPy would believe it"
        self._canonical = claim

    def sum_duplicates(self):
        if not self.has_canonical_format:
            host = self.get()
            host.sum_duplicates()
            self.__init__(host)
            self._canonical = True

    def toarray(self):
        return wrap(self.get().toarray())

    def __matmul__(self, block):
        self.sum_duplicates()  # in place, as CuPy does before a product
        result = self._lent() @ unwrap(block)
        return wrap(np.asfortranarray(result))  # as cuSPARSE leaves it


_CLASSES = {
    f"{layout}_{kind}": type(f"{layout}_{kind}", (_Matrix,), {"format": layout})
    for layout in _PARTS
    for kind in ("array", "matrix")
}


def _module():
    module = ModuleType("cupyx.scipy.sparse")
    vars(module).update(_CLASSES, issparse=lambda matrix: isinstance(matrix, _Matrix))
    for name, matrix_class in _CLASSES.items():
        matrix_class.__module__ = f"cupyx.scipy.sparse._{name[:3]}"
    return module


cupyx_sparse = _module()
