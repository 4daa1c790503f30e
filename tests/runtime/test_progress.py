"""The estimate of the time left, on a clock that the test sets."""

from types import SimpleNamespace

import pytest

from gpumod.runtime import progress
from gpumod.runtime.progress import Countdown, Phases


def notes(monkeypatch, total, parts):
    """What is said as each part, of some size, ends at some second."""
    clock, news = iter([0, *(second for _, second in parts)]), []
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=clock.__next__))
    countdown = Countdown(Phases(lambda _, detail: news.append(detail)), total)
    for size, _ in parts:
        countdown.advance(size)
    return news


def test_a_slow_first_part_is_forgotten_and_the_end_needs_no_word(monkeypatch):
    assert notes(monkeypatch, 100, [(20, 20), (20, 22), (40, 26), (20, 28)]) == [
        "20%, about 80 s left",
        "40%, about 6 s left",
        "80%, about 2 s left",
    ]


@pytest.mark.parametrize(
    ("seconds", "words"), [(0.01, "1 s"), (89, "89 s"), (1800, "30 min"), (9000, "2.5 h")]
)
def test_the_unit_suits_the_time(monkeypatch, seconds, words):
    assert notes(monkeypatch, 2, [(1, seconds)]) == [f"50%, about {words} left"]
