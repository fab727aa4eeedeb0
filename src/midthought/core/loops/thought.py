"""Applies the rules for thoughts, to a stream or to a finished text."""

from collections import deque
from itertools import islice

from midthought.core.loops.loop import BLOCK, DEFAULT, BlockDetector, Loop, Thresholds, at_sentence_end
from midthought.core.loops.passages import returning_passage, reworded_argument
from midthought.core.loops.phrases import Evidence
from midthought.core.loops.progressions import progression, swapped_word
from midthought.core.loops.verbatim import blank_loop, final_repeat, verbatim_loop
from midthought.core.loops.work import is_work

WINDOW = 65_536
"""The text that is kept. A verbatim unit must fit in it twice."""

# A long unit takes long to prove, so the whole window is searched only now and then.
_NEAR_BLOCKS = 32
_FAR_SEARCH_EVERY = 1024
_SLOW_SEARCH_EVERY = 512
_SWAP_SEARCH_EVERY = 2048
_ARGUMENT_SEARCH_EVERY = 4096

_SCRAP = 16
_SCRAPS_FROM = range(-500, -_SCRAP, 40)
_RECENT = 16_384


class LoopDetector(BlockDetector):
    """Watches one thought as it streams: `feed` returns a `Loop` once the thought is going nowhere."""

    def __init__(self, thresholds: Thresholds = DEFAULT) -> None:
        super().__init__(BLOCK)
        self._thresholds = thresholds
        self._evidence = Evidence(thresholds)
        self._window: deque[str] = deque(maxlen=WINDOW // BLOCK)
        self._blank_since = 0
        self._next_judgement = 0

    def _examine(self, block: str, end: int) -> Loop | None:
        self._window.append(block)
        self._evidence.weigh(block, end)
        if visible := len(block.rstrip()):
            self._blank_since = end - BLOCK + visible
        if self._evidence.mostly_new:
            return self._reworded(end)
        return self._repeated(end) or self._reworded(end)

    def _repeated(self, end: int) -> Loop | None:
        return self._blank(end) or self._verbatim(end) or self._approximate(end) or self._slow(end)

    def _blank(self, end: int) -> Loop | None:
        return blank_loop(self._blank_since, end) if end - self._blank_since >= self._thresholds.blank else None

    def _verbatim(self, end: int) -> Loop | None:
        fenced = self._evidence.fences.inside
        if end % _FAR_SEARCH_EVERY:
            near = "".join(islice(self._window, max(0, len(self._window) - _NEAR_BLOCKS), None))
            if verbatim_loop(near, end, self._thresholds, fenced=fenced) is None:
                return None
        return verbatim_loop("".join(self._window), end, self._thresholds, fenced=fenced)

    def _approximate(self, end: int) -> Loop | None:
        finding = self._evidence.finding(end)
        if finding is None or end < self._next_judgement:
            return None
        # The longer that work has gone on, the more it costs to judge, and the less often it is.
        self._next_judgement = end + (end - finding[0]) // 64
        return _approximate_loop("".join(self._window), end, *finding, self._thresholds)

    def _slow(self, end: int) -> Loop | None:
        if end % _SLOW_SEARCH_EVERY or self._evidence.fences.inside:
            return None
        text = "".join(self._window)
        if loop := returning_passage(text, end, self._thresholds):
            # Exact copies have an exact onset.
            return verbatim_loop(text, end, self._thresholds, fenced=False) or loop
        return progression(text, end, self._thresholds)

    def _reworded(self, end: int) -> Loop | None:
        """The loops whose phrases are new."""
        if end % _SWAP_SEARCH_EVERY or self._evidence.fences.inside:
            return None
        text = "".join(self._window)
        loop = swapped_word(text, end, self._thresholds)
        if loop or end % _ARGUMENT_SEARCH_EVERY:
            return loop
        return reworded_argument(text, end, self._thresholds)


def final_loop(text: str, thresholds: Thresholds = DEFAULT) -> Loop | None:
    """The loop that the text ends in. One that the model escaped does not count."""
    if len(text) < DEFAULT.verbatim_words:
        return None
    visible = text.rstrip()
    if len(text) - len(visible) >= DEFAULT.blank:
        return blank_loop(len(visible), len(text))
    # A cut can leave half a character, and a harness can add a newline.
    visible = visible.rstrip("\ufffd")
    if loop := _final_verbatim(visible):
        return loop
    # The whole text is weighed only to find the onset of a loop that its ending has shown.
    is_echo = _ends_in_echoes(visible) and _final_approximate(visible[-_RECENT:], DEFAULT)
    if is_echo and (loop := _final_approximate(visible, thresholds)):
        return loop
    for rule in (returning_passage, progression, swapped_word, reworded_argument):
        if loop := rule(visible, len(visible), thresholds):
            return None if _ends_in_a_fence(visible) else loop
    return None


def _final_verbatim(text: str) -> Loop | None:
    if text.find(text[-BLOCK:], 0, -1) < 0:
        return None
    return verbatim_loop(text, len(text), DEFAULT, fenced=_ends_in_a_fence(text))


def _ends_in_a_fence(text: str) -> bool:
    return text.count("```") % 2 == 1


def _ends_in_echoes(text: str) -> bool:
    """A cheap test of whether, but for their digits, several scraps of the ending occur again and again."""
    recent = text[-_RECENT:].encode(errors="replace").translate(None, b"0123456789")
    return sum(recent.count(recent[start : start + _SCRAP]) > 3 for start in _SCRAPS_FROM) >= 4


def _final_approximate(text: str, thresholds: Thresholds) -> Loop | None:
    evidence = Evidence(thresholds)
    # The blocks are aligned with the end, which is the part that decides.
    first = len(text) % BLOCK
    evidence.fences.read(text[:first], first)
    for start in range(first, len(text), BLOCK):
        evidence.weigh(text[start : start + BLOCK], start + BLOCK)
    finding = evidence.finding(len(text))
    return finding and _approximate_loop(text, len(text), *finding, thresholds)


def _approximate_loop(text: str, end: int, onset: int, what: str, thresholds: Thresholds) -> Loop | None:
    """The loop that the evidence points to, unless it is work. `onset` is right to within a block or so."""
    # Phrases often give a verbatim loop away first. Its onset can still be told to the character.
    repeat = final_repeat(text, max(BLOCK, (end - onset) // 3))
    if repeat and repeat.length >= len(repeat.unit):
        return repeat.as_loop(end)
    if is_work(text, end - onset, thresholds):
        return None
    return Loop(at_sentence_end(text, end, onset), text[-BLOCK:], f"{what} for {end - onset:,} characters")
