"""With this folder on PYTHONPATH, a process and its children take the stand-in for a real GPU.

`pytest -p cupy` loads it early enough that the tests marked `gpu` do so too.
"""

import atexit
from contextlib import ExitStack

from gpumod.backend import selection
from tests.emulation import instruments, stand_in

# Installing puts the stand-in in this module's place, so it is what the importer gets.
_installed = ExitStack()
_installed.enter_context(stand_in.installed())
_installed.enter_context(instruments.instrumented())
atexit.register(_installed.close)
selection.gpu_present = lambda: True
