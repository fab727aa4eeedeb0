"""One row for each `run`, written as it starts, after each turn and as it ends."""

from pathlib import Path

import msgspec

from midthought.archives.journal.live import TurnStatus
from midthought.archives.journal.store import read_table
from midthought.base import system
from midthought.core.record import resume_command


class RunRecord(msgspec.Struct, kw_only=True, gc=False):
    """One `run`. It has none of the command's arguments, which hold the prompt and can hold a key."""

    id: str
    started: float
    """Seconds since the epoch."""
    label: str = ""
    program: str = ""
    folder: str = ""
    outcome: str = "running"
    """A value of `RunOutcome`."""
    cause: str | None = None
    exit_code: int | None = None
    turns: int = 0
    rescues: int = 0
    output_tokens: int = 0
    seconds: float = 0
    changed_files: int | None = None
    cut: str | None = None
    """The turn whose thought can be resumed."""
    resumed_from: str | None = None
    """The thought that it went on from."""
    resumed_by: str | None = None
    """The later run that took its thought over. It is worked out on reading."""
    process: str = ""

    @property
    def resume(self) -> str | None:
        """The command that goes on from its thought, unless a later run has."""
        return resume_command(self.cut, self.label) if self.cut and not self.resumed_by else None


def recorded_runs(journal: Path) -> list[RunRecord]:
    """Oldest first. A run that has not said how it ended is brought up to date from its turns and its process."""
    runs = read_table(journal, "runs", RunRecord)
    gone = {run.id for run in runs if run.outcome == "running" and not system.is_running(run.process)}
    if gone:  # one of them may have ended well since it was read
        runs = read_table(journal, "runs", RunRecord)
    unended = {run.id: run for run in runs if run.outcome == "running"}
    for turn in read_table(journal, "live", TurnStatus) if unended else ():
        if run := unended.get(turn.run):
            run.turns += 1
            run.output_tokens += turn.turn_tokens
            run.seconds = max(run.seconds, turn.started + turn.seconds - run.started)
            if turn.can_resume and (turn.role == "main" or not run.cut):
                run.cut = turn.id
    for run in unended.values():
        if run.id in gone:
            run.outcome, run.cause = "killed", "guard_killed"
        else:
            run.cut = None
    # A run that went on from a thought and then failed with none of its own has not taken it over.
    successors = {run.resumed_from: run.id for run in runs if run.resumed_from and (run.outcome == "ok" or run.cut)}
    for run in runs if successors else ():
        run.resumed_by = successors.get(run.cut or "")
    return runs
