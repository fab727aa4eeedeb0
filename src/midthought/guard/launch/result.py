"""How a run ended. Harnesses exit 0 on an empty turn, so success has to be shown by the turns."""

import msgspec

from midthought.archives.sessions.formats.journal import reply_of
from midthought.archives.sessions.outcome import RunOutcome, lost_to
from midthought.core.record import Outcome
from midthought.core.verdict import Verdict
from midthought.guard.launch.totals import RunTotals

EXIT_CODES = {RunOutcome.LOST: 3, RunOutcome.STOPPED: 4, RunOutcome.UNGUARDED: 5}

_ENDED_ON = {
    Outcome.GAVE_UP: "the last turn gave no answer.",
    Outcome.OVERFLOW: "the last turn did not fit the model's context window.",
    Outcome.FAILED: "the last turn ended in an error from the upstream.",
    Outcome.EMPTY: "the last turn ended with no text and no tool call.",
    Outcome.CUT_SHORT: "the cap cut the last turn's answer.",
    Outcome.ABANDONED: "the command hung up before the last turn had ended.",
}


class RunResult(msgspec.Struct, frozen=True):
    outcome: RunOutcome
    code: int
    """Negative for a command that a signal killed."""
    reason: str = ""
    cause: str | None = None
    """The verdict on the turn that lost the run, or else a short word. None for a run that is ok."""


def judge_run(totals: RunTotals, wrote: bool, one_agent: bool) -> RunResult:
    """What the turns alone show. A command that is not `one_agent` may be a whole eval, with no file to change."""
    last = totals.last_turn
    if last is None:
        seen = "no turn of the main agent" if totals.requests else "no request"
        return unguarded(
            "no_turn",
            f"{seen} came through the guard, so nothing was guarded."
            " The command ended before it asked the model, or it uses another server.",
        )
    if totals.last_asked > totals.last_started or (last.outcome.usable and last.verdict is Verdict.UNKNOWN):
        return unguarded("unread", "the guard could not read the last turn, so it may have been empty.")
    ended_on = reply_of(last).fault
    loss = lost_to(ended_on, totals.last_cut if one_agent else None, totals.may_have_acted and wrote)
    if loss is None:
        return RunResult(RunOutcome.OK, 0)
    if loss is ended_on:
        return lost(loss.verdict, _ENDED_ON[last.outcome])
    return lost(loss.verdict, f"{loss.verdict.meaning}, and the run changed no file.")


def lost(cause: str, reason: str) -> RunResult:
    return RunResult(RunOutcome.LOST, EXIT_CODES[RunOutcome.LOST], reason, cause)


def unguarded(cause: str, reason: str) -> RunResult:
    return RunResult(RunOutcome.UNGUARDED, EXIT_CODES[RunOutcome.UNGUARDED], reason, cause)
