"""Weighs a thought block by block. Evidence of a loop rises as its phrases return, and drains on new text."""

import re
from array import array
from zlib import crc32

from midthought.core.loops.loop import BLOCK, NUMBER, Thresholds
from midthought.core.loops.work import Fences, wordiness

_PHRASE_LENGTH = 32
# A phrase starts at each word of four characters or more: half the words, which does as well as all of them.
_AHEAD = f"(?s:(?=([^ ]{{4}}.{{{_PHRASE_LENGTH - 4}}})))"
_ASCII_PHRASE = re.compile(" " + _AHEAD)
# In the scripts from Thai to Khmer, and in CJK, it starts anywhere. This is slow to compile, so it waits for a use.
_ANY_PHRASE = r"[ \u0e00-\u17ff\u2e80-\U0010ffff]" + _AHEAD

_MOST_SLOTS = 8192
_SLOTS_PER_BLOCK = 128

# What a returning phrase scores: much if it was seen a few blocks ago, and a little more for each earlier sighting.
# One that returns from far back for the first time is a quotation, and scores just below zero.
_FAR = 64
_MOST_SIGHTINGS = 16
_BY_DISTANCE = [2 / (1 + (max(blocks, 1) / 4) ** 2) for blocks in range(_FAR)]
_BY_SIGHTINGS = [sightings / 30 - 0.12 for sightings in range(_MOST_SIGHTINGS + 1)]

_RATE_PER_WORD = 0.55
# Repeated code leaks a little, so that an onset from before a long draft does not outlive it.
_CODE_RATE = -0.05
_MOST_NUMBERS = 256


class Evidence:
    """The running evidence that a thought repeats itself, counts, or lists rows of one pattern."""

    def __init__(self, thresholds: Thresholds) -> None:
        self.mostly_new = True
        """The last block was mostly new, so the text does not end in a verbatim repeat."""
        self.fences = Fences()
        self._thresholds = thresholds
        self._phrases = _Phrases(-thresholds.new_text)
        # Two sums, so that an honest enumeration is not thrown away with a loop that follows it.
        self._repeating = _Sum(thresholds.evidence)
        self._counting = _Sum(thresholds.evidence)
        self._alike_since = 0  # From here on, every block resembled earlier ones, be it prose or not.
        self._numbers: set[str] = set()
        self._new_numbers_at = -2 * BLOCK

    def weigh(self, block: str, end: int) -> None:
        self.fences.read(block, end)
        new = -self._thresholds.new_text
        score = self._phrases.score(block)
        self.mostly_new = score is not None and score < new / 2
        if score is None or score <= 0:
            self._alike_since = end
            repeating = counting = new if score is None else score
        else:
            rate = min(score, self._prose_limit(block))
            repeating = min(rate, 0) if self._has_new_numbers(block, end) else rate
            counting = min(rate, self._thresholds.counter)
        self._repeating.add(repeating, end)
        self._counting.add(counting, end)

    def finding(self, end: int) -> tuple[int, str] | None:
        """The rough onset of a loop and what it is like, if there is evidence enough."""
        if self._repeating.level >= self._thresholds.evidence:
            return self._repeating.onset, "the same phrases"
        if self._counting.level >= self._thresholds.evidence:
            return self._counting.onset, "a template with changing numbers"
        if end - self._alike_since >= self._thresholds.structure:
            return self._alike_since, "rows of one pattern"
        return None

    def _prose_limit(self, block: str) -> float:
        return _CODE_RATE if self.fences.inside else max(wordiness(block) * _RATE_PER_WORD, _CODE_RATE)

    def _has_new_numbers(self, block: str, end: int) -> bool:
        """Whether this block or the one before brings a new number. A template can be longer than a block."""
        numbers = NUMBER.findall(block)
        if not self._numbers.issuperset(numbers):
            if len(self._numbers) > _MOST_NUMBERS:
                self._numbers.clear()
            self._numbers.update(numbers)
            self._new_numbers_at = end
        return end - self._new_numbers_at <= BLOCK


class _Sum:
    """A cumulative sum that stops at zero. Where it last left zero is the best guess at the onset."""

    def __init__(self, threshold: float) -> None:
        self.level = 0.0
        self.onset = 0
        # The ceiling lets the level fall soon after an escape, however long the loop was.
        self._ceiling = threshold + 2 * BLOCK

    def add(self, rate: float, end: int) -> None:
        level = self.level + rate * BLOCK
        if level > 0:
            self.level = min(level, self._ceiling)
        else:
            self.level, self.onset = 0, end


class _Phrases:
    """A hash table in which a new phrase evicts the one in its slot. That bounds it, and old phrases fade."""

    def __init__(self, new_score: float) -> None:
        self._new_score = new_score
        self._unfinished = ""
        self._block = 0
        self._tags = array("H", [0])
        self._last_seen = array("I", [0])
        self._sightings = bytearray(1)

    def score(self, block: str) -> float | None:
        """The mean score of the phrases that end in this block, or None if there is nothing to go by."""
        self._block += 1
        if len(self._tags) < _MOST_SLOTS:
            self._grow()
        text = self._normalise(block)
        phrases = _ASCII_PHRASE.findall(text) if text.isascii() else re.findall(_ANY_PHRASE, text)
        if phrases:
            return self._record(phrases) / len(phrases)
        # Text with no long words, such as "1,2,3", is compared with itself.
        return _BY_DISTANCE[0] if self._unfinished in text[:-1] else None

    def _normalise(self, block: str) -> str:
        """Every number reads as 0 and all whitespace as one space, so counters match and indentation does not."""
        # The brackets keep a space at either end.
        text = " ".join(NUMBER.sub("0", f"[{self._unfinished}{block}]").split())[1:-1]
        if not text.isascii():
            text = text.encode(errors="replace").decode()  # A lone surrogate cannot be hashed as UTF-8.
        self._unfinished = text[-_PHRASE_LENGTH:]
        return text

    def _record(self, phrases: list[str]) -> float:
        tags, last_seen, sightings, now = self._tags, self._last_seen, self._sightings, self._block
        mask, new_score, total = len(tags) - 1, self._new_score, 0.0
        # Python's own hash differs between processes, and so would the collisions.
        for digest in map(crc32, map(str.encode, phrases)):
            slot, tag = digest & mask, digest >> 16
            if tags[slot] == tag:
                seen, distance = sightings[slot], now - last_seen[slot]
                total += _BY_SIGHTINGS[seen] + (_BY_DISTANCE[distance] if distance < _FAR else 0)
                if seen < _MOST_SIGHTINGS:
                    sightings[slot] = seen + 1
            else:
                total += new_score
                tags[slot], sightings[slot] = tag, 1
            last_seen[slot] = now
        return total

    def _grow(self) -> None:
        while len(self._tags) < self._block * _SLOTS_PER_BLOCK:
            # With a copy in each half, a phrase is found whatever the next bit of its hash.
            self._tags *= 2
            self._last_seen *= 2
            self._sightings *= 2
