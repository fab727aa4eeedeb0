"""What a run's exit code should say. Harnesses exit 0 on an empty turn, so their own code is not enough."""

from collections.abc import Callable
from enum import IntEnum

import msgspec

from midthought.launch.totals import RunTotals
from midthought.record import Outcome, TurnRecord


class ExitCode(IntEnum):
    NOTHING_USABLE = 3
    STOPPED = 4
    NO_REQUEST = 5


class RunResult(msgspec.Struct, frozen=True):
    code: int
    """Negative for a command that a signal killed."""
    reason: str = ""


_NO_REQUEST = (
    "no request came through the guard, so nothing was guarded."
    " The command ended before it asked the model, or it uses another server."
)
_NOTHING_USABLE = {
    Outcome.GAVE_UP: "the last turn gave no answer.",
    Outcome.OVERFLOW: "the last turn did not fit the model's context window.",
    Outcome.FAILED: "the last turn ended in an error from the upstream.",
    Outcome.EMPTY: "the last turn ended with no text and no tool call.",
}


def find_fault(totals: RunTotals, changed_files: Callable[[], bool]) -> RunResult | None:
    """How the work ended badly, if it did."""
    if not totals.requests:
        return RunResult(ExitCode.NO_REQUEST, _NO_REQUEST)
    last = totals.last_turn
    if last is None or last.outcome not in _NOTHING_USABLE:
        return None
    if _may_be_done(last) and totals.called_tools and changed_files():
        return None
    return RunResult(ExitCode.NOTHING_USABLE, _NOTHING_USABLE[last.outcome])


def _may_be_done(turn: TurnRecord) -> bool:
    """The guard lets an empty turn through on purpose for models that end that way once they have finished."""
    return turn.outcome is Outcome.EMPTY and not turn.stayed_out
