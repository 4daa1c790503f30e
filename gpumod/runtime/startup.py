"""The command loads this package before it can take over Ctrl-C, so that is done here, first.

A program that imports gpumod keeps its own handler, and its own garbage collection.
"""

import gc
import os
import signal
import sys

_script = os.path.basename(sys.argv[0]) if sys.argv else ""  # noqa: PTH119 (pathlib loads slowly)
_is_command = _script in ("gpumod", "gpumod.exe") or sys.orig_argv[1:3] == ["-m", "gpumod"]
if _is_command and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
if _is_command:  # loading its libraries makes half a million objects, and none of them is garbage
    gc.set_threshold(1_000_000)
