"""Weighs a thought block by block. Evidence of a loop rises as phrases return, and drains on new text."""

from midthought.loops.phrases import NUMBER, Phrases
from midthought.loops.texture import Fences, wordiness
from midthought.loops.thresholds import Thresholds

BLOCK = 128

_RATE_PER_WORD = 0.55
_FENCED_SHARE = 0.05
# Repeated code leaks a little, so that an onset from before a long draft does not outlive it.
_CODE_RATE = -0.05
_MOST_NUMBERS = 256


class Evidence:
    """A cumulative sum that stops at zero. Where it last left zero is the best guess at the onset."""

    def __init__(self, thresholds: Thresholds) -> None:
        self.all_new = True
        """The last block was nearly all new, so the text does not end in a verbatim repeat."""
        self.fences = Fences()
        self._thresholds = thresholds
        self._phrases = Phrases(-thresholds.new_text)
        self._level = 0.0
        self._onset = 0
        self._alike_since = 0  # From here on, every block resembled earlier ones, be it prose or not.
        self._numbers: set[str] = set()
        self._counting_blocks = 0

    def weigh(self, block: str, end: int) -> None:
        self.fences.read(block, end)
        new = -self._thresholds.new_text
        score = self._phrases.score(block)
        self.all_new = score is not None and score < 0.8 * new
        if score is None or score <= 0:
            self._alike_since = end
            rate = new if score is None else score
        else:
            rate = min(score, self._prose_limit(block), self._counter_limit(block))
        # The ceiling lets the evidence fall soon after an escape, however long the loop was.
        self._level = min(self._level + rate * BLOCK, self._thresholds.evidence + 2 * BLOCK)
        if self._level <= 0:
            self._level, self._onset = 0, end

    def finding(self, end: int) -> tuple[int, str] | None:
        """The rough onset of a loop and what it is like, if there is evidence enough."""
        if self._level >= self._thresholds.evidence:
            return self._onset, "a template with changing numbers" if self._counting_blocks else "the same phrases"
        if end - self._alike_since >= self._thresholds.structure:
            return self._alike_since, "rows of one pattern"
        return None

    def _prose_limit(self, block: str) -> float:
        rate = wordiness(block) * _RATE_PER_WORD * (_FENCED_SHARE if self.fences.inside else 1)
        return max(rate, _CODE_RATE)

    def _counter_limit(self, block: str) -> float:
        numbers = NUMBER.findall(block)
        if self._numbers.issuperset(numbers):
            self._counting_blocks = max(0, self._counting_blocks - 1)
        else:
            if len(self._numbers) > _MOST_NUMBERS:
                self._numbers.clear()
            self._numbers.update(numbers)
            self._counting_blocks = 2  # A template can be longer than a block.
        return self._thresholds.counter if self._counting_blocks else float("inf")
