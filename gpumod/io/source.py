"""A file, a folder of parts or standard input, decompressed, as one stream of bytes."""

import bz2
import gzip
import io
import lzma
import os
import re
import stat
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from glob import glob
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeAlias

from gpumod.errors import InputError
from gpumod.io.arguments import listed, one_line, refusal
from gpumod.runtime.limits import require_room

FilePath: TypeAlias = str | os.PathLike[str]

# Where a file begins in a folder's text: at which line, which of its own that is, and its name.
Part: TypeAlias = tuple[int, int, str]

# As a path: standard input or standard output.
STANDARD = "-"

# Enough of a file's start to tell its format by.
HEAD_BYTES = 2**14

# A file's lines are estimated from so many places, since they grow longer if its ids are sorted.
_PLACES = 16

BYTE_ORDER_MARK = b"\xef\xbb\xbf"

# A UUID, Polars' count in hexadecimal, or any other number.
_PART_NUMBER = r"[\da-f-]{16,}|^[\da-f]{8}\b|\d+"

_COMPRESSED = (".gz", ".bgz", ".bz2", ".xz", ".zst", ".zip")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """The content of an open file, or of a folder's parts one after another."""

    name: str  # for messages
    suffix: str  # in lower case, without that of the compression
    head: bytes  # the start of `stream`, which has not been consumed
    stream: IO[bytes]
    parts: list[Part] = field(default_factory=list)
    shared_header: bool | None = None  # of several parts: whether all begin with the same line
    lines: int = 0  # about as many as it has, or fewer if it is compressed; 0 for a pipe

    def seekable(self) -> IO[bytes]:
        return self.stream if self.stream.seekable() else io.BytesIO(self.stream.read())


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterable[bytes]) -> None:
        self.rest, self.piece = filter(None, pieces), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self.piece.readinto(buffer)):
            self.piece = io.BytesIO(next(self.rest, b""))
        return count or self.piece.readinto(buffer)


def rejoined(head: bytes, rest: IO[bytes]) -> IO[bytes]:
    """A stream with the bytes already taken from it put back. Closing it leaves `rest` open."""
    return io.BufferedReader(_Pieces(chain([head], iter(lambda: rest.read(2**18), b""))))


def _peeked(stream: IO[bytes], rewind: bool = False) -> tuple[bytes, IO[bytes]]:
    head = stream.read(HEAD_BYTES)
    if rewind:
        stream.seek(-len(head), os.SEEK_CUR)
        return head, stream
    return head, rejoined(head, stream)


def _is_regular(stream: IO[bytes]) -> bool:
    """A pipe may claim to be seekable, as on Windows, and then loses what was read."""
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except io.UnsupportedOperation:
        return False


def _damaged(name: str, error: BaseException) -> InputError:
    return InputError(f"{name} is truncated or corrupt ({one_line(error)}): get a whole copy")


@contextmanager
def parsing(source: Source, kind: str, is_damage: Callable[[Exception], bool]) -> Iterator[None]:
    """Turn a library's complaint, which may be of a dozen types, into an InputError."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        require_room()
        if "allow_pickle" in str(error):
            raise refusal(f"{source.name} holds pickled objects", "save numbers") from None
        if is_damage(error) or isinstance(error, _DAMAGE):
            raise _damaged(source.name, error) from None
        cause = "it lacks " * isinstance(error, KeyError) + one_line(error)
        remedy = "correct it, or set `format`"
        raise refusal(f"cannot read {source.name} as {kind} ({cause})", remedy) from None


@contextmanager
def open_source(path: FilePath, header: bool | None = None) -> Iterator[Source]:
    """Open a path or "-". A failure to read it, here or in the body, becomes an InputError."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file; got {type(path).__name__}")
    require_room()
    parts = parts_of(path)
    if path != STANDARD and os.path.isdir(path):  # noqa: PTH112 (Path's may raise)
        _check_whole(Path(path).absolute(), parts)
    with _open_folder(os.fspath(path), parts, header) if parts else _open_file(path) as source:
        if not source.head:
            raise InputError(f"{source.name} is empty")
        if source.head[257:262] == b"ustar":
            raise InputError(f"{source.name} is a tar archive: unpack it and give the file inside")
        if source.head.startswith(b"\x89HDF"):
            remedy = "open an .h5ad file with adata = anndata.read_h5ad(path), then call "
            remedy += "gpumod.tl.cluster(adata), or save adata.to_df().to_parquet('points.parquet')"
            raise InputError(f"{source.name} is HDF5, which gpumod does not read: {remedy}")
        yield source


@contextmanager
def _open_file(path: FilePath) -> Iterator[Source]:
    file, name = Path(path), "standard input" if path == STANDARD else os.fspath(path)
    with ExitStack() as stack:
        try:
            raw = sys.stdin.buffer if path == STANDARD else stack.enter_context(file.open("rb"))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or one_line(error)
            raise InputError(f"cannot read {name}: {reason}") from None
        suffix = (Path(file.stem) if file.suffix.lower() in _COMPRESSED else file).suffix.lower()
        try:
            is_regular = _is_regular(raw)
            source = _decompressed(Source(name, suffix, *_peeked(raw, is_regular)), stack)
            if is_regular and path != STANDARD:
                source = replace(source, lines=_estimated_lines(source, raw, file.stat().st_size))
            yield source
        except _DAMAGE as error:
            raise _damaged(name, error) from None


