"""A file or standard input, decompressed, as bytes or as numbered lines of text."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

from gpumod.errors import InputError
from gpumod.io.options import one_line
from gpumod.limits import MAX_LINE_LENGTH

FilePath: TypeAlias = str | os.PathLike[str]

# As a path: standard input or standard output.
STANDARD = "-"

# Text is parsed this many characters at a time. Only a block's last line can pass the limit.
BLOCK = MAX_LINE_LENGTH

# Enough of a file's start to tell its format by.
HEAD_BYTES = 2**14

# What a file says about itself is in this many of its opening comments, or in the last.
KEPT_COMMENTS = 30

_COMPRESSED = (".gz", ".bgz", ".bz2", ".xz", ".zst", ".zip")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """The content of an open file."""

    name: str  # for messages
    suffix: str  # in lower case, without that of the compression
    head: bytes  # the start of `stream`, which has not been consumed
    stream: IO[bytes]

    def seekable(self) -> IO[bytes]:
        return self.stream if self.stream.seekable() else io.BytesIO(self.stream.read())


class _Rejoined(io.RawIOBase):
    """A stream that cannot seek, with the bytes already taken from it put back in front."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self.head, self.rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.head.read(len(buffer)) or self.rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def _peeked(stream: IO[bytes], rewind: bool) -> tuple[bytes, IO[bytes]]:
    head = stream.read(HEAD_BYTES)
    if rewind and stream.seekable():
        stream.seek(-len(head), os.SEEK_CUR)
        return head, stream
    return head, io.BufferedReader(_Rejoined(head, stream))


@contextmanager
def open_source(path: FilePath) -> Iterator[Source]:
    """Open a path or "-". A failure to read it, here or in the body, becomes an InputError."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file; got {type(path).__name__}")
    file = Path(path)
    name = "standard input" if path == STANDARD else os.fspath(path)
    with ExitStack() as stack:
        try:
            raw = sys.stdin.buffer if path == STANDARD else stack.enter_context(file.open("rb"))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or one_line(error)
            raise InputError(f"cannot read {name}: {reason}") from None
        try:
            head, stream = _peeked(raw, rewind=True)
            if file.suffix.lower() in _COMPRESSED:
                file = Path(file.stem)
            source = Source(name, file.suffix.lower(), head, stream)
            source = _decompressed(source, stack)
            if not source.head:
                raise InputError(f"{name} is empty")
            if source.head[257:262] == b"ustar":
                raise InputError(f"{name} is a tar archive: unpack it and give the file inside")
            yield source
        except _DAMAGE as error:
            raise damaged(name, error) from None


def damaged(name: str, error: BaseException) -> InputError:
    return InputError(f"{name} is truncated or corrupt ({one_line(error)}): get a whole copy")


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

        inner = pa.CompressedInputStream(_Rejoined(b"", source.stream), "zstd")
    elif head.startswith(b"PK\x03\x04") and b".npy" not in head[30:286]:
        inner = _only_member(source)
        suffix = Path(inner.name).suffix.lower()
    else:
        return source
    return Source(source.name, suffix, *_peeked(stack.enter_context(inner), rewind=False))


def _only_member(source: Source) -> IO[bytes]:
    try:
        archive = zipfile.ZipFile(source.seekable())
        names = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
        if len(names) == 1:
            return archive.open(names[0])
    except (RuntimeError, ValueError) as error:  # encrypted, or packed by an unknown method
        raise damaged(source.name, error) from None
    raise InputError(
        f"{source.name} is a workbook or an archive of {len(names)} files: save the table as CSV, "
        "or unpack the file that holds it"
    )


def split_lines(text: str) -> list[str]:
    """Lines with their ends, which are LF, CRLF or CR and none of Unicode's others."""
    return io.StringIO(text, newline="").readlines()


def count_line_ends(text: str) -> int:
    feeds = text.count("\n")
    return feeds + text.count("\r") - text.count("\r\n") if "\r" in text else feeds


class Block(NamedTuple):
    lines: range  # their numbers
    text: str

    @property
    def blank(self) -> bool:
        return not self.text.strip(" \t\r\n")


class Text:
    """The lines of a UTF-8 source, one at a time or in blocks. `line` is the next one's number.

    `remedy` is for a reader that takes no settings: messages give it instead of naming one.
    """

    def __init__(self, source: Source, limit: int = MAX_LINE_LENGTH, remedy: str = "") -> None:
        self.name, self.limit, self.remedy, self.line = source.name, limit, remedy, 1
        # Bad bytes pass as surrogates, so that `_read` can name their line. The wrapper closes
        # what it wraps, which must not happen to standard input.
        stream = io.BufferedReader(_Rejoined(b"", source.stream))
        self._file = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")
        self._ahead: deque[str] = deque()
        self.least_block = 0  # a reader may ask for longer blocks, up to `limit`

    def where(self, line: int) -> str:
        return f"line {line} of {self.name}"

    def fault(self, line: int, cause: str, remedy: str) -> InputError:
        return InputError(f"{self.where(line)} {cause}: {self.remedy or remedy}")

    def __iter__(self) -> "Text":
        return self

    def __next__(self) -> str:
        if not self.peek(1):
            raise StopIteration
        self.line += 1
        return self._ahead.popleft()

    def peek(self, count: int, least: int = 1) -> list[str]:
        """Up to `count` of the next lines, unconsumed; `least` of them, if the file has them."""
        while len(self._ahead) < least and (block := self._read()):
            self._ahead.extend(split_lines(block))
        return list(islice(self._ahead, count))

    def blocks(self) -> Iterator[Block]:
        """The rest as runs of whole lines."""
        while block := "".join(self._ahead) or self._read():
            self._ahead.clear()
            first = self.line
            self.line += count_line_ends(block) + (block[-1] not in "\r\n")
            yield Block(range(first, self.line), block)

    def skip(self, comment: str) -> list[str]:
        """Pass blank lines and those that begin with a pattern. Returns the first few and last."""
        run = re.compile(rf"(?:\s*(?:[\r\n]|\Z)|[ \t]*+(?:{comment})[^\r\n]*+)*+")
        comments: list[str] = []
        for lines, block in self.blocks():
            end = found.end() if (found := run.match(block)) else 0
            comments += re.findall(r"\S[^\r\n]*", block[:end].strip())
            del comments[KEPT_COMMENTS:-1]
            if rest := split_lines(block[end:]):
                self._ahead.extend(rest)
                self.line = lines.stop - len(rest)
                break
        return comments

    def _read(self) -> str:
        block = self._file.read(max(BLOCK, self.least_block))
        block += self._file.readline(self.limit + 2)

        def place(offset: int) -> str:
            return self.where(self.line + len(self._ahead) + count_line_ends(block[:offset]))

        try:
            block.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"{place(error.start)} is not UTF-8 text: if the file is text, save it as UTF-8 "
                '(in Excel, "CSV UTF-8")'
            ) from None
        end = len(block) - block.endswith(("\r", "\n")) - block.endswith("\r\n")
        start = block.rfind("\n", 0, end) + 1
        start = max(start, block.rfind("\r", start, end) + 1)
        if end - start > self.limit:
            raise InputError(
                f"{place(start)} is longer than the limit of {self.limit:,} characters: check "
                "that the file is whole and has line ends"
            )
        return block
