"""Reads every session under some paths, and keeps only their summaries."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from midthought.archives.audit.advice import Advice, recommend_cap
from midthought.archives.audit.crosscheck import Copy, CrossCheck, cross_check, drop_copies, drop_journal_repeats
from midthought.archives.audit.figures import Figures, add_up, not_counted
from midthought.archives.audit.runs import Run, Runs, count_runs, find_runs
from midthought.archives.audit.summary import Summary, summarise
from midthought.archives.sessions.files import read_file, walk
from midthought.archives.sessions.model import Limit, Session, Unread
from midthought.archives.sessions.reader import Detail
from midthought.base.wording import in_natural_order

Grouping = Literal["folder", "model", "harness"]


class Total(msgspec.Struct, kw_only=True):
    name: str
    sessions: int
    figures: Figures
    not_counted: dict[str, int]
    runs: Runs
    recommended_cap: Advice | None


class Scan(msgspec.Struct, kw_only=True):
    paths: Sequence[str]
    sessions: list[Summary]
    runs: list[Run]
    unread: list[Unread]
    cross_checks: list[CrossCheck]
    copies: list[Copy]
    journal_repeats: list[Summary]
    """The journal's sessions that a harness's own files repeat. They are not counted."""
    possible_repeats: list[Summary]
    """The journal's sessions that are counted, though the files of that time and model may hold them too."""

    def total(self) -> Total:
        return _total("total", self.runs)

    def grouped(self, by: Grouping) -> dict[str, list[Run]]:
        """A run that used several models is under each, with that model's replies."""
        groups = defaultdict(list)
        for run in self.runs:
            if by == "model":
                for model in {part.model for session in run.sessions for part in session.by_model}:
                    groups[model or "unknown"].append(run.of_model(model))
            else:
                groups[self._folder(run.main) if by == "folder" else run.main.harness].append(run)
        return {name: groups[name] for name in sorted(groups, key=in_natural_order)}

    def groups(self, by: Grouping) -> list[Total]:
        return [_total(name, runs) for name, runs in self.grouped(by).items()]

    def tables(self, by: Grouping | None) -> dict[Grouping, list[Total]]:
        """The groups that were asked for, and the models if there are several to compare."""
        models = self.groups("model")
        tables: dict[Grouping, list[Total]] = {by: self.groups(by)} if by else {}
        return tables | {"model": models} if len(models) > 1 else tables

    def _folder(self, session: Summary) -> str:
        """Several folders or archives on the command line are what the user means to compare."""
        return session.root if len(self.paths) > 1 and session.root != session.source else session.folder


class Files:
    """The files under some paths. One that two paths lead to is read once."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self.roots: dict[str, str] = {}
        """Each file, and the path under which it was found."""
        self.unread: list[Unread] = []
        self.bytes = 0
        self._seen: set[tuple[int, int]] = set()
        for path in paths:
            for file in walk(path):
                if isinstance(file, Unread):
                    self.unread.append(file)
                elif self._is_new(file):
                    self.roots[file] = path

    def _is_new(self, file: str) -> bool:
        try:
            status = Path(file).stat()
        except OSError:
            return True  # reading it gives the reason
        if (status.st_dev, status.st_ino) in self._seen and status.st_nlink == 1:
            return False
        self._seen.add((status.st_dev, status.st_ino))
        self.bytes += status.st_size
        return True


def scan(
    files: Files,
    cap: int | None = None,
    window: int | None = None,
    on_session: Callable[[Session, Summary], None] | None = None,
    on_progress: Callable[[int], None] | None = None,
    detail: Detail = Detail.COUNTS,
) -> Scan:
    """`on_session` sees each session's text before that is let go."""
    summaries, unread = [], list(files.unread)
    for file, root in files.roots.items():
        for found in read_file(file, cap, window, on_progress, detail):
            if isinstance(found, Unread):
                unread.append(msgspec.structs.replace(found, suspect=found.suspect or found.source == root))
                continue
            summaries.append(summary := summarise(found, root))
            if on_session:
                on_session(found, summary)
    summaries, copies = drop_copies(summaries)
    summaries, repeats, doubtful = drop_journal_repeats(summaries)
    _share_caps(summaries)
    summaries, checks = cross_check(summaries)
    return Scan(
        paths=files.paths,
        sessions=summaries,
        runs=find_runs(summaries),
        unread=unread,
        cross_checks=checks,
        copies=copies,
        journal_repeats=repeats,
        possible_repeats=doubtful,
    )


def _share_caps(summaries: list[Summary]) -> None:
    """A healthy session shows no cap. If the others of its harness and model agree on one, it had that one too."""
    caps, parts = defaultdict(set), [part for each in summaries for part in each.by_model]
    for each in parts:
        if each.cap:
            caps[each.harness, each.model].add(each.cap.tokens)
    for each in parts:
        shared = caps[each.harness, each.model]
        if not each.cap and len(shared) == 1 and (each.figures.largest_reply_tokens or 0) < max(shared):
            each.cap = Limit(max(shared), "inferred")
    for each in summaries:
        each.measure_against_cap()


def _total(name: str, runs: list[Run]) -> Total:
    sessions = [session for run in runs for session in run.sessions]
    parts = [session.figures for session in sessions]
    return Total(
        name=name,
        sessions=len(sessions),
        figures=add_up(parts),
        not_counted=not_counted(parts),
        runs=count_runs(runs),
        recommended_cap=recommend_cap(sessions),
    )
