"""Finds a unit that repeats verbatim at the end of a text, and decides when that is a loop."""

import re
from typing import NamedTuple

from midthought.core.loops.loop import Loop, Thresholds

# A long unit is a loop after two whole copies and this much of a third.
INTO_NEXT_COPY = 1000
# A long unit can hold repeats of its own, which are found first.
_MOST_UNITS_TRIED = 8
_LETTER = re.compile(r"[^\W\d_]")
_SPACE_OR_OTHER_SCRIPT = re.compile(r"[^!-~]")


class Repeat(NamedTuple):
    unit: str
    length: int
    """The characters that follow the first copy of the unit."""

    def as_loop(self, end: int) -> Loop:
        copies = self.length // len(self.unit) + 1
        return Loop(end - self.length, self.unit, f"{copies:,} verbatim copies of a {len(self.unit):,}-character unit")


def final_repeat(text: str, at_least: int) -> Repeat | None:
    """The shortest unit that the last `at_least` characters repeat."""
    # Searching forwards takes linear time. `rfind` is quadratic on just this kind of text.
    backwards = text[::-1]
    period = backwards.find(backwards[:at_least], 1)
    if period < 0:
        return None
    length = _shared_start(backwards, backwards[period:])
    onset = len(text) - length
    return Repeat(text[onset - period : onset], length)


def has_words(unit: str) -> bool:
    """False for what fills data: zeros, dots, or the `AAAA` of base64."""
    return bool(_LETTER.search(unit) and _SPACE_OR_OTHER_SCRIPT.search(unit))


def _shared_start(one: str, other: str) -> int:
    """The length of the common prefix, by bisection, so that the comparing is done in C."""
    low, high = 0, len(other)
    while low < high:
        middle = (low + high + 1) // 2
        if one.startswith(other[low:middle], low):
            low = middle
        else:
            high = middle - 1
    return low


def verbatim_loop(text: str, end: int, thresholds: Thresholds, *, fenced: bool) -> Loop | None:
    """The loop of a unit that has repeated long enough. `text` is the last part of a thought of `end` characters."""
    at_least = thresholds.verbatim_words
    for _ in range(_MOST_UNITS_TRIED):
        repeat = final_repeat(text, at_least)
        if repeat is None:
            break
        if repeat.length >= _proof_length(repeat.unit, thresholds, fenced=fenced):
            return repeat.as_loop(end)
        at_least = repeat.length + 1
    return None


def _proof_length(unit: str, thresholds: Thresholds, *, fenced: bool) -> int:
    shortest = thresholds.verbatim_words if has_words(unit) and not fenced else thresholds.verbatim_data
    return max(shortest, len(unit) + min(len(unit), INTO_NEXT_COPY))


def blank_loop(onset: int, end: int) -> Loop:
    return Loop(onset, " ", f"{end - onset:,} characters of whitespace")
