"""Recognises honest repetition: code, tables and data by their look, traces and checklists by what they add."""

import re
from collections import Counter
from itertools import pairwise

from midthought.core.loops.loop import BLOCK, NUMBER, SENTENCE_END, Thresholds

# Two words in a row, or three characters of another script. Arrows and box drawing are no script.
_WORD_GAP = re.compile(r"[a-z,] [a-z]|[^\x00-\x7f\u2000-\u2bff]{3}")
_CODE_MARK = re.compile(r"[_|{};]|\w[(\[.]\w")

_FENCE = re.compile(r"(?P<own_line>\n[ \t>*-]*)?```(?P<language>[\w+#-]*)[ \t\r]*\n")
_LONGEST_FENCE_LINE = 48
# A fence that was never closed must not shelter the rest of the thought.
_LONGEST_CODE_BLOCK = 16_384

_TOO_SHORT_TO_JUDGE = 1_024
_RECENT = 768
_TOKEN = re.compile(r"\w+")
_LONGEST_NUMBER = 18
_LONGEST_SENTENCE = 40
_SHORTEST_CASE = 128


def wordiness(block: str) -> float:
    """Above five for 128 characters of plain sentences, and zero or less for most code and data."""
    return len(_WORD_GAP.findall(block)) - 1.5 * len(_CODE_MARK.findall(block)) - 1


def is_prose(text: str) -> bool:
    """Whether the text is mostly sentences. Code and data are copied again and again on the way to an answer."""
    starts = range(0, len(text), 2 * BLOCK)
    return "```" not in text and sum(wordiness(text[at : at + BLOCK]) > 0 for at in starts) > 0.75 * len(starts)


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


def is_work(text: str, length: int, thresholds: Thresholds, first_copy: int = 2 * BLOCK) -> bool:
    """Whether the last `length` characters, which read as a loop, may be a trace or a checklist that needs time."""
    if length >= max(thresholds.trace, thresholds.checklist):
        return False
    if length < _TOO_SHORT_TO_JUDGE:
        return True
    stretch = text[-length - first_copy :]
    recent = max(_RECENT, first_copy)
    if length < _limit_for_lines(stretch[:-recent], stretch[-recent:], thresholds):
        return True
    # However long the cases are, the later half holds a whole one.
    half = max(recent, length // 2)
    return length < _limit_for_cases(text[-2 * length - first_copy : -half], stretch[-half:], thresholds)


def _limit_for_lines(earlier: str, recent: str, thresholds: Thresholds) -> int:
    """How long text may go on whose every few lines bring something new."""
    new = _new_tokens(earlier, recent)
    numbers = [int(token) for token in new if token.isdecimal() and len(token) <= _LONGEST_NUMBER]
    if len({second - first for first, second in pairwise(numbers)}) > 1:
        return thresholds.trace
    # A grid or an automaton has few values, and a walk over pairs few names. What is new is how they combine.
    sentences = set(SENTENCE_END.split(recent)[1:-1])
    varies_numbers = len(sentences) >= len({NUMBER.sub("0", each) for each in sentences}) + 3
    is_new = len(sentences) >= 4 and sum(each not in earlier for each in sentences) >= 0.75 * len(sentences)
    return thresholds.checklist if len(new) >= 2 or varies_numbers or is_new else 0


def _limit_for_cases(earlier: str, later: str, thresholds: Thresholds) -> int:
    """How long text may go on that is the same each time but for a number or a word in one of its sentences."""
    before, after = SENTENCE_END.split(earlier), SENTENCE_END.split(later)[1:-1]
    if steps := _new_steps(before, after):
        return thresholds.trace if len(later) > steps * _SHORTEST_CASE else thresholds.checklist
    new = set(after).difference(before)
    if not new:
        return 0
    old_frames = {frame for each in set(before) for frame in _frames(each)}
    swapped = sum(not old_frames.isdisjoint(_frames(each)) for each in new)
    return thresholds.checklist if swapped > 0.75 * len(new) else 0


def _new_steps(before: list[str], after: list[str]) -> int:
    """How many later sentences differ from another only in their numbers. Zero if they came in that order before."""
    if _numbers(after) in _numbers(before):
        return 0
    forms = {each: NUMBER.sub("0", each) for each in {*before, *after}}
    versions = Counter(forms.values())
    old_steps, steps = ([each for each in part if versions[forms[each]] > 1] for part in (before, after))
    return 0 if _numbers(steps) in _numbers(old_steps) else len(steps)


def _numbers(sentences: list[str]) -> str:
    return "".join(f" {number} " for number in NUMBER.findall(" ".join(sentences)))


def _new_tokens(earlier: str, recent: str) -> list[str]:
    known = set(_TOKEN.findall(earlier))
    # The first and last may be pieces of words.
    return [token for token in dict.fromkeys(_TOKEN.findall(recent)[1:-1]) if token not in known]


def _frames(sentence: str) -> list[tuple[str, ...]]:
    """The sentence with each of its words blanked in turn. Two that differ in one word have a frame in common."""
    words = sentence.split()
    if len(words) > _LONGEST_SENTENCE:
        return []
    return [(*words[:at], "", *words[at + 1 :]) for at in range(len(words))]
