"""Decides when verbatim repetition at the end of a thought is a loop."""

from midthought.loops.loop import Loop
from midthought.loops.period import final_repeat, has_words
from midthought.loops.thresholds import Thresholds

# A long unit is a loop after two whole copies and this much of a third.
_INTO_THIRD_COPY = 1000


def verbatim_loop(text: str, end: int, thresholds: Thresholds, *, fenced: bool) -> Loop | None:
    """`text` is the last part of a thought of `end` characters."""
    repeat = final_repeat(text, thresholds.verbatim_words)
    if repeat is None:
        return None
    shortest = thresholds.verbatim_words if has_words(repeat.unit) and not fenced else thresholds.verbatim_data
    period = len(repeat.unit)
    return repeat.as_loop(end) if repeat.length >= max(shortest, period + min(period, _INTO_THIRD_COPY)) else None


def blank_loop(onset: int, end: int) -> Loop:
    return Loop(onset, " ", f"{end - onset:,} characters of whitespace")
