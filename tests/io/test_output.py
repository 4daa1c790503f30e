import errno
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from gpumod import InputError
from gpumod.io import TABLE_SUFFIXES, Outputs, check_outputs, write_labels

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and modes")

LABELS = "node,cluster\n1,0\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old.csv").write_text("old")


def listing():
    return {path.name: path.read_text() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["absent/a.csv"], "does not exist"),
        (["old.csv/a.csv"], "does not exist"),
        (["folder.csv"], "is a folder"),
        (["a.xlsx"], r"must end in \.csv or"),
        (["x" * 300 + ".csv"], "too long"),
        (["loop.csv"], "symbolic links"),
        (["folder.csv/../old.csv"], "same file as the input"),
        (["soft.csv"], "same file as the input"),
        (["hard.csv"], "same file as the input"),
        (["a.csv", "./a.csv"], "same file as the output"),
        (["a.csv", "dangling.csv"], "same file as the output"),
        (["-", "/dev/stdout"], "same file as the output"),
    ],
)
def test_a_bad_output_is_refused_before_the_work(paths, message, capfd):
    Path("folder.csv").mkdir()
    Path("hard.csv").hardlink_to("old.csv")
    for link, target in {"soft": "old", "dangling": "a", "loop": "loop"}.items():
        Path(f"{link}.csv").symlink_to(f"{target}.csv")
    with pytest.raises(InputError, match=message):
        check_outputs([(path, TABLE_SUFFIXES) for path in paths], inputs=["old.csv"])


def test_a_file_on_standard_input_is_an_input(monkeypatch):
    with Path("old.csv").open() as file, pytest.raises(InputError, match="same file"):
        monkeypatch.setattr(sys, "stdin", file)
        check_outputs([("old.csv", TABLE_SUFFIXES)], inputs=["-"])


def test_an_unwritable_folder_is_refused(monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(InputError, match="not writable"):
        check_outputs([("a.csv", TABLE_SUFFIXES)])


def test_good_outputs_pass_and_nothing_is_created():
    paths = ["a.CSV", "old.csv", None, "-", os.devnull, os.devnull]
    check_outputs([(path, TABLE_SUFFIXES) for path in paths], inputs=["-"])
    assert listing() == {"old.csv": "old"}


def test_files_appear_together_at_the_end():
    with Outputs() as outputs:
        write_labels("old.csv", [1], [0], outputs=outputs)
        outputs.write_text("new.json", "{}")
        assert Path("old.csv").read_text() == "old" and not Path("new.json").exists()
    assert listing() == {"old.csv": LABELS, "new.json": "{}"}


def test_an_interrupt_leaves_things_as_they_were():
    with pytest.raises(KeyboardInterrupt), Outputs() as outputs:
        outputs.write_text("old.csv", "new")
        with outputs.open("new.json"):
            raise KeyboardInterrupt
    assert listing() == {"old.csv": "old"}


def test_a_full_disk_names_the_output_and_leaves_things_as_they_were(monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space .*'old\.csv'"):
        write_labels("old.csv", [1], [0])
    assert listing() == {"old.csv": "old"}


def test_a_kill_leaves_the_earlier_result():
    script = """
import os, gpumod.io
with gpumod.io.Outputs() as outputs:
    outputs.write_text("old.csv", "new")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert Path("old.csv").read_text() == "old"


def test_permissions_and_links_are_respected():
    Path("old.csv").chmod(0o600)
    Path("link.csv").symlink_to("old.csv")
    Path("usual").touch()
    for name in ("link.csv", "new.csv"):
        write_labels(name, [1], [0])
    assert Path("link.csv").is_symlink() and Path("old.csv").read_text() == LABELS
    assert stat.S_IMODE(Path("old.csv").stat().st_mode) == 0o600
    assert Path("new.csv").stat().st_mode == Path("usual").stat().st_mode


def test_pipes_and_open_descriptors_are_written_in_place(capfd):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_labels("pipe", [1], [0])
        assert reader.read() == LABELS and Path("pipe").is_fifo()
    with Path("old.csv").open("a") as file:
        write_labels(f"/dev/fd/{file.fileno()}", [1], [0])
    assert Path("old.csv").read_text() == "old" + LABELS
    write_labels("/dev/stdout", [1], [0])
    assert capfd.readouterr().out == LABELS
