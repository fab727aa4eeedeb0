"""Finds long prose that adds nothing: a passage that returns with few changes, or an argument in ever new wording."""

from collections import Counter
from itertools import pairwise
from string import punctuation
from typing import NamedTuple

from midthought.core.loops.loop import BLOCK, Loop, Thresholds, at_sentence_end
from midthought.core.loops.verbatim import INTO_NEXT_COPY
from midthought.core.loops.work import is_prose, is_work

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

_ARGUMENT_SPANS = (8_192, 24_576)
_FIRST_TELLING = 1_024
_PIECE = 512
_PUNCTUATION = punctuation.replace("_", "").encode()
_PUNCTUATION_AS_SPACE = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_COMMON = 4
"""A word is common in a span that uses it this often."""
# Even in thoughts that argue in circles and still end well, only about two thirds of the different words are common.
_LEAST_COMMON = 0.75
_LEAST_KEPT = 0.8
_LEAST_VOCABULARY = 64
_MOST_DISTINCT_TRIPLES = 0.65
_MOST_NAMES_AND_NUMBERS = 0.25


class _Stretch(NamedTuple):
    """The end of a text, which repeats what stands one passage before it."""

    start: int
    has_remark: bool
    """Two samples in a row differ."""


def returning_passage(text: str, end: int, thresholds: Thresholds) -> Loop | None:
    """The loop of a passage that keeps returning in order. `text` is the last part of a thought of `end` characters."""
    for period in _periods(text):
        stretch = _stretch(text, period)
        length = len(text) - stretch.start
        # A whole new remark between two copies may be progress, so it earns one more.
        returns = thresholds.returns + 1 if stretch.has_remark else thresholds.returns
        if length < returns * period + INTO_NEXT_COPY or not is_prose(text[-period:]):
            continue
        if not is_work(text, length, thresholds, first_copy=period):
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
            if cost == 0:
                start = at
        at -= _STEP
    return _Stretch(start, any(earlier > start and later - earlier == _STEP for later, earlier in pairwise(changes)))


def reworded_argument(text: str, end: int, thresholds: Thresholds) -> Loop | None:
    """The loop of an argument that goes round in new sentences, and has run out of new words."""
    spans = [span for span in _ARGUMENT_SPANS if thresholds.checklist <= span <= len(text)]
    for span in spans:
        if not _ends_as_it_begins(text[-span:]):
            return None
        if vocabulary := _closed_vocabulary(text[-span:]):
            length = _length_in(vocabulary, text) - _FIRST_TELLING
            if length >= span // 2 and not is_work(text, length, thresholds):
                evidence = f"the same words in other sentences for {length:,} characters"
                return Loop(at_sentence_end(text, end, end - length), text[-BLOCK:], evidence)
    return None


def _words(text: str) -> list[str]:
    """What stands between spaces, or every three characters of a script that has none."""
    words = text.split()
    return words if len(words) > len(text) // 16 else [text[at : at + 3] for at in range(len(text) - 2)]


def _bare_words(text: str) -> list[str]:
    return _words(text.encode(errors="replace").translate(_PUNCTUATION_AS_SPACE).decode())


def _ends_as_it_begins(span: str) -> bool:
    """A cheap test that most sound text fails: the ending takes half of its words from the beginning."""
    ending = set(_words(span[-_PIECE:]))
    return len(ending.difference(_words(span[:_FIRST_TELLING]))) <= len(ending) / 2


def _closed_vocabulary(span: str) -> set[str]:
    """The common words of a span in which nearly all words, and many runs of three, keep returning. Else none."""
    # A search or a trace has few words too. It is full of names and numbers, or combines its words in new ways.
    ending = _bare_words(span[-_FIRST_TELLING:])
    if sum(word[0].isupper() or word[0].isdigit() for word in ending) > _MOST_NAMES_AND_NUMBERS * len(ending):
        return set()
    words = _bare_words(span.lower())
    counts = Counter(words)
    common = {word for word, count in counts.items() if count >= _COMMON}
    if len(common) < max(_LEAST_VOCABULARY, _LEAST_COMMON * len(counts)):
        return set()
    triples = set(map(hash, zip(words, words[1:], words[2:], strict=False)))
    return common if len(triples) <= _MOST_DISTINCT_TRIPLES * len(words) and is_prose(span) else set()


def _length_in(vocabulary: set[str], text: str) -> int:
    """The length of the ending that keeps to this vocabulary."""
    for length in range(0, len(text), _PIECE):
        words = _bare_words(text[-length - _PIECE : len(text) - length].lower())
        if sum(word in vocabulary for word in words) < _LEAST_KEPT * len(words):
            return length
    return len(text)