def _estimated_lines(source: Source, raw: IO[bytes], size: int) -> int:
    sample = source.head
    if source.stream is raw and size > _PLACES * HEAD_BYTES:
        for place in range(1, _PLACES):
            raw.seek(place * size // _PLACES)
            sample += raw.read(HEAD_BYTES)
        raw.seek(0)
    return size * sum(map(bool, sample.splitlines())) // max(len(sample), 1)


def _decompressed(source: Source, stack: ExitStack) -> Source:
    head, suffix = source.head, source.suffix
    inner: Any
    if head.startswith(b"\x1f\x8b"):
        inner = gzip.GzipFile(fileobj=source.stream)
    elif re.match(rb"BZh\d(1AY&SY|\x17rE8P)", head):
        inner = bz2.BZ2File(source.stream)
    elif head.startswith(b"\xfd7zXZ\0"):
        inner = lzma.LZMAFile(source.stream)  # noqa: SIM115 (the stack closes it)
    elif head.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        inner = pa.CompressedInputStream(rejoined(b"", source.stream), "zstd")
    elif head.startswith(b"PK\x03\x04") and b".npy" not in head[30:286]:
        inner = _only_member(source)
        suffix = Path(inner.name).suffix.lower()
    else:
        return source
    return Source(source.name, suffix, *_peeked(stack.enter_context(inner)))


def _only_member(source: Source) -> IO[bytes]:
    try:
        archive = zipfile.ZipFile(source.seekable())
        names = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
        if len(names) == 1:
            return archive.open(names[0])
    except (RuntimeError, ValueError) as error:  # encrypted, or packed by an unknown method
        raise InputError(f"cannot open {source.name} ({one_line(error)}): unpack it") from None
    cause = f"{source.name} is a workbook or an archive of {len(names)} files"
    raise refusal(cause, "save the table as CSV, or unpack the file that holds it")


def parts_of(path: FilePath) -> list[Path]:
    """The files under a folder, less Spark's own, such as _SUCCESS and .crc. Of a file, none."""
    files = glob("**", root_dir=path, recursive=True) if path != STANDARD else []  # noqa: PTH207
    parts = (Path(path, file) for file in files if not re.search(r"(^|[/\\])_", file))
    return sorted(filter(Path.is_file, parts))


def _check_whole(folder: Path, parts: list[Path]) -> None:
    """Refuse a folder whose parts are not the table: some are missing, or were removed from it."""
    depth = next(at for at, x in enumerate([folder, *folder.parents]) if "=" not in x.name)
    homes = [folder, *folder.parents[:depth]]  # above a partition such as year=2020 is its table
    marks = {file.name for home in homes for file in home.glob("[_.]*")}
    for log in marks & {"_delta_log", ".hoodie", "_spark_metadata"}:
        cause = f"is a Delta, Hudi or streaming table, and only {log} says which parts count"
        raise refusal(f"{folder} {cause}", "export the table as plain Parquet")
    by_spark = any(re.match(r"part-\d+-(tid-\d+-)?[\da-f-]{36}", part.name) for part in parts)
    if "_temporary" in marks or (by_spark and "_SUCCESS" not in marks):
        cause = f"{folder} has _temporary or lacks _SUCCESS, so Spark did not finish writing it"
        raise refusal(cause, "run that job again, or if it did, remove the one and add the other")


@contextmanager
def _open_folder(name: str, parts: list[Path], header: bool | None) -> Iterator[Source]:
    kinds = {re.sub(_PART_NUMBER, "", part.name): part.name for part in parts}
    if len(kinds) > 1:
        files = listed([*kinds.values()])
        raise InputError(f"{name} is a folder, but {files} are not parts of one table: give a file")
    tops, lines = [], 0
    for part in parts:
        with _open_file(part) as source:
            tops += source.head.removeprefix(BYTE_ORDER_MARK).splitlines()[:1]
            lines += source.lines
    shared = None if len(tops) < 2 else len(set(tops)) == 1 and header is not False
    starts: list[Part] = []
    stream = io.BufferedReader(_Pieces(_joined_parts(parts, bool(shared), starts)))
    yield Source(name, source.suffix, *_peeked(stream), starts, shared, lines)


def _joined_parts(parts: list[Path], headed: bool, starts: list[Part]) -> Iterator[bytes]:
    """Their text, with one header. Each is added to `starts` when it is reached."""
    line = 1
    for part in parts:
        with _open_file(part) as source:
            repeated = headed and line > 1 and bool(source.stream.readline())
            starts.append((line, 1 + repeated, source.name))
            piece = source.stream.readline(HEAD_BYTES).removeprefix(BYTE_ORDER_MARK)
            while piece:
                following = source.stream.read(2**18)
                piece += b"\n" * (not following and not piece.endswith(b"\n"))
                yield piece
                line, piece = line + piece.count(b"\n"), following
