"""Describes a loop whose copies differ, and places its onset where a rewind can cut."""

import re

from midthought.loops.evidence import BLOCK
from midthought.loops.loop import Loop
from midthought.loops.novelty import is_work
from midthought.loops.period import final_repeat
from midthought.loops.thresholds import Thresholds

_SENTENCE_END = re.compile(r"\n+|[.?!]\s+|[\u3002\uff01\uff1f]")


def loose_loop(text: str, end: int, onset: int, what: str, thresholds: Thresholds) -> Loop | None:
    """`text` is the last part of a thought of `end` characters, and `onset` is right to within a block or so."""
    # Phrases often give a verbatim loop away first. Its onset can still be told to the character.
    repeat = final_repeat(text, max(BLOCK, (end - onset) // 3))
    if repeat and repeat.length >= len(repeat.unit):
        return repeat.as_loop(end)
    if is_work(text, end - onset, thresholds):
        return None
    start = onset - (end - len(text))
    if start >= 0 and (sentence_end := _SENTENCE_END.search(text, start, start + 2 * BLOCK)):
        onset += sentence_end.end() - start
    return Loop(onset, text[-BLOCK:], f"{what} for {end - onset:,} characters")
