"""The plainest lines of an edge list, split and read in one pass: whole numbers for both ends."""

from typing import Any

import numpy as np

from gpumod.backend.compiled.jit import jit

_DIGITS = 19  # of the largest int64
_LARGEST = np.uint64(2**63 - 1)
_ZERO, _NINE, _SPACE, _FEED, _RETURN = b"09 \n\r"


def plain_rows(
    data: bytes, lines: int, marks: str, width: int, wanted: list[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The first two wanted fields as int64, and any third as offsets into its text.

    None unless each line has `width` fields parted by one of one or two marks, with no field empty
    or holding a space, and both ends are spelled just as Python would write them, with no sign.
    """
    if not data.endswith(b"\n"):  # which stops every loop below
        return None
    roles, weighted = np.full(width, -1), len(wanted) > 2
    roles[wanted] = range(len(wanted))
    ends, offsets = np.empty((2, lines), np.int64), np.zeros(lines * weighted + 1, np.int64)
    text, codes = np.empty(len(data) * weighted, np.uint8), np.frombuffer(data, np.uint8)
    if _split(codes, ord(marks[0]), ord(marks[-1]), roles, ends, offsets, text) != len(data):
        return None
    return ends, offsets, text[: offsets[-1]].copy()


@jit
def _split(
    data: Any, mark: int, other_mark: int, roles: Any, ends: Any, offsets: Any, text: Any
) -> int:
    """Returns how many bytes it has read, or −1 at anything that is not plain."""
    at, filled, one = np.uint64(0), np.uint64(0), np.uint64(1)
    for row in range(ends.shape[1]):
        if at == len(data):
            return -1
        for field in range(len(roles)):
            start, role = at, roles[field]
            if role == 0 or role == 1:
                number = np.uint64(0)
                while _ZERO <= data[at] <= _NINE:
                    number = number * np.uint64(10) + np.uint64(data[at] - _ZERO)
                    at += one
                padded = data[start] == _ZERO and at - start > one
                if padded or at - start > _DIGITS or number > _LARGEST:
                    return -1
                ends[role, row] = number
            else:
                while data[at] > _SPACE and data[at] != mark:
                    if role > 0:
                        text[filled], filled = data[at], filled + one
                    at += one
                if role > 0:
                    offsets[row + 1] = filled
            if at == start:
                return -1
            if field < len(roles) - 1:
                if data[at] != mark and data[at] != other_mark:
                    return -1
            else:
                at += np.uint64(data[at] == _RETURN)
                if data[at] != _FEED:
                    return -1
            at += one
    return int(np.int64(at))
