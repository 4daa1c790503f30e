"""The largest inputs that gpumod takes, and the address space that it needs for any."""

import mmap
import sys

from gpumod.errors import InputError, InsufficientMemory

# Column indices are 32-bit. Row offsets widen to 64 bits, so edges have no such limit.
MAX_NODES = 2**31 - 1

# The embedding has k − 1 columns, so time and memory grow with k² and k.
MAX_CLUSTERS = 1024

# A file's header may declare this many nodes beyond those that its entries could touch. A node
# costs memory whether or not it has an edge, so a tiny file must not be able to claim billions.
MAX_UNTOUCHED_NODES = 10_000_000

# The most characters in a line of an edge list, a labels file, Matrix Market or Pajek.
MAX_LINE_LENGTH = 2**20

# The most fields in a row of an edge table. Judging each column takes time.
MAX_COLUMNS = 10_000

# A line of METIS holds all of a hub's neighbours, and a line of a data matrix all its features.
MAX_WIDE_LINE_LENGTH = 2**26

# Bytes of address space for Arrow's or Numba's libraries, some blocks of text, and a thread a core.
LIBRARY_ROOM, WORKING_ROOM, THREAD_ROOM = 2**28, 2**26, 2**31


def check_declared_size(where: str, count: int, entries: int, what: str = "nodes") -> None:
    """Refuse a size that a file declares and its entries cannot account for."""
    if count > MAX_NODES:
        raise InputError(f"{where} declares {count:,} {what}, over the limit of {MAX_NODES:,}")
    if count > 2 * entries + MAX_UNTOUCHED_NODES:
        raise InputError(
            f"{where} declares {count:,} {what} but its entries reach at most {2 * entries:,}, "
            f"and the limit is {MAX_UNTOUCHED_NODES:,} with no entry: correct the size, or leave "
            "out the empty ones"
        )


def has_room(size: int) -> bool:
    try:
        with mmap.mmap(-1, size, access=mmap.ACCESS_COPY):  # never touched, so it costs nothing
            return True
    except OSError:
        return False


def require_room() -> None:
    """Under a cap such as `ulimit -v`, Arrow would abort rather than raise."""
    size = WORKING_ROOM if "pyarrow.csv" in sys.modules else LIBRARY_ROOM
    if not has_room(size):
        cause = f"not enough memory on cpu: reading or writing a file needs {size >> 20} MiB more"
        raise InsufficientMemory(f"{cause}. Raise the job's limit, or use a smaller input.")
