"""Hash tables that give each distinct id the next number from 0, batch after batch."""

import secrets
from typing import Any

import numpy as np

from gpumod.backend.compiled.jit import helper, jit, prefetch
from gpumod.errors import InputError
from gpumod.runtime.limits import MAX_NODES
from gpumod.runtime.threads import slices

_BATCH = 1 << 16  # ids that room is made for at once
_SLOTS_AN_ID = 3  # or more, so that five lookups in six end at their first slot
_AHEAD = 16  # ids between asking for a place in memory and using it

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class IdTable:
    """Of int64 ids. A slot holds a number or −1, and a collision goes on to the next slot."""

    def __init__(self) -> None:
        self._ids, self._slots, self._count = np.empty(0, np.int64), np.empty(0, np.int32), 0
        self._salt = _salt()

    @property
    def ids(self) -> np.ndarray:
        """Each number's id."""
        return self._ids[: self._count]

    def number(self, ids: np.ndarray) -> np.ndarray:
        numbers = np.empty(len(ids), np.int32)
        for part in slices(len(ids), _BATCH):
            if (most := self._count + _BATCH) > len(self._ids):
                known, size = self.ids, 1 << (_SLOTS_AN_ID * most).bit_length()
                self._ids, self._count = np.empty(size // _SLOTS_AN_ID, np.int64), 0
                self._slots = np.full(size, -1, np.int32)
                self._add(known, np.empty(len(known), np.int32))
            self._add(ids[part], numbers[part])
            if self._count > MAX_NODES:
                raise InputError(f"the table has more nodes than the limit of {MAX_NODES:,}")
        return numbers

    def find(self, ids: np.ndarray) -> np.ndarray:
        """The numbers of ids that are all known. Threads may call this together."""
        self._add(ids, numbers := np.empty(len(ids), np.int32))
        return numbers

    def _add(self, ids: np.ndarray, numbers: np.ndarray) -> None:
        table = self._slots, self._ids, self._count, self._salt
        self._count = _number(_read_only(ids), numbers, *table)


class NameTable:
    """Of strings, as Arrow stores them. They are numbered by their hashes, and then compared."""

    def __init__(self) -> None:
        self._hashes, self._salt, self._count = IdTable(), _salt(), 0
        self._offsets, self._text = np.zeros(1, np.int64), np.empty(0, np.uint8)

    @property
    def names(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each number's name begins in the text, and the text."""
        return self._offsets[: self._count + 1], self._text[: self._offsets[self._count]]

    def number(self, offsets: np.ndarray, text: np.ndarray) -> np.ndarray | None:
        """None if two names share a hash. The table then keeps its names, and takes no more."""
        offsets, text = _read_only(offsets), _read_only(text)
        numbers = self._hashes.number(self._hashed(offsets, text))
        count, end = len(self._hashes.ids), self._offsets[self._count] + offsets[-1] - offsets[0]
        self._offsets, self._text = _grown(self._offsets, count + 1), _grown(self._text, end)
        if not _keep_or_compare(offsets, text, numbers, self._offsets, self._text, self._count):
            return None
        self._count = count
        return numbers

    def _hashed(self, offsets: np.ndarray, text: np.ndarray) -> np.ndarray:
        hashes = np.empty(len(offsets) - 1, np.uint64)
        _hash_names(offsets, text, self._salt, hashes)
        return hashes.view(np.int64)


def _salt() -> np.uint64:
    """No number depends on it, and with it no file can be written to make its ids collide."""
    return np.uint64(secrets.randbits(64))


def _read_only(array: np.ndarray) -> np.ndarray:
    """Arrow's arrays are, and Numba would compile once for each kind."""
    array = np.ascontiguousarray(array).view()
    array.flags.writeable = False
    return array


def _grown(array: np.ndarray, size: int) -> np.ndarray:
    if size <= len(array):
        return array
    larger = np.empty(2 * size, array.dtype)
    larger[: len(array)] = array
    return larger


@helper
def _mixed(word: Any) -> Any:
    word *= _GOLDEN
    word = (word ^ (word >> np.uint64(32))) * _GOLDEN
    return word ^ (word >> np.uint64(32))


@jit
def _number(ids: Any, numbers: Any, slots: Any, known: Any, count: int, salt: Any) -> int:
    """Returns how many ids are known. A slot is fetched ahead, and then the id that it names."""
    mask, last = np.uint64(len(slots) - 1), len(ids) - 1
    for at in range(len(ids)):
        prefetch(slots, _mixed(np.uint64(ids[min(at + 2 * _AHEAD, last)]) ^ salt) & mask)
        prefetch(known, slots[_mixed(np.uint64(ids[min(at + _AHEAD, last)]) ^ salt) & mask])
        slot = _mixed(np.uint64(ids[at]) ^ salt) & mask
        while slots[slot] >= 0 and known[np.uint32(slots[slot])] != ids[at]:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            slots[slot], known[count] = count, ids[at]
            count += 1
        numbers[at] = slots[slot]
    return count


@jit
def _hash_names(offsets: Any, text: Any, salt: Any, hashes: Any) -> None:
    for at in range(len(hashes)):
        start, stop = offsets[at], offsets[at + 1]
        mixed = _mixed(salt + np.uint64(stop - start))
        while start + 8 <= stop:
            word = np.uint64(0)
            for byte in range(8):  # which the compiler makes one load
                word |= np.uint64(text[np.uint64(start + byte)]) << np.uint64(8 * byte)
            mixed, start = _mixed(mixed ^ word), start + 8
        word = np.uint64(0)
        for byte in range(start, stop):
            word = word << np.uint64(8) | np.uint64(text[np.uint64(byte)])
        hashes[at] = _mixed(mixed ^ word)


@jit
def _keep_or_compare(
    offsets: Any, text: Any, numbers: Any, starts: Any, kept: Any, count: int
) -> bool:
    """Append each name with a new number. Returns whether every other is the one that was kept."""
    last = len(numbers) - 1
    for at in range(len(numbers)):
        prefetch(starts, numbers[min(at + 2 * _AHEAD, last)])
        prefetch(kept, starts[min(numbers[min(at + _AHEAD, last)], count)])
        number, length = numbers[at], offsets[at + 1] - offsets[at]
        own, other, unlike = np.uint64(offsets[at]), np.uint64(starts[number]), np.uint8(0)
        if number == count:
            count += 1
            starts[count] = starts[number] + length
            for byte in range(np.uint64(length)):
                kept[other + byte] = text[own + byte]
        elif starts[number + 1] - starts[number] != length:
            return False
        for byte in range(np.uint64(length)):
            unlike |= kept[other + byte] ^ text[own + byte]
        if unlike:
            return False
    return True
