"""Counts runs, as a benchmark does: a run is a main session with the tasks that it delegated."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from midthought.archives.audit.figures import if_told
from midthought.archives.audit.summary import CutSummary, Summary
from midthought.archives.sessions.model import Wall
from midthought.archives.sessions.outcome import Fault, RunOutcome, lost_to
from midthought.core.verdict import Verdict


class Run(msgspec.Struct):
    sessions: list[Summary]
    """The main one first."""
    outcome: RunOutcome | None
    """None if the files cannot tell."""
    loss: Fault | None
    wrote: bool | None

    @property
    def main(self) -> Summary:
        return self.sessions[0]

    @property
    def cuts(self) -> list[CutSummary]:
        return [cut for session in self.sessions for cut in session.cuts]

    @property
    def fatal_cut(self) -> CutSummary | None:
        """The cut that lost the run, if a cut did."""
        loss = self.loss
        like_it = [cut for cut in self.cuts if loss and (cut.verdict, cut.time or 0) == (loss.verdict, loss.time)]
        return like_it[-1] if like_it else None

    def of_model(self, model: str) -> Run:
        """One model's share of the run. A loss is that of the model whose turn lost it."""
        parts = [part for session in self.sessions for part in session.by_model if part.model == model]
        if self.loss and (self.loss.model or self.main.model) != model:
            return Run(parts, RunOutcome.OK, None, self.wrote)
        return Run(parts, self.outcome, self.loss, self.wrote)


class Runs(msgspec.Struct, kw_only=True):
    """Each of the first four is a part of the one above it, and the next two split `wrote_nothing`."""

    total: int = 0
    with_cap_hit: int | None = 0
    reasoning_only: int | None = 0
    wrote_nothing: int | None = 0
    lost_to_draft: int | None = 0
    lost_to_loop: int | None = 0
    recovered: int = 0
    """Runs that were not lost, and in which something usable followed every session's last cut."""
    killed: int = 0
    lost: int | None = 0
    causes: dict[Verdict, int] = {}
    """The lost runs, by the verdict on the turn that lost each."""


def find_runs(sessions: Iterable[Summary]) -> list[Run]:
    """A delegate whose parent was not scanned stands alone."""
    groups: list[list[Summary]] = []
    by_id: dict[tuple[str, str], list[Summary]] = {}
    for session in sorted(sessions, key=lambda each: bool(each.parent)):
        group = None
        if session.parent:
            group = by_id.get((session.folder, session.parent)) or by_id.get(("", session.parent))
        if group is None:
            groups.append(group := [])
        group.append(session)
        by_id[session.folder, session.id] = by_id["", session.id] = group
    return list(map(_judged, groups))


def _judged(sessions: list[Summary]) -> Run:
    main, writes = sessions[0], {session.wrote for session in sessions}
    wrote = None if None in writes and True not in writes else any(writes)
    last_cut = max(filter(None, (session.last_cut for session in sessions)), key=lambda cut: cut.time, default=None)
    loss = lost_to(main.last_turn, last_cut, wrote)
    if main.textless or (loss and main.parent):  # a delegate's parent may have made up for it
        return Run(sessions, None, None, wrote)
    if loss or main.killed:
        return Run(sessions, RunOutcome.LOST if loss else RunOutcome.KILLED, loss, wrote)
    is_shown = main.figures.turns and not main.ends_damaged and (wrote or not main.last_turn)
    return Run(sessions, RunOutcome.OK if is_shown else None, None, wrote)


def count_runs(runs: list[Run]) -> Runs:
    """As with any figure, zero is claimed only if every run could tell."""
    capped = [run for run in runs if any(session.figures.cap_hits for session in run.sessions)]
    thinking = [run for run in capped if any(session.figures.reasoning_only for session in run.sessions)]
    empty = [run for run in thinking if run.wrote is False]
    thoughts = [_last_thought(run) for run in empty]
    causes = Counter(run.loss.verdict for run in runs if run.loss)
    counts = Runs(total=len(runs), killed=sum(run.main.killed for run in runs), causes=dict(causes.most_common()))
    counts.lost = if_told(causes.total(), bool(runs) and all(run.outcome for run in runs))
    counts.recovered = sum(not run.loss and {s.recovered for s in run.sessions} - {None} == {True} for run in runs)

    figures = [session.figures for run in runs for session in run.sessions]
    counts.with_cap_hit = if_told(len(capped), all(each.cap_hits is not None for each in figures))
    sure = all(each.reasoning_only is not None for each in figures)
    counts.reasoning_only = if_told(len(thinking), sure)
    sure = sure and all(run.wrote is not None for run in thinking)
    counts.wrote_nothing = if_told(len(empty), sure)
    sure = sure and None not in thoughts
    counts.lost_to_draft = if_told(thoughts.count(Verdict.CUT_DRAFT), sure)
    counts.lost_to_loop = if_told(thoughts.count(Verdict.LOOP), sure)
    return counts


def _last_thought(run: Run) -> Verdict | None:
    """None if that thought was hidden."""
    cuts = (cut for cut in run.cuts if cut.wall is Wall.CAP and cut.reasoning_only)
    last = max(cuts, key=lambda cut: (cut.time or 0, cut.turn))
    return last.verdict if last.thought_characters or last.given_up else None
