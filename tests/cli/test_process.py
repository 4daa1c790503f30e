"""What only a whole process shows: signals, pipes, a full disk and what gets imported."""

import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and devices")

JOB = "cluster cliques.csv -k 2 -q -o labels.csv --summary summary.json"
EARLIER = {"labels.csv": "earlier", "summary.json": "earlier"}

# In place of the solver, a native call that holds the GIL and looks at no signal for hours.
STUCK = """
import gpumod, itertools
def stuck(*_, **__):
    print("stuck", flush=True)
    sum(itertools.repeat(1, 10**12))
gpumod.cluster = stuck
"""


def start(line, prelude="", **streams):
    """The command in a process of its own, after some Python that sets the scene."""
    code = f"import os, signal\n{prelude}\nfrom gpumod.cli import main\nmain()"
    streams = {"stdout": PIPE, "stderr": PIPE} | streams
    return subprocess.Popen(
        [sys.executable, "-c", code, *line.split()],
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a runner may ignore it
        **streams,
    )


def finish(process):
    try:
        _, err = process.communicate(timeout=60)
    finally:
        process.kill()
    return process.returncode, err


def outputs():
    return {path.name: path.read_text() for path in Path().iterdir() if path.name != "cliques.csv"}


@pytest.fixture(autouse=True)
def earlier_results(folder):
    for name, text in EARLIER.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("number", "scene", "status"),
    [
        (signal.SIGINT, "", -signal.SIGINT),
        (signal.SIGTERM, "", -signal.SIGTERM),
        (signal.SIGTERM, "os.getpid = lambda: 1", 128 + signal.SIGTERM),
    ],
    ids=["ctrl-c", "sigterm", "first process of a container"],
)
def test_a_signal_ends_a_native_call(number, scene, status):
    process = start(JOB, STUCK + scene)
    assert process.stdout.readline() == "stuck\n"
    process.send_signal(number)
    assert finish(process) == (status, "")
    assert outputs() == EARLIER


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_no_trace(number):
    process = start(JOB, f"os.fsync = lambda _: signal.raise_signal({number:d})")
    assert finish(process) == (-number, "")
    assert outputs() == EARLIER


def test_a_signal_waits_until_all_files_are_renamed():
    scene = """
rename = os.replace
os.replace = lambda *paths: (rename(*paths), signal.raise_signal(signal.SIGTERM))
"""
    assert finish(start(JOB, scene)) == (-signal.SIGTERM, "")
    assert outputs().keys() == EARLIER.keys()
    assert "earlier" not in outputs().values()


def test_a_hangup_that_nohup_ignores_stays_ignored():
    scene = """
signal.signal(signal.SIGHUP, signal.SIG_IGN)
os.fsync = lambda _: signal.raise_signal(signal.SIGHUP)
"""
    assert finish(start(JOB, scene)) == (0, "")


def test_a_disk_that_fills_on_the_second_file_keeps_the_first_as_it_was():
    scene = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    scene += "\nimport sys; sys.dont_write_bytecode = True"
    assert finish(start(JOB, scene)) == (1, "gpumod: error: summary.json: File too large\n")
    assert outputs() == EARLIER


@pytest.mark.parametrize(
    ("scene", "ending"),
    [
        (
            "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))",
            (1, "gpumod: error: summary.json: File too large\n"),
        ),
        ("os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)", (-signal.SIGTERM, "")),
    ],
    ids=["full disk", "signal"],
)
def test_a_failure_while_replacing_init_leaves_it_as_it_was(scene, ending):
    Path("labels.csv").write_text("node,cluster\na,5\nb,5\ny,8\nz,8\n")
    before, scene = outputs(), f"import sys; sys.dont_write_bytecode = True\n{scene}"
    assert finish(start(f"{JOB} --init labels.csv", scene)) == ending
    assert outputs() == before


def test_standard_output_may_not_add_to_init():
    with Path("labels.csv").open("a") as labels:
        status, err = finish(start("cluster cliques.csv --init labels.csv", stdout=labels))
    assert (status, "same file as the input labels.csv" in err) == (2, True)
    assert outputs() == EARLIER


