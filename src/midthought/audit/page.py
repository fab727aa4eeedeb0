"""The report: one page with no script and nothing to fetch."""

import os
import tempfile
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import jinja2
import msgspec

from midthought import wording
from midthought.audit import charts, words
from midthought.audit.evidence import Findings, describe_classic, describe_draft, examine
from midthought.audit.scan import Grouping, Scan
from midthought.audit.summary import Summary
from midthought.errors import UsageError
from midthought.record import resume_command
from midthought.sessions.cut import Cut, cut_of
from midthought.sessions.model import Session, kind_of_cut

MOST_CUTS = 2_000
MOST_CHARACTERS = 32_000_000
"""Of thought. Beyond these a browser struggles, and the page points to `show`."""
_SESSIONS_IN_VIEW = 50


class Span(msgspec.Struct):
    start: int
    text: str
    draft: str = ""
    """What the draft holds, on the span where one begins."""
    in_draft: bool = False
    onset: bool = False
    looping: bool = False


class Page:
    def __init__(self, path: Path, plain: Callable[[str], str]) -> None:
        """`plain` spells out the characters that could make text look like other text."""
        if not path.parent.is_dir():
            raise UsageError(f"Cannot write {path}: there is no folder {path.parent}.")
        if path.exists() and not path.is_file():
            raise UsageError(f"Cannot write {path}: name a regular file.")
        self._path, self._plain = path, plain
        self._timelines: dict[int, tuple[Summary, charts.Timeline]] = {}
        self._cuts: dict[str, Cut] = {}
        self._characters = 0

    def add(self, session: Session, summary: Summary) -> None:
        if Path(session.file).resolve() == self._path.resolve():
            raise UsageError(f"The report would replace the session file {self._path}: give --html another name.")
        self._timelines[id(summary)] = summary, charts.timeline(session, summary)
        for cut in summary.cuts:
            if len(self._cuts) < MOST_CUTS and self._characters + cut.thought_characters <= MOST_CHARACTERS:
                self._cuts[cut.id] = cut_of(session, cut.turn - 1)
                self._characters += cut.thought_characters

    def write(self, scan: Scan, by: Grouping | None) -> None:
        """Thoughts hold source code and secrets, so the file is private from its first byte, even if one was there."""
        try:
            descriptor, draft = tempfile.mkstemp(dir=self._path.parent, prefix=".midthought-")
            try:
                with os.fdopen(descriptor, "w", encoding="utf-8", errors="replace") as file:
                    file.writelines(self._render(scan, by))
                Path(draft).replace(self._path)
            finally:
                Path(draft).unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot write {self._path}: {error.strerror}.") from None

    def _render(self, scan: Scan, by: Grouping | None) -> Iterator[str]:
        named = zip(scan.sessions, words.short_names(scan.sessions), strict=True)
        rows = [(session, name, self._timelines[id(session)][1]) for session, name in named]
        rows.sort(key=lambda row: (row[0].recovered is not False, -len(row[0].cuts), not row[0].killed))
        in_view = max(_SESSIONS_IN_VIEW, sum(bool(session.cuts) for session in scan.sessions))
        names = {cut.id: name for session, name, _ in rows for cut in session.cuts}
        cuts = [(self._cuts[cut_id], name) for cut_id, name in names.items() if cut_id in self._cuts]
        cuts.sort(key=lambda pair: (pair[0].recovered, pair[0].verdict != "cut_draft", -len(pair[0].thought)))
        return self._template().generate(
            total=scan.total(),
            scan=scan,
            by=by,
            histograms=[(model, charts.histogram(sessions)) for model, sessions in scan.grouped("model").items()],
            rows=rows[:in_view],
            folded_rows=rows[in_view:],
            cuts=((cut, name, examine(cut)) for cut, name in cuts),
            left_out=len(names) - len(cuts),
        )

    def _template(self) -> jinja2.Template:
        def finalize(value: object) -> object:
            return self._plain(value) if isinstance(value, str) and not hasattr(value, "__html__") else value

        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            finalize=finalize,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.globals |= {
            "words": words,
            "wording": wording,
            "kind_of_cut": kind_of_cut,
            "spans": _spans,
            "describe_classic": describe_classic,
            "resume_command": resume_command,
        }
        return environment.get_template("report.html")


def _spans(thought: str, findings: Findings) -> list[Span]:
    """The thought, divided wherever a draft or a loop begins or ends."""
    starts = {draft.start: draft for draft in findings.drafts}
    edges = {0, len(thought), *starts, *(draft.end for draft in findings.drafts)}
    edges |= {edge for loop in findings.loops for edge in loop}
    spans, draft_end = [], 0
    for start, end in pairwise(sorted(edges)):
        span = Span(start, thought[start:end], onset=any(start == onset for onset, _ in findings.loops))
        if draft := starts.get(start):
            span.draft, draft_end = describe_draft(draft), draft.end
        span.in_draft = start < draft_end
        span.looping = any(onset <= start < loop_end for onset, loop_end in findings.loops)
        spans.append(span)
    return spans
