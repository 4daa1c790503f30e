"""Set up .venv in this clone, with CuPy if there is a GPU, and run the demo or the tests.

It needs only Python. Further arguments go to `gpumod demo` or to pytest.
"""

import argparse
import ctypes
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")

# Each task's extras, and the module that it runs with its arguments.
TASKS = {
    "demo": (["networkx", "report"], ["gpumod", "demo"]),
    # Elsewhere than in CI, a test that needs one of the benchmark's peers may skip.
    "test": (
        ["dev" if os.environ.get("CI") else "test"],
        ["pytest", "-n", "auto", "--maxprocesses", "4"],
    ),
    "install": (["dev"], ["gpumod", "info"]),
}

# CUDA 13 cannot compile for GPUs older than this.
OLDEST_GPU_OF_CUDA_13 = (7, 5)
_CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


def cuda_extras():
    """The extra that suits the driver and the first GPU, or none."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return []
    if driver.cuInit(0):
        return []

    def ask(function, *arguments):
        answer = ctypes.c_int()
        function(ctypes.pointer(answer), *arguments)
        return answer.value

    version, gpu = ask(driver.cuDriverGetVersion) // 1000, ask(driver.cuDeviceGet, 0)
    if version < 12:
        print(f"The driver is for CUDA {version} and gpumod needs 12, so the CPU will be used.")
        return []
    capability = tuple(ask(driver.cuDeviceGetAttribute, at, gpu) for at in _CAPABILITY_ATTRIBUTES)
    return ["cuda13" if version >= 13 and capability >= OLDEST_GPU_OF_CUDA_13 else "cuda12"]


def run(*command):
    print("+", *command, flush=True)
    status = subprocess.call(command, cwd=ROOT)
    if status:
        sys.exit(status)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS, help="install sets up for development, and stops")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    extras, command = TASKS[given.task]

    if not any(PROGRAMS.glob("pip*")):
        if sys.version_info < (3, 11):  # noqa: UP036 (any Python may start this script)
            sys.exit("gpumod needs Python 3.11 or later: run this script with one")
        run(sys.executable, "-m", "venv", str(PROGRAMS.parent))
    run(PYTHON, "-m", "pip", "install", "-q", "-e", f".[{','.join(extras + cuda_extras())}]")
    if given.task == "test":
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(name, "1")  # pytest's workers already fill the cores
    run(PYTHON, "-m", *command, *given.arguments)


if __name__ == "__main__":
    main()
