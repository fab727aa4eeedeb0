"""Recognises work that repeats honestly: code, tables and data by their look, traces and checklists by their news."""

import re
from itertools import pairwise

from midthought.core.loops.loop import NUMBER, SENTENCE_END, Thresholds

# Two words in a row, or three characters of another script. Arrows and box drawing are no script.
_WORD_GAP = re.compile(r"[a-z,] [a-z]|[^\x00-\x7f\u2000-\u2bff]{3}")
_CODE_MARK = re.compile(r"[_|{};]|\w[(\[.]\w")

_FENCE = re.compile(r"(?P<own_line>\n[ \t>*-]*)?```(?P<language>[\w+#-]*)[ \t\r]*\n")
_LONGEST_FENCE_LINE = 48
# A fence that was never closed must not shelter the rest of the thought.
_LONGEST_CODE_BLOCK = 16_384

_RECENT = 1_024
_JUDGED = 768
_FIRST_COPY = 256
_TOKEN = re.compile(r"\w+")
_LONGEST_NUMBER = 18


def wordiness(block: str) -> float:
    """Above five for 128 characters of plain sentences, and zero or less for most code and data."""
    return len(_WORD_GAP.findall(block)) - 1.5 * len(_CODE_MARK.findall(block)) - 1


class Fences:
    """Follows Markdown's code fences through a stream."""

    def __init__(self) -> None:
        self.inside = False
        self._opened_at = 0
        self._before = "\n"

    def read(self, block: str, end: int) -> None:
        text = self._before + block
        if "```" in text:
            for fence in _FENCE.finditer(text):
                if fence.end() > len(self._before):
                    self.inside = bool(fence["language"] or (fence["own_line"] and not self.inside))
                    self._opened_at = end
        if end - self._opened_at > _LONGEST_CODE_BLOCK:
            self.inside = False
        self._before = text[-_LONGEST_FENCE_LINE:]


def is_work(text: str, length: int, thresholds: Thresholds) -> bool:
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
    sentences = set(SENTENCE_END.split(recent)[1:-1])
    forms = {NUMBER.sub("0", each) for each in sentences}
    varies_numbers = len(sentences) >= len(forms) + 3
    is_new = len(sentences) >= 4 and sum(each not in earlier for each in sentences) * 4 >= 3 * len(sentences)
    return thresholds.checklist if varies_numbers or is_new else 0
