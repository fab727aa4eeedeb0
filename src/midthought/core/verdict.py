"""The one judge, for live traffic and archived sessions alike."""

from enum import StrEnum

from midthought.core.markup.thoughts import is_notice
from midthought.core.turn import Ending, Turn

NEAR_MISS = 0.8
"""A healthy reply that used this share of its cap was close to being cut."""
_WINDOW_SLACK = 4  # servers count the last token, and a few of the template's, differently


class Verdict(StrEnum):
    ANSWERED = "answered"
    CUT_DRAFT = "cut_draft"
    LOOP = "loop"
    CUT_CALL = "cut_call"
    LEAKED_CALL = "leaked_call"
    CUT_TEXT = "cut_text"
    SILENT = "silent"
    DROPPED = "dropped"
    CONTEXT_FULL = "context_full"
    REFUSED = "refused"
    UNKNOWN = "unknown"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_STOP, _ANSWERED = Ending.STOP, Verdict.ANSWERED
_MEANINGS = {
    Verdict.ANSWERED: "the model answered",
    Verdict.CUT_DRAFT: "the cap cut a thought that was still progressing",
    Verdict.LOOP: "the model fell into a loop",
    Verdict.CUT_CALL: "the reply ended inside a tool call",
    Verdict.LEAKED_CALL: "a tool call came out as text",
    Verdict.CUT_TEXT: "the cap cut the visible answer",
    Verdict.SILENT: "the model stopped with nothing usable",
    Verdict.DROPPED: "the reply broke off",
    Verdict.CONTEXT_FULL: "the context window is full",
    Verdict.REFUSED: "the model refused",
    Verdict.UNKNOWN: "too little is recorded to judge the reply",
}


def judge(turn: Turn, cap: int | None = None, window: int | None = None) -> Verdict:
    """Weighs content, usage and the finish reason together, because servers mislabel endings."""
    # Nearly every turn of an archive is a clean stop in a whole call, with no limit known to set against it.
    if turn.ending is _STOP and not (cap or window or turn.loop) and len(turn.calls) == 1 and turn.calls[0].whole:
        return _ANSWERED
    if turn.ending is Ending.REFUSAL:
        return Verdict.REFUSED
    if turn.loop or turn.ending is Ending.REPETITION:
        return Verdict.LOOP
    if turn.ending is Ending.DROPPED:
        return Verdict.DROPPED
    if filled_window(turn, cap, window):
        return Verdict.CONTEXT_FULL
    if turn.ending is Ending.BROKEN_CALL or not all(call.whole for call in turn.calls):
        return Verdict.CUT_CALL
    if turn.leaked_call is not None:
        return Verdict.LEAKED_CALL
    if hit_cap(turn, cap):
        if turn.calls:
            return Verdict.CUT_CALL
        return Verdict.CUT_TEXT if turn.text.strip() and not stands_in(turn.text, turn.thought) else Verdict.CUT_DRAFT
    if not turn.calls and is_notice(turn.text, turn.thought):
        return Verdict.CUT_DRAFT
    if turn.ending is Ending.UNKNOWN:
        return Verdict.UNKNOWN
    if _has_content(turn):
        return Verdict.ANSWERED
    # With no label and no cap to compare with, a thought that nothing follows is the only sign of a cut.
    unsure = turn.ending is Ending.UNLABELLED and cap is None and turn.thought
    return Verdict.CUT_DRAFT if unsure else Verdict.SILENT


def hit_cap(turn: Turn, cap: int | None) -> bool:
    if turn.ending is Ending.LENGTH:
        return True
    if cap is None or turn.output_tokens is None:
        return False
    # Usage above the cap means that the cap did not cover the thought. One short is a cut only if nothing came of it.
    return turn.output_tokens == cap or (turn.output_tokens == cap - 1 and not _has_content(turn))


def filled_window(turn: Turn, cap: int | None, window: int | None) -> bool:
    if turn.ending is Ending.WINDOW:
        return True
    if not turn.input_tokens or not turn.output_tokens:
        return False
    total = turn.input_tokens + turn.output_tokens
    if turn.ending is not Ending.LENGTH:
        return total == window
    if window:
        # Far past the window, the server has been shifting its context, and the cap is what ended the reply.
        return abs(total - window) <= _WINDOW_SLACK
    below_cap = cap is not None and turn.output_tokens < cap - 1
    return below_cap and suggests_window(total, turn.output_tokens)


def suggests_window(total: int, output_tokens: int) -> bool:
    """The whole is the size of a context window, and the reply alone is the size of no cap."""
    return total % 1024 == 0 and not is_round(output_tokens)


def is_round(tokens: int) -> bool:
    """Whether someone could have chosen this number as a limit."""
    return tokens % 256 == 0 or tokens % 500 == 0


def stands_in(text: str, thought: str) -> bool:
    """Whether the text is what some servers send in place of a cut reply's: a copy of the thought, or a notice."""
    text, thought = text.strip(), thought.strip()
    return (bool(text) and len(text) >= 0.9 * len(thought) and thought.startswith(text)) or is_notice(text, thought)


def _has_content(turn: Turn) -> bool:
    return bool(turn.calls or turn.text.strip())
