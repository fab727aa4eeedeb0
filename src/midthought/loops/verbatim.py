"""Decides when verbatim repetition at the end of a thought is a loop."""

from midthought.loops.loop import Loop
from midthought.loops.period import final_repeat, has_words
from midthought.loops.thresholds import Thresholds

# A long unit is a loop after two whole copies and this much of a third.
_INTO_THIRD_COPY = 1000
# A long unit can hold repeats of its own, which are found first.
_MOST_UNITS_TRIED = 8


def verbatim_loop(text: str, end: int, thresholds: Thresholds, *, fenced: bool) -> Loop | None:
    """`text` is the last part of a thought of `end` characters."""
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
    return max(shortest, len(unit) + min(len(unit), _INTO_THIRD_COPY))


def blank_loop(onset: int, end: int) -> Loop:
    return Loop(onset, " ", f"{end - onset:,} characters of whitespace")
