"""How scripts/check-image judges a job. Building the image is too slow for the tests."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

check = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "scripts/check-image")))

WRITE = "open({!r}, 'w'); "


@pytest.mark.parametrize(
    ("files", "rest", "fault"),
    [
        (["a.csv"], "print('done')", None),
        (["a.csv"], "print('done'); raise SystemExit(3)", "exit status 3, not 0"),
        (["a.csv"], "print('nothing')", "did not say 'done'"),
        ([], "print('done')", "changed [], not ['a.csv']"),
        (["a.csv", "b.csv"], "print('done')", "changed ['a.csv', 'b.csv']"),
    ],
)
def test_a_job_must_end_well_say_so_and_write_only_its_own_files(tmp_path, files, rest, fault):
    program = "".join(WRITE.format(str(tmp_path / name)) for name in files) + rest
    job = check.Job("job", "", writes="a.csv", says="done")
    found = check.fault_of(job, [sys.executable, "-S", "-c", program], tmp_path)
    assert found is None if fault is None else fault in found


def test_docker_runs_a_job_as_the_manual_does():
    job = check.Job("job", "cluster edges.csv", user="7:7")
    words = " ".join(check.command(job, ["docker"], "gpumod", [], Path("/x"), gpu=True))
    assert words == (
        "docker run -v /x/data:/data -v /x/cache:/cache:rw --user 7:7 --gpus all "
        "--rm -i --read-only gpumod cluster edges.csv"
    )
