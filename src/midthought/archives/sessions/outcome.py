"""The one definition of a lost run, for `run`'s exit code and for every figure of a scan."""

from enum import StrEnum

import msgspec

from midthought.core.verdict import Verdict


class RunOutcome(StrEnum):
    OK = "ok"
    LOST = "lost"
    STOPPED = "stopped"
    """midthought ended it."""
    UNGUARDED = "unguarded"
    """The guard did not see its last turn."""
    KILLED = "killed"
    """A signal ended it, or its file ends in the middle of a reply."""
    FAILED = "failed"
    """The command's own failure."""
    RUNNING = "running"


class Fault(msgspec.Struct, frozen=True):
    """A turn from which the harness got neither a whole answer nor a whole call."""

    verdict: Verdict
    model: str
    time: float
    is_cut: bool
    """The cap or a loop ended it."""
    may_be_done: bool
    """The guard let it through, since models that sign their thoughts can end a finished job with an empty reply."""


def lost_to(last_turn: Fault | None, last_cut: Fault | None, wrote: bool | None) -> Fault | None:
    """The fault that lost a run, or None if the run is not lost.

    A run is lost if its main agent ended on a fault, or if any agent was cut and the run then has no file to show.
    `wrote` is None where writes cannot be seen.
    """
    if last_turn and not (last_turn.may_be_done and wrote is not False):
        return last_turn
    return last_cut if wrote is False else None
