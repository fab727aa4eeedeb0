"""Reads every session under some paths, and keeps only their summaries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from midthought.archives.audit.advice import Advice, recommend_cap
from midthought.archives.audit.crosscheck import Copy, CrossCheck, cross_check, drop_copies, drop_journal_repeats
from midthought.archives.audit.figures import Figures, add_up, not_counted
from midthought.archives.audit.inputs import Files
from midthought.archives.audit.runs import Run, Runs, count_runs, find_runs
from midthought.archives.audit.summary import Summary, summarise
from midthought.archives.audit.workers import OnProgress, read_files
from midthought.archives.sessions import index
from midthought.archives.sessions.files import STDIN, read_file
from midthought.archives.sessions.model import Limit, OwnReport, Unread
from midthought.archives.sessions.reader import Detail
from midthought.base.wording import in_natural_order
lazy from midthought.archives.audit.exhibits import Exhibit, Exhibits, exhibit_of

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
    entries: list[index.Entry]
    """Where each cut is, for `show`."""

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
        if len(models) > 1:
            tables["model"] = models
        return tables

    def _folder(self, session: Summary) -> str:
        """Several folders or archives on the command line are what the user means to compare."""
        return session.root if len(self.paths) > 1 and session.root != session.source else session.folder


type _ForPage = Exhibit | None  # a struct's own annotation would import it at once


class _Kept(msgspec.Struct):
    """What is left of a session once its text is let go."""

    summary: Summary
    entries: list[index.Entry]
    exhibit: _ForPage


def scan(
    files: Files,
    cap: int | None = None,
    window: int | None = None,
    exhibits: Exhibits | None = None,
    on_progress: OnProgress | None = None,
) -> Scan:
    """Reads and counts the files. `exhibits` is filled with what the report page needs."""
    summaries, entries, unread = [], [], list(files.unread)
    for found in _read_in_order(files, cap, window, exhibits, on_progress):
        if isinstance(found, Unread):
            unread.append(found)
        else:
            summaries.append(found.summary)
            entries += found.entries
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
        entries=entries,
    )


def _read_in_order(
    files: Files, cap: int | None, window: int | None, exhibits: Exhibits | None, on_progress: OnProgress | None
) -> list[_Kept | Unread]:
    numbers = {file: number for number, file in enumerate(files.roots)}
    by_file: dict[str, list[_Kept | Unread]] = {file: [] for file in files.roots}
    read = partial(_read, cap=cap, window=window, for_page=exhibits is not None)
    with closing(read_files(read, files.costs, on_progress)) as results:
        for file, found in results:
            if isinstance(found, _Kept):
                found.summary.place_under(files.roots[file])
                if exhibits and found.exhibit:
                    exhibits.add(found.summary, found.exhibit, (numbers[file], len(by_file[file])))
                    found.exhibit = None
            elif found.source == files.roots[file]:  # the user named it
                found = msgspec.structs.replace(found, suspect=True)
            by_file[file].append(found)
    return [found for in_file in by_file.values() for found in in_file]


def _read(
    file: str, on_progress: OnProgress | None, cap: int | None, window: int | None, for_page: bool
) -> Iterator[_Kept | Unread]:
    is_pipe = file == STDIN or not Path(file).is_file()  # its cuts are copied whole, for `show`
    detail = Detail.TEXT if for_page or cap or is_pipe else Detail.COUNTS
    for found in read_file(file, cap, window, on_progress, detail):
        if isinstance(found, OwnReport):
            continue
        if isinstance(found, Unread):
            yield found
            continue
        summary = summarise(found)
        entries = [index.entry_for(found, cut.turn - 1, cap, window) for cut in summary.cuts]
        yield _Kept(summary, entries, exhibit_of(found, summary) if for_page else None)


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
