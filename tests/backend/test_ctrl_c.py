"""Ctrl-C is a KeyboardInterrupt while a step runs, compiles or loads, and it breaks nothing."""

import runpy
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np
import pytest
from llvmlite.binding import ExecutionEngine

from gpumod.backend.compiled.jit import jit
from gpumod.runtime.interrupts import heed_ctrl_c, holding_ctrl_c

# The step signals its own thread through C's `raise`, so the signal is pending as it returns.
STEP = """
import numpy as np
from numba import types
from gpumod.backend.compiled.jit import jit
from {module} import Pair

send = types.ExternalFunction("raise", types.intc(types.intc))

@jit
def step(number, given):
    if number:
        send(number)
    return {result}
"""


class Pair(NamedTuple):
    first: Any
    second: Any


RESULTS = [
    "len(given)",
    "given + 1",
    "given + 1, 7",
    "given, given[1:], given * 2",
    "Pair(1, 2)",
    "Pair(given + 1, 2), (given * 2, Pair(0.5, given))",
]


@pytest.fixture(autouse=True)
def pythons_own_handler():
    """A job in the background starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("result", RESULTS)
def test_ctrl_c_in_a_step_that_was_compiled_or_loaded(tmp_path, result):
    (file := tmp_path / "steps.py").write_text(STEP.format(module=__name__, result=result))
    given = np.arange(3.0)
    for loaded in (False, True):
        step = runpy.run_path(str(file), run_name="__main__")["step"]
        assert repr(step(0, given)) == repr(step.py_func(0, given))
        assert bool(step.stats.cache_hits) == loaded
        with pytest.raises(KeyboardInterrupt):
            step(int(signal.SIGINT), given)


def test_ctrl_c_in_a_callback_from_llvm_is_not_lost(monkeypatch):
    def in_the_callback(engine, module, find=ExecutionEngine._find_module_ptr):
        if "lambda" in (found := find(engine, module)).name:
            signal.raise_signal(signal.SIGINT)
        return found

    monkeypatch.setattr(ExecutionEngine, "_find_module_ptr", in_the_callback)
    step = jit(eval("lambda: 7"))  # it has no file, and so no cache
    with pytest.raises(KeyboardInterrupt):
        step()
    monkeypatch.undo()
    assert step() == 7


def test_ctrl_c_does_not_wait_for_the_compiler_to_finish():
    step = jit(eval("lambda: 7"))
    with pytest.raises(KeyboardInterrupt), holding_ctrl_c():
        signal.raise_signal(signal.SIGINT)
        step()
    assert not step.signatures and step() == 7


LOAD_TWICE = """
import signal, sys
from gpumod.backend.host import compiled_backend

def interrupt(event, arguments):
    if event == "import" and arguments[0] == "numba.experimental" and not sent:
        sent.append(True)
        signal.raise_signal(signal.SIGINT)

sent = []
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
try:
    compiled_backend()
except KeyboardInterrupt:
    print(compiled_backend().name)
"""


def test_numba_can_be_used_after_ctrl_c_during_its_import():
    assert subprocess.check_output([sys.executable, "-c", LOAD_TWICE]).split() == [b"cpu"]


def test_a_held_signal_reaches_the_callers_own_handler_once_and_on_its_thread():
    calls = []
    signal.signal(signal.SIGINT, own := lambda number, _: calls.append(number))
    with holding_ctrl_c(), ThreadPoolExecutor(1) as pool:
        with holding_ctrl_c():
            signal.raise_signal(signal.SIGINT)
        pool.submit(holding_ctrl_c()(heed_ctrl_c)).result()
        assert not calls
    assert calls == [signal.SIGINT] and signal.getsignal(signal.SIGINT) is own


def paired(given):
    return Pair(given, given[1:])


def test_a_result_keeps_no_reference_once_it_is_dropped():
    step, given = jit(paired), np.arange(3.0)
    step(given)
    before = sys.getrefcount(Pair), sys.getrefcount(given)
    for _ in range(10):
        step(given)
    after = sys.getrefcount(Pair), sys.getrefcount(given)
    assert after == before


def test_the_context_that_other_libraries_compile_in_is_numbas_own():
    jit(lambda: 1)()
    assert type(numba.njit(paired).targetctx).__module__.startswith("numba.")
