"""A source as numbered lines of UTF-8 text."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpumod.errors import InputError
from gpumod.io.arguments import refusal
from gpumod.io.source import HEAD_BYTES, Source, rejoined
from gpumod.runtime.limits import MAX_LINE_LENGTH

# Text is parsed this many characters at a time. Only a block's last line can pass the limit.
BLOCK = MAX_LINE_LENGTH

# What a file says about itself is in this many of its opening comments, or in the last.
KEPT_COMMENTS = 30


def split_lines(text: str) -> list[str]:
    """Lines with their ends, which are LF, CRLF or CR and none of Unicode's others."""
    return io.StringIO(text, newline="").readlines()


def count_line_ends(text: str) -> int:
    if len(text) > HEAD_BYTES and text.isascii():  # NumPy counts several times as fast
        feeds = int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))
    else:
        feeds = text.count("\n")
    return feeds + text.count("\r") - text.count("\r\n") if "\r" in text else feeds


class Block(NamedTuple):
    lines: range  # their numbers
    text: str


class Text:
    """The lines of a source, one at a time or in blocks. `line` is the next one's number.

    `remedy` is for a reader that takes no settings: messages give it instead of naming one.
    """

    def __init__(self, source: Source, limit: int = MAX_LINE_LENGTH, remedy: str = "") -> None:
        self.name, self.limit, self.remedy, self.line = source.name, limit, remedy, 1
        self.block_size, self._parts, self._ahead = BLOCK, source.parts, ""
        self.shared_header, self.expected_lines = source.shared_header, source.lines
        # Bad bytes pass as surrogates, so that `_read` can name their line.
        stream = rejoined(b"", source.stream)
        self._file = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape", newline="")

    def where(self, line: int) -> str:
        start, own, name = max(x for x in self._parts or [(1, 1, self.name)] if x[0] <= line)
        return f"line {line - start + own} of {name}"

    def fault(self, line: int, cause: str, remedy: str) -> InputError:
        return refusal(f"{self.where(line)} {cause}", self.remedy or remedy)

    def peek(self, count: int, least: int = 1) -> list[str]:
        """Up to `count` of the next lines, unconsumed; `least` of them, if the file has them."""
        while count_line_ends(self._ahead) < least and (block := self._read()):
            self._ahead += block
        lines = io.StringIO(self._ahead, newline="")
        return [line for _, line in zip(range(count), lines, strict=False)]

    def skip_to(self, line: int) -> None:
        while self.line < line and (lines := self.peek(line - self.line)):
            self._take(sum(map(len, lines)))

    def skip(self, comment: str) -> list[str]:
        """Pass blank lines and those that begin with a pattern. Returns the first few and last."""
        run = re.compile(rf"(?:\s*(?:[\r\n]|\Z)|[ \t]*+(?:{comment})[^\r\n]*+)*+")
        comments: list[str] = []
        while self.peek(1) and (found := run.match(self._ahead)) and found.end():
            comments += re.findall(r"\S[^\r\n]*", self._take(found.end()).text.strip())
            del comments[KEPT_COMMENTS:-1]
        return comments

    def blocks(self) -> Iterator[Block]:
        """The rest as runs of whole lines."""
        while ahead := self._ahead or self._read():
            self._ahead = ahead
            yield self._take(len(ahead))

    def _take(self, size: int) -> Block:
        first, block, self._ahead = self.line, self._ahead[:size], self._ahead[size:]
        self.line += count_line_ends(block) + (block[-1] not in "\r\n")
        return Block(range(first, self.line), block)

    def _read(self) -> str:
        block = self._file.read(self.block_size) + self._file.readline(self.limit + 2)

        def place(offset: int) -> str:
            return self.where(self.line + count_line_ends(self._ahead + block[:offset]))

        try:
            block.isascii() or block.encode()
        except UnicodeEncodeError as error:
            remedy = 'if the file is text, save it as UTF-8 (in Excel, "CSV UTF-8")'
            raise refusal(f"{place(error.start)} is not UTF-8 text", remedy) from None
        end = len(block) - block.endswith(("\r", "\n")) - block.endswith("\r\n")
        start = block.rfind("\n", 0, end) + 1
        start = max(start, block.rfind("\r", start, end) + 1)
        if end - start > self.limit:
            cause = f"{place(start)} is longer than the limit of {self.limit:,} characters"
            raise refusal(cause, "check that the file is whole and has line ends")
        return block
