"""With this folder on PYTHONPATH, a process and its children take the stand-in for a real GPU.

`pytest -p cupy` loads it early enough that the tests marked `gpu` do so too.
"""

from contextlib import ExitStack

from gpumod.backend import devices
from tests.emulation import instruments, stand_in

# Installing puts the stand-in in this module's place, so it is what the importer gets.
stand_in.cupy.for_good = ExitStack()
stand_in.cupy.for_good.enter_context(stand_in.installed())
stand_in.cupy.for_good.enter_context(instruments.instrumented())
stand_in.cupy.cuda.set_allocator = lambda allocator: None  # it has no pool to turn off
devices.gpu_present = lambda: True
