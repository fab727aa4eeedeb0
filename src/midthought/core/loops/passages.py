"""Finds a long passage of prose that keeps returning, in order, with few changes."""

import re
from itertools import pairwise
from string import digits
from typing import NamedTuple

from midthought.core.loops.loop import BLOCK, NUMBER, Loop, Thresholds, at_sentence_end
from midthought.core.loops.verbatim import INTO_NEXT_COPY
from midthought.core.loops.work import wordiness

_SHORTEST = 1_024
_LONGEST = 32_768
_PROBE = 48
_PROBES = (_PROBE, 2 * _PROBE, 3 * _PROBE)
# Going back, a sample is taken at each step and looked for one passage earlier, give or take what was inserted.
_SAMPLE = 32
_STEP = 64
_DRIFT = 256
_COST_OF_A_CHANGE = 3
_MOST_COST = 12
_TOKEN = re.compile(r"\w+")


class _Stretch(NamedTuple):
    """The end of a text, which repeats what stands `period` characters before it."""

    start: int
    period: int
    changes: list[int]
    """Where the samples are that differ, the last first."""


def returning_passage(text: str, end: int, thresholds: Thresholds) -> Loop | None:
    """`text` is the last part of a thought of `end` characters."""
    for period in _periods(text):
        stretch = _stretch(text, period)
        length = len(text) - stretch.start
        # A whole new remark between two copies may be progress, so it earns one more.
        has_remark = any(later - earlier == _STEP for later, earlier in pairwise(stretch.changes))
        if length < (thresholds.returns + has_remark) * period + INTO_NEXT_COPY or not _is_prose(text[-period:]):
            continue
        if length >= _patience(text, stretch, thresholds):
            evidence = f"{length // period + 1:,} near copies of a {period:,}-character passage"
            return Loop(at_sentence_end(text, end, end - length), text[-period:], evidence)
    return None


def _periods(text: str) -> list[int]:
    """How far back the last words were last said. A change may fall on any one probe."""
    starts = (len(text) - back for back in _PROBES if back < len(text))
    found = ((at, text.rfind(text[at : at + _PROBE], max(0, at - _LONGEST), at + _PROBE - 1)) for at in starts)
    return sorted({at - earlier for at, earlier in found if earlier >= 0 and at - earlier >= _SHORTEST})


def _stretch(text: str, period: int) -> _Stretch:
    start, offset, cost, changes = len(text), period, 0, list[int]()
    at = len(text) - _SAMPLE
    while at >= offset and cost < _MOST_COST:
        sample, expected = text[at : at + _SAMPLE], at - offset
        if not text.startswith(sample, expected):
            expected = text.find(sample, max(0, expected - _DRIFT), min(expected + _DRIFT, at - _SHORTEST // 2))
        if expected < 0:
            cost += _COST_OF_A_CHANGE
            changes.append(at)
        else:
            offset, cost = at - expected, max(0, cost - 1)
            start = start if cost else at
        at -= _STEP
    return _Stretch(start, period, [each for each in changes if each > start])


def _is_prose(passage: str) -> bool:
    """Code and data are copied again and again on the way to an answer."""
    blocks = range(0, len(passage), 2 * BLOCK)
    return "```" not in passage and sum(wordiness(passage[at : at + BLOCK]) > 0 for at in blocks) * 4 > 3 * len(blocks)


def _patience(text: str, stretch: _Stretch, thresholds: Thresholds) -> int:
    """Copies that differ in their numbers are a trace, and those that bring new words a checklist."""
    # A little more than one copy, so that its two ends, which may be pieces of words, can be dropped.
    split = len(text) - stretch.period - _DRIFT
    earlier, last = text[max(0, stretch.start - stretch.period) : split], text[split:]
    if " ".join(NUMBER.findall(last.strip(digits))) not in " ".join(NUMBER.findall(earlier)):
        return thresholds.trace
    return 0 if set(_TOKEN.findall(earlier)).issuperset(_TOKEN.findall(last)[1:-1]) else thresholds.checklist
