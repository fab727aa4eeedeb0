"""Counts runs, as a benchmark does: a run is a main session with the tasks that it delegated."""

from collections.abc import Iterable

import msgspec

from midthought.audit.summary import Summary
from midthought.sessions.model import Wall
from midthought.verdict import Verdict


class Runs(msgspec.Struct, kw_only=True):
    """Each of the first four is a part of the one above it, and the next two split `wrote_nothing`."""

    total: int = 0
    with_cap_hit: int | None = 0
    reasoning_only: int | None = 0
    wrote_nothing: int | None = 0
    lost_to_draft: int | None = 0
    lost_to_loop: int | None = 0
    recovered: int = 0
    """Runs in which something usable followed every session's last cut."""
    killed: int = 0


def count_runs(sessions: Iterable[Summary]) -> Runs:
    runs = _group(sessions)
    capped = [run for run in runs if any(session.figures.cap_hits for session in run)]
    thinking = [run for run in capped if any(session.figures.reasoning_only for session in run)]
    empty = [run for run in thinking if all(session.wrote is False for session in run)]
    causes = [_last_thought(run) for run in empty]
    counts = Runs(total=len(runs), killed=sum(run[0].killed for run in runs))
    counts.recovered = sum({session.recovered for session in run} - {None} == {True} for run in runs)

    # As with any figure, zero is claimed only if every run could tell.
    sure = all(session.figures.cap_hits is not None for run in runs for session in run)
    counts.with_cap_hit = len(capped) or (0 if sure else None)
    sure = all(session.figures.reasoning_only is not None for run in runs for session in run)
    counts.reasoning_only = len(thinking) or (0 if sure else None)
    sure = sure and all(any(s.wrote for s in run) or all(s.wrote is False for s in run) for run in thinking)
    counts.wrote_nothing = len(empty) or (0 if sure else None)
    sure = sure and None not in causes
    counts.lost_to_draft = causes.count(Verdict.CUT_DRAFT) or (0 if sure else None)
    counts.lost_to_loop = causes.count(Verdict.LOOP) or (0 if sure else None)
    return counts


def _group(sessions: Iterable[Summary]) -> list[list[Summary]]:
    """Each run starts with its main session. A delegate whose parent was not scanned stands alone."""
    runs: list[list[Summary]] = []
    by_id: dict[tuple[str, str], list[Summary]] = {}
    for session in sorted(sessions, key=lambda each: bool(each.parent)):
        run = None
        if session.parent:
            run = by_id.get((session.folder, session.parent)) or by_id.get(("", session.parent))
        if run is None:
            runs.append(run := [])
        run.append(session)
        by_id[session.folder, session.id] = by_id["", session.id] = run
    return runs


def _last_thought(run: list[Summary]) -> Verdict | None:
    """None if that thought was hidden."""
    cuts = (cut for session in run for cut in session.cuts if cut.wall is Wall.CAP and cut.reasoning_only)
    last = max(cuts, key=lambda cut: (cut.time or 0, cut.turn))
    return last.verdict if last.thought_characters else None
