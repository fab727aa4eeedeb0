"""Finds one small step taken without end: bare counting, a growing line, or a sentence with one word swapped."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from midthought.core.loops.loop import BLOCK, SENTENCE_END, Loop, Thresholds, at_sentence_end
from midthought.core.loops.work import is_work, wordiness

_SHORTEST = 3_072
_LONGEST = 32_768
_FEWEST_STEPS = 16
_BARE = re.compile(r"[0-9\s,;.+]*")
_NUMBER = re.compile(r"[0-9]{1,18}")
_LINE = re.compile(r"[^\n]+")

_SHORTEST_SWAPPING = 2_560
_PIECE = 640
_FEWEST_USES = 4
"""A word that a piece uses less often is rare."""
_MOST_DISTINCT = 0.55
_LEAST_FITTING = 0.5
# Sentences with numbers are left to the rules for counters, and a chain of names is data.
_NUMBER_OR_ARROW = re.compile(r"[0-9>\u2190-\u21ff]")


def progression(text: str, end: int, thresholds: Thresholds) -> Loop | None:
    """The loop of bare counting or of a growing line. `text` is the last part of a thought of `end` characters."""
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
    if len(values) < 2 or values[-1] == values[-2]:
        return 0
    step = values[-1] - values[-2]
    backs = range(1, len(values))
    return next((back - 1 for back in backs if values[-back] - values[-back - 1] != step), len(backs))


def swapped_word(text: str, end: int, thresholds: Thresholds) -> Loop | None:
    """The loop of a short sentence that returns with one word changed, and so shares no whole phrase with itself."""
    shortest = max(_SHORTEST_SWAPPING, thresholds.trace)  # a long list of words to check looks the same
    # Trying the far end early saves reading a run that is still too short.
    if len(text) < shortest or not (_swaps(text, 0) and _swaps(text, shortest - _PIECE)):
        return None
    length = _PIECE
    while length + _PIECE <= len(text) and _swaps(text, length):
        length += _PIECE
    if length < shortest or is_work(text, length, thresholds):
        return None
    evidence = f"a sentence with one word swapped for {length:,} characters"
    return Loop(at_sentence_end(text, end, end - length + BLOCK), text[-BLOCK:], evidence)


def _swaps(text: str, back: int) -> bool:
    """Whether the piece that ends `back` characters from the end is a few words again and again, with one gap."""
    piece = text[-back - _PIECE : len(text) - back]
    words = piece.split()
    if len(set(words)) > _MOST_DISTINCT * len(words) or wordiness(piece[-BLOCK:]) <= 0:
        return False
    sentences = [each.split() for each in SENTENCE_END.split(piece)[1:-1]]
    uses = Counter(chain.from_iterable(sentences))
    templates = Counter(_template(each, uses) for each in sentences)
    return sum(len(each) * count for each, count in templates.items() if count > 1) > _LEAST_FITTING * len(words)


def _template(sentence: list[str], uses: Counter[str]) -> tuple[str, ...]:
    """The sentence with its rare words as one gap. It is empty unless they stand together, in a quarter of it."""
    if _NUMBER_OR_ARROW.search("".join(sentence)):
        return ()
    rare = [at for at, word in enumerate(sentence) if uses[word] < _FEWEST_USES]
    if not rare:
        return tuple(sentence)
    is_narrow = rare[-1] - rare[0] < max(1, len(sentence) // 4)
    return (*sentence[: rare[0]], "", *sentence[rare[-1] + 1 :]) if is_narrow else ()
