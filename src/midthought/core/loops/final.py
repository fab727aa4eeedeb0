"""Judges a finished text."""

from midthought.core.loops.approximate import approximate_loop
from midthought.core.loops.evidence import Evidence
from midthought.core.loops.loop import BLOCK, DEFAULT, Loop, Thresholds
from midthought.core.loops.passages import returning_passage
from midthought.core.loops.progressions import progression
from midthought.core.loops.verbatim import blank_loop, verbatim_loop

_SCRAP = 16
_SCRAPS_FROM = range(-500, -_SCRAP, 40)
_RECENT = 16_384


def final_loop(text: str, thresholds: Thresholds = DEFAULT) -> Loop | None:
    """The loop that the text ends in. One that the model escaped does not count."""
    if len(text) < DEFAULT.verbatim_words:
        return None
    visible = text.rstrip()
    if len(text) - len(visible) >= DEFAULT.blank:
        return blank_loop(len(visible), len(text))
    # A cut can leave half a character, and a harness can add a newline.
    visible = visible.rstrip("\ufffd")
    if loop := _verbatim(visible):
        return loop
    # The whole text is weighed only to find the onset of a loop that its ending has shown.
    is_echo = _ends_in_echoes(visible) and _approximate(visible[-_RECENT:], DEFAULT)
    if is_echo and (loop := _approximate(visible, thresholds)):
        return loop
    end = len(visible)
    loop = returning_passage(visible, end, thresholds) or progression(visible, end, thresholds)
    return None if loop and _ends_in_a_fence(visible) else loop


def _verbatim(text: str) -> Loop | None:
    if text.find(text[-BLOCK:], 0, -1) < 0:
        return None
    return verbatim_loop(text, len(text), DEFAULT, fenced=_ends_in_a_fence(text))


def _ends_in_a_fence(text: str) -> bool:
    return text.count("```") % 2 == 1


def _ends_in_echoes(text: str) -> bool:
    """A cheap gate: but for their digits, do several scraps of the ending occur again and again?"""
    recent = text[-_RECENT:].encode(errors="replace").translate(None, b"0123456789")
    return sum(recent.count(recent[start : start + _SCRAP]) > 3 for start in _SCRAPS_FROM) >= 4


def _approximate(text: str, thresholds: Thresholds) -> Loop | None:
    evidence = Evidence(thresholds)
    # The blocks are aligned with the end, which is the part that decides.
    first = len(text) % BLOCK
    evidence.fences.read(text[:first], first)
    for start in range(first, len(text), BLOCK):
        evidence.weigh(text[start : start + BLOCK], start + BLOCK)
    finding = evidence.finding(len(text))
    return finding and approximate_loop(text, len(text), *finding, thresholds)
