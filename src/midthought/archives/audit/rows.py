"""The rows of a scan, in the order in which the terminal and the page show them."""

import os
from collections import Counter
from collections.abc import Sequence

import msgspec

from midthought.archives.audit.runs import Run
from midthought.archives.audit.scan import Scan
from midthought.archives.audit.summary import CutSummary, Summary
from midthought.base.text import shared_start
from midthought.base.wording import in_natural_order


class Row(msgspec.Struct):
    run: Run
    session: Summary
    name: str

    @property
    def is_troubled(self) -> bool:
        leads_one = self.session is self.run.main and bool(self.run.loss or self.run.cuts)
        return leads_one or self.session.killed or bool(self.session.cuts or self.session.figures.near_misses)

    @property
    def ending(self) -> str:
        """How a session's row is marked. Only the main one speaks for the run."""
        run, session = self.run, self.session
        if session is not run.main or session.parent:
            return "delegate"
        if run.loss:
            return f"lost: {run.loss.verdict}"
        if session.killed:
            return "killed"
        return {True: "recovered", False: "not recovered", None: ""}[session.recovered]


def rows_of(scan: Scan) -> list[Row]:
    """Lost runs first, then killed ones, then those with a cut. A run's delegates follow it."""
    names = dict(zip(map(id, scan.sessions), _short_names(scan.sessions), strict=True))

    def rank(run: Run) -> tuple[object, ...]:
        near = any(session.figures.near_misses for session in run.sessions)
        return not run.loss, not run.main.killed, not run.cuts, not near, in_natural_order(names[id(run.main)])

    return [Row(run, each, names[id(each)]) for run in sorted(scan.runs, key=rank) for each in run.sessions]


def cuts_in_order(rows: Sequence[Row]) -> list[tuple[CutSummary, Row]]:
    """Those that lost a run first, in the order of the rows, and then the others that were not recovered."""
    fatal = {id(row.run.fatal_cut) for row in rows if row.session is row.run.main}
    cuts = [(cut, row) for row in rows for cut in row.session.cuts]

    def rank(cut: CutSummary) -> int:
        if id(cut) in fatal:
            return 0
        return 1 if cut.recovered is False else 2

    return sorted(cuts, key=lambda pair: rank(pair[0]))


def _short_names(sessions: Sequence[Summary]) -> list[str]:
    """Each session's run folder, file or id, whichever tells it from the others, less what all of them share."""
    per_folder, per_file = Counter(s.folder for s in sessions), Counter(s.source for s in sessions)
    by_folder = len(per_folder) > 1
    paths = [s.folder if by_folder and per_folder[s.folder] == 1 and s.folder != "." else s.source for s in sessions]
    start = shared_start(min(paths, default=""), max(paths, default="")).rfind(os.sep) + 1
    ids = [f" {session.id}" if per_file[session.source] > 1 else "" for session in sessions]
    return [path[start:] + name for path, name in zip(paths, ids, strict=True)]
