"""A backend's steps against the reference, on inputs small enough to take a few seconds.

Each module's `checks` yields a name and a callable, which raises AssertionError on a mismatch.
"""

from collections.abc import Iterator

from gpumod.backend.checks import blocks, lloyd, nearest, parts, sparse
from gpumod.backend.contract.sparse import Backend

MODULES = (sparse, parts, blocks, lloyd, nearest)


def run_checks(backend: Backend) -> Iterator[tuple[str, str | None]]:
    """Each check's name as it ends, with what went wrong or None. A failure stops no other."""
    for module in MODULES:
        for name, check in module.checks(backend):
            try:
                with backend.active():
                    check()
            except Exception as error:  # CuPy's compiler and library errors share no narrower base
                kind = "mismatch" if isinstance(error, AssertionError) else type(error).__name__
                yield name, f"{kind}: {' '.join(str(error).split())[:300]}"
            else:
                yield name, None
