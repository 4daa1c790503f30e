"""The state of the stand-in's machine: its GPUs, their memory, and counts for tests to read."""

import gc
import threading
import weakref


class OutOfMemoryError(MemoryError):
    pass


class Machine:
    """Two GPUs. Tests may set `limit`, `checked` and `schedule`, and read the rest."""

    gpus = 2
    capacity = 80 * 2**30

    def __init__(self):
        self.live_bytes = 0
        self._lock = threading.RLock()
        self._thread = threading.local()
        self.reset()

    def reset(self):
        self.limit = 0  # the pool's, in bytes; 0 for none
        self.pooled = True  # whether arrays come from the pool, and so count against it
        self.checked = False  # whether every memory access of a kernel is checked
        self.schedule = 0  # the order of threads and blocks: 0 up, 1 down, else a shuffle's seed
        self.peak_bytes = self.live_bytes
        self.syncs = 0  # times that the host would have waited for a GPU
        self.launches = 0  # of our own kernels
        self.operations = 0  # those launches, and the CuPy calls that write an array
        self.slow_reductions = []  # (name, dtype, caller) of each that CuPy would have to compile

    @property
    def current(self):
        return getattr(self._thread, "gpu", 0)

    @current.setter
    def current(self, gpu):
        self._thread.gpu = gpu

    def allocate(self, owner):
        """Count a NumPy array's memory as a GPU's, for as long as the array or a view lives."""
        size = -(-owner.nbytes // 512) * 512  # the pool's unit
        room = (self.pooled and self.limit) or self.capacity
        if self.live_bytes + size > room:
            gc.collect()
        if self.live_bytes + size > room:
            raise OutOfMemoryError(
                f"Out of memory allocating {size:,} bytes (allocated so far: {self.live_bytes:,})."
            )
        self._count(size)
        weakref.finalize(owner, self._count, -size).atexit = False

    def _count(self, size):
        with self._lock:
            self.live_bytes += size
            self.peak_bytes = max(self.peak_bytes, self.live_bytes)


machine = Machine()


class Device:
    def __init__(self, device=None):
        self.id = machine.current if device is None else int(device)
        self.attributes = {"MultiProcessorCount": 2}  # few, so that blocks loop on small inputs
        self._earlier = []

    def __enter__(self):
        self._earlier.append(machine.current)
        machine.current = self.id
        return self

    def __exit__(self, *error):
        machine.current = self._earlier.pop()

    def __eq__(self, other):
        return isinstance(other, Device) and other.id == self.id

    def __hash__(self):
        return self.id

    def __int__(self):
        return self.id

    def synchronize(self):
        machine.syncs += 1


class Stream:
    """Work is done at once, so a stream has only to be entered and waited for."""

    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else id(self)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        return None

    def synchronize(self):
        machine.syncs += 1


def set_allocator(allocator=None):
    """As in CuPy, with None each array is allocated apart, and the pool knows nothing of it."""
    machine.pooled = allocator is not None


class MemoryPool:
    """It keeps no free blocks."""

    def used_bytes(self):
        return machine.live_bytes * machine.pooled

    total_bytes = used_bytes

    def free_bytes(self):
        return 0

    def free_all_blocks(self):
        return None

    def get_limit(self):
        return machine.limit

    def set_limit(self, size=None):
        machine.limit = size or 0
