"""Describes a loop whose copies differ, and tells it from a hand trace or a checklist, which bring new values."""

import re
from itertools import pairwise

from midthought.core.loops.loop import BLOCK, Loop, Thresholds
from midthought.core.loops.phrases import NUMBER
from midthought.core.loops.verbatim import final_repeat

_RECENT = 1_024
_JUDGED = 768
_FIRST_COPY = 256
_TOKEN = re.compile(r"\w+")
_LONGEST_NUMBER = 18
_SENTENCE_END = re.compile(r"\n+|[.?!]\s+|[\u3002\uff01\uff1f]")


def approximate_loop(text: str, end: int, onset: int, what: str, thresholds: Thresholds) -> Loop | None:
    """`text` is the last part of a thought of `end` characters, and `onset` is right to within a block or so."""
    # Phrases often give a verbatim loop away first. Its onset can still be told to the character.
    repeat = final_repeat(text, max(BLOCK, (end - onset) // 3))
    if repeat and repeat.length >= len(repeat.unit):
        return repeat.as_loop(end)
    if _is_work(text, end - onset, thresholds):
        return None
    return Loop(at_sentence_end(text, end, onset), text[-BLOCK:], f"{what} for {end - onset:,} characters")


def at_sentence_end(text: str, end: int, onset: int) -> int:
    """The onset, moved on to where a rewind can cut."""
    start = onset - (end - len(text))
    found = _SENTENCE_END.search(text, start, start + 2 * BLOCK) if start >= 0 else None
    return onset + found.end() - start if found else onset


def _is_work(text: str, length: int, thresholds: Thresholds) -> bool:
    """Whether the last `length` characters, which read as a loop, should be given more time."""
    if length >= max(thresholds.trace, thresholds.checklist):
        return False
    if length < _RECENT:
        return True
    earlier, recent = text[-length - _FIRST_COPY : -_JUDGED], text[-_JUDGED:]
    return length < max(_for_new_values(earlier, recent, thresholds), _for_new_lines(earlier, recent, thresholds))


def _for_new_values(earlier: str, recent: str, thresholds: Thresholds) -> int:
    known = set(_TOKEN.findall(earlier))
    # The first and last may be pieces of words.
    new = [token for token in dict.fromkeys(_TOKEN.findall(recent)[1:-1]) if token not in known]
    if len(new) < 2:
        return 0
    numbers = [int(token) for token in new if token.isdecimal() and len(token) <= _LONGEST_NUMBER]
    only_counts = len({second - first for first, second in pairwise(numbers)}) <= 1
    return thresholds.checklist if only_counts else thresholds.trace


def _for_new_lines(earlier: str, recent: str, thresholds: Thresholds) -> int:
    """A grid or an automaton has few values, and a walk over pairs few names. What is new is how they combine."""
    sentences = set(_SENTENCE_END.split(recent)[1:-1])
    forms = {NUMBER.sub("0", each) for each in sentences}
    varies_numbers = len(sentences) >= len(forms) + 3
    is_new = len(sentences) >= 4 and sum(each not in earlier for each in sentences) * 4 >= 3 * len(sentences)
    return thresholds.checklist if varies_numbers or is_new else 0