def test_the_progress_says_when_numba_compiles_and_not_when_it_has_a_cache(tmp_path_factory):
    """A real step takes seconds to compile, so a small function stands in for one."""
    home = tmp_path_factory.mktemp("step")
    (home / "step.py").write_text("def step(x):\n    return x + 1\n")
    scene = f"""
import runpy, sys
os.environ["NUMBA_CACHE_DIR"] = {str(home / "cache")!r}
import gpumod.cli.options as options
from gpumod.backend.compiled.jit import jit
step = runpy.run_path({str(home / "step.py")!r})["step"]
step.__module__ = step.__globals__["__name__"] = "gpumod.backend.compiled.jit"
step, read = jit(step), options.read_graph
options.read_graph = lambda **settings: step(1) and step(1.5) and read(**settings)
"""
    first, second = (finish(start("cluster cliques.csv -k 2", scene)) for _ in range(2))
    assert (first[0], first[1].count("] read compiling for this CPU")) == (0, 1)
    assert (second[0], second[1].count("compiling")) == (0, 0)


def test_a_full_standard_output_gets_one_message():
    with Path("/dev/full").open("w") as full:
        done = finish(start("cluster cliques.csv -q --summary summary.json", stdout=full))
    assert done == (1, "gpumod: error: standard output: No space left on device\n")
    assert outputs() == EARLIER


def test_a_closed_pipe_is_quiet_and_costs_no_file():
    process = start("cluster cliques.csv -k 2 -q --summary summary.json")
    process.stdout.close()
    assert finish(process) == (-signal.SIGPIPE, "")
    assert '"k": 2' in outputs()["summary.json"]


def test_the_main_job_loads_no_optional_package():
    scene = """
import atexit, sys
optional = "cupy jinja2 matplotlib networkx pandas rich.console scipy.optimize sklearn".split()
atexit.register(lambda: print(*filter(sys.modules.get, optional), end="", file=sys.stderr))
"""
    assert finish(start(JOB, scene)) == (0, "")


def test_as_a_module_with_a_report():
    line = [sys.executable, "-m", "gpumod", *JOB.split(), "--report", "report.html"]
    assert subprocess.run(line).returncode == 0
    assert outputs()["labels.csv"].startswith("node,cluster\na,0\n")
    assert "<html" in outputs()["report.html"]


@pytest.mark.parametrize(("writable", "in_memory"), [(True, "None"), (False, "1")])
def test_a_read_only_kernel_cache_is_passed_over(writable, in_memory):
    scene = f"""
import atexit, sys
os.environ.pop("CUPY_CACHE_IN_MEMORY", None)
os.environ["CUPY_CACHE_DIR"] = "."
os.access = lambda *_: {writable}  # permissions do not bind root
atexit.register(lambda: print(os.environ.get("CUPY_CACHE_IN_MEMORY"), end="", file=sys.stderr))
"""
    assert finish(start("--version", scene)) == (0, in_memory)


@pytest.mark.parametrize(
    ("line", "status", "out", "err"),
    [
        (
            "cluster cliques.csv >&-",
            2,
            [],
            "gpumod: error: cannot write -: standard output is closed",
        ),
        ("cluster - -q <&-", 2, [], "gpumod: error: standard input is empty"),
        ("cluster cliques.csv -k 2 2>&-", 0, ["node,cluster", "z,1"], ""),
    ],
)
def test_a_closed_stream(line, status, out, err):
    words = ["sh", "-c", f'"$0" -m gpumod {line}', sys.executable]
    done = subprocess.run(words, capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[:1] + lines[-1:], done.stderr.strip()) == (status, out, err)


@pytest.mark.parametrize(("program", "traceback"), [("gpumod", False), ("mine.py", True)])
def test_ctrl_c_during_the_imports_is_quiet_only_for_the_command(program, traceback):
    scene = f"""
import sys
sys.argv[0] = "bin/{program}"
sys.addaudithook(lambda e, a: e == "import" and a[0] == "numpy" and signal.raise_signal(2))
"""
    status, err = finish(start(JOB, scene))
    assert (status, "KeyboardInterrupt" in err) == (-signal.SIGINT, traceback)
