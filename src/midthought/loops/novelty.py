"""Tells lines that only look alike from lines that say the same: a hand trace and a checklist bring new values."""

import re
from itertools import pairwise

from midthought.loops.thresholds import Thresholds

_RECENT = 1_024
_FIRST_COPY = 256
_TOKEN = re.compile(r"\w+")
_LONGEST_NUMBER = 18


def is_work(text: str, length: int, thresholds: Thresholds) -> bool:
    """Whether the last `length` characters, which read as a loop, should be given more time."""
    if length >= max(thresholds.trace, thresholds.checklist):
        return False
    if length < _RECENT:
        return True
    earlier = set(_TOKEN.findall(text[-length - _FIRST_COPY : -_RECENT * 3 // 4]))
    # The first and last may be pieces of words.
    new = [token for token in dict.fromkeys(_TOKEN.findall(text[-_RECENT * 3 // 4 :])[1:-1]) if token not in earlier]
    numbers = [int(token) for token in new if token.isdecimal() and len(token) <= _LONGEST_NUMBER]
    only_counts = len({second - first for first, second in pairwise(numbers)}) <= 1
    return len(new) >= 2 and length < (thresholds.checklist if only_counts else thresholds.trace)
