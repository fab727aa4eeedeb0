"""Weighs a thought block by block. Evidence of a loop rises as phrases return, and drains on new text."""

from midthought.core.loops.loop import BLOCK, Thresholds
from midthought.core.loops.phrases import NUMBER, Phrases
from midthought.core.loops.prose_or_code import Fences, wordiness

_RATE_PER_WORD = 0.55
# Repeated code leaks a little, so that an onset from before a long draft does not outlive it.
_CODE_RATE = -0.05
_MOST_NUMBERS = 256


class Evidence:
    def __init__(self, thresholds: Thresholds) -> None:
        self.mostly_new = True
        """The last block was mostly new, so the text does not end in a verbatim repeat."""
        self.fences = Fences()
        self._thresholds = thresholds
        self._phrases = Phrases(-thresholds.new_text)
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
        """The block before counts too, since a template can be longer than one."""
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
