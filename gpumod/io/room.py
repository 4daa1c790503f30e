"""Room for Arrow under a cap such as `ulimit -v`, where it would abort rather than raise."""

import mmap
import sys

from gpumod.errors import InsufficientMemory

# Bytes of address space: for its libraries, for a few blocks of text, and for a thread a core.
LIBRARY_ROOM, WORKING_ROOM, THREAD_ROOM = 2**28, 2**26, 2**31


def has_room(size: int) -> bool:
    try:
        with mmap.mmap(-1, size, access=mmap.ACCESS_COPY):  # never touched, so it costs nothing
            return True
    except OSError:
        return False


def require_room() -> None:
    size = WORKING_ROOM if "pyarrow.csv" in sys.modules else LIBRARY_ROOM
    if not has_room(size):
        cause = f"not enough memory on cpu: reading or writing a file needs {size >> 20} MiB more"
        raise InsufficientMemory(f"{cause}. Raise the job's limit, or use a smaller input.")
