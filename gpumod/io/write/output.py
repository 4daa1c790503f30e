"""Output paths: checked before the work, and written whole or not at all."""

import os
import re
import secrets
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self

from gpumod.errors import InputError
from gpumod.io.source import STANDARD, FilePath, parts_of

_STANDARD_OUTPUT = (STANDARD, "/dev/stdout")

# These lead to a file that the process has open, which may well be a regular one.
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+")


def is_stream(path: FilePath) -> bool:
    """Whether a path is standard output, a device or a pipe, which is written in place."""
    file = Path(path)
    names = [os.fspath(path), *([str(file.readlink())] if file.is_symlink() else [])]
    if path == STANDARD or any(map(_DESCRIPTOR.fullmatch, names)):
        return True
    return file.exists() and not file.is_file() and not file.is_dir()


def suffix_among(path: FilePath, suffixes: Collection[str]) -> str | None:
    """The longest of these suffixes that a path ends with, in any letter case."""
    found = [suffix for suffix in suffixes if os.fspath(path).lower().endswith(suffix)]
    return max(found, key=len, default=None)


def check_outputs(
    outputs: Iterable[tuple[FilePath | None, Collection[str]]], inputs: Iterable[FilePath] = ()
) -> None:
    """Refuse outputs that cannot be written, or would overwrite an input or each other.

    Each output is a path with the suffixes that it may have; a path of None is passed over.
    "-" is standard output, or among the inputs standard input. Nothing is created.

    Examples:
        >>> import gpumod
        >>> gpumod.io.check_outputs([("labels.doc", gpumod.io.TABLE_SUFFIXES)])
        Traceback (most recent call last):
        gpumod.errors.InputError: ...labels.doc...
    """
    inputs = [file for path in inputs for file in (path, *parts_of(path))]
    taken = {_identity(path, sys.stdin): f"the input {path}" for path in inputs}
    for path, suffixes in outputs:
        if path is None:
            continue
        try:
            fault = _fault(path, suffixes)
        except (OSError, ValueError) as error:
            fault = getattr(error, "strerror", None) or str(error)
        identity = _identity(path, sys.stdout)
        if not fault and identity is not None and identity in taken:
            fault = f"it is the same file as {taken[identity]}, so choose another path"
        if fault:
            raise InputError(f"cannot write {path}: {fault}")
        taken[identity] = f"the output {path}"


def _fault(path: FilePath, suffixes: Collection[str]) -> str | None:
    if os.fspath(path) in _STANDARD_OUTPUT:
        return None if sys.stdout else "standard output is closed"
    if is_stream(path):
        return None if os.access(path, os.W_OK) else "it is not open for writing"
    file = Path(os.path.realpath(path))
    with suppress(FileNotFoundError, NotADirectoryError):
        file.stat()  # which fails on a loop of links, or a name that is too long
    if file.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        return "it is a folder, so add a file name"
    if suffixes and not suffix_among(path, suffixes):
        return f"its name must end in {' or '.join(suffixes)}"
    if not file.parent.is_dir():
        return f"the folder {file.parent} does not exist, so create it first"
    if not os.access(file.parent, os.W_OK | os.X_OK):
        return f"the folder {file.parent} is not writable, so choose another"
    if file.exists() and not os.access(file, os.W_OK):
        return "it is read-only, so choose another path"
    return None


def _identity(path: FilePath, standard: IO[str]) -> object:
    """Something equal for all names of one file. None for a terminal or the null device."""
    named = os.fspath(path) in (*_STANDARD_OUTPUT, "/dev/stdin")
    with suppress(OSError, ValueError, AttributeError):
        status = os.fstat(standard.fileno()) if named else Path(path).stat()
        if stat.S_ISCHR(status.st_mode):
            return None
        if status.st_ino:  # Windows gives 0 for every pipe, and on some network drives
            return status.st_dev, status.st_ino
    return id(standard) if named else os.path.realpath(os.fspath(path).replace("\0", ""))


class Outputs:
    """A context whose files all appear when it ends well, and not at all when it does not.

    Each is written to a hidden file beside its place and synced, and is renamed only at the end.
    If one cannot be replaced then, none is, and the `OSError` says where the new ones are kept.

        with Outputs() as outputs:
            write_labels("labels.csv", result.nodes, result.labels, outputs=outputs)
            outputs.write_text("summary.json", text)

    Examples:
        >>> import gpumod, os, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with gpumod.io.Outputs() as outputs:
        ...         _ = gpumod.io.write_labels(f"{folder}/labels.csv", [7], [0], outputs=outputs)
        ...         print(os.path.exists(f"{folder}/labels.csv"))
        ...     print(os.path.exists(f"{folder}/labels.csv"))
        False
        True
    """

    def __init__(self) -> None:
        self._hidden: list[Path] = []  # to remove at the end
        self._spares: dict[Path, Path] = {}  # a second name of each file that is to be replaced
        self._finished: list[tuple[Path, Path]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._put_in_place()
        finally:
            for hidden in self._hidden:
                hidden.unlink(missing_ok=True)

    def _put_in_place(self) -> None:
        """Windows does not replace a file that another program has open, as Excel does."""
        for _, file in self._finished[:-1]:
            if file.exists():
                self._spares[file] = self._hidden_beside(file)
                with suppress(OSError):  # some file systems have no links
                    self._spares[file].hardlink_to(file)
        for draft, file in self._finished:
            try:
                draft.replace(file)
            except OSError as error:
                prefix = f"kept-{secrets.token_hex(4)}-"
                kept = ", ".join(str(self._keep(*each, prefix)) for each in self._finished)
                reason = (
                    f"it cannot be replaced ({error.strerror}), perhaps because another program "
                    f"has it open. The new result is kept in {kept}"
                )
                raise type(error)(error.errno, reason, str(file)) from None

    def _keep(self, draft: Path, file: Path, prefix: str) -> Path:
        """Set a new file aside, put back any that it has replaced, and return where it is."""
        self._hidden.remove(draft)
        new = draft if draft.exists() else file
        spare = self._spares.get(file) if new == file else None
        if spare and not spare.exists():
            return file
        with suppress(OSError):
            new = new.rename(file.with_name(prefix + file.name))
            if spare:
                spare.replace(file)
        return new

    def _hidden_beside(self, file: Path) -> Path:
        self._hidden.append(file.with_name(f".gpumod-{secrets.token_hex(8)}.part"))
        return self._hidden[-1]

    @contextmanager
    def open(self, path: FilePath) -> Iterator[IO[bytes]]:
        """A binary stream for one file. An OSError names `path`, and not the hidden file."""
        try:
            if os.fspath(path) in _STANDARD_OUTPUT:
                sys.stdout.flush()
                yield sys.stdout.buffer
                sys.stdout.buffer.flush()
            elif is_stream(path):
                with Path(path).open("ab") as stream:
                    yield stream
            else:
                with self._draft(Path(os.path.realpath(path))) as stream:
                    yield stream
        except OSError as error:
            if error.errno is None:
                raise
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None

    def write_text(self, path: FilePath, text: str) -> None:
        with self.open(path) as stream:
            stream.write(text.encode())

    @contextmanager
    def _draft(self, file: Path) -> Iterator[IO[bytes]]:
        """A new file gets the permissions that the umask allows; a replaced one keeps its own."""
        draft = self._hidden_beside(file)
        with draft.open("xb") as stream:
            with suppress(FileNotFoundError, PermissionError):  # some file systems have no modes
                draft.chmod(stat.S_IMODE(file.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        self._finished.append((draft, file))
