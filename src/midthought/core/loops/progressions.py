"""Finds text that advances by one fixed step without end: bare counting, or a line that grows by the same piece."""

import re
from collections import Counter
from collections.abc import Sequence

from midthought.core.loops.loop import BLOCK, Loop, Thresholds

_SHORTEST = 3_072
_LONGEST = 32_768
_FEWEST_STEPS = 16
_BARE = re.compile(r"[0-9\s,;.+]*")
_NUMBER = re.compile(r"[0-9]{1,18}")
_LINE = re.compile(r"[^\n]+")


def progression(text: str, end: int, thresholds: Thresholds) -> Loop | None:
    """`text` is the last part of a thought of `end` characters."""
    shortest = max(_SHORTEST, thresholds.checklist)
    recent = text[-_LONGEST:]
    # The last few steps cost little to read, and rule out nearly every text.
    if _counting(recent[-2 * BLOCK :]):
        what, length = "bare counting", _counting(recent)
    elif _growing("\n".join(recent.rsplit("\n", 2 * _FEWEST_STEPS + 4)[1:])):
        what, length = "a line that keeps growing", _growing(recent)
    else:
        return None
    return Loop(end - length, text[-BLOCK:], f"{what} for {length:,} characters") if length >= shortest else None


def _counting(text: str) -> int:
    """The length of the ending that counts."""
    bare = _BARE.match(text[::-1])
    # The last number may be unfinished.
    numbers = list(_NUMBER.finditer(text, len(text) - (bare.end() if bare else 0)))[:-1]
    steps = _equal_steps([int(each[0]) for each in numbers])
    return len(text) - numbers[-steps].start() if steps >= _FEWEST_STEPS else 0


def _growing(text: str) -> int:
    """The length of the ending whose lines grow."""
    lengths = [len(line) for line in text.split("\n")[:-1] if line]
    steps = _equal_steps(lengths)
    if steps < _FEWEST_STEPS or lengths[-1] < lengths[-2]:
        return 0
    lines = list(_LINE.finditer(text, 0, text.rindex("\n")))
    # A path that gains a new name on each line is work.
    gains = [Counter(lines[-back][0]) - Counter(lines[-back - 1][0]) for back in range(1, _FEWEST_STEPS)]
    return len(text) - lines[-steps].start() if all(each == gains[0] for each in gains) else 0


def _equal_steps(values: Sequence[int]) -> int:
    """How many of the last steps are one and the same, and not zero."""
    if len(values) < 2 or not (step := values[-1] - values[-2]):
        return 0
    backs = range(1, len(values))
    return next((back - 1 for back in backs if values[-back] - values[-back - 1] != step), len(backs))
