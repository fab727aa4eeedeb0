"""The report: one page with no script and nothing to fetch."""

import os
import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

lazy import jinja2

from midthought.archives.audit import charts, words
from midthought.archives.audit.evidence import describe_classic, examine
from midthought.archives.audit.exhibits import Exhibits
from midthought.archives.audit.inputs import Files
from midthought.archives.audit.passages import passages
from midthought.archives.audit.rows import cuts_in_order, rows_of
from midthought.archives.audit.scan import Grouping, Scan
from midthought.archives.sessions.model import kind_of_cut
from midthought.base import wording
from midthought.base.errors import UsageError
from midthought.core.record import resume_command
from midthought.core.verdict import Verdict

_ROWS_IN_VIEW = 30
_OUR_TITLE = b"<title>midthought scan</title>"


class Page:
    def __init__(self, path: Path, files: Files, plain: Callable[[str], str]) -> None:
        """`plain` spells out the characters that could make text look like other text."""
        if not path.parent.is_dir():
            raise UsageError(f"Cannot write {path}: there is no folder {path.parent}.")
        if path.exists() and not path.is_file():
            raise UsageError(f"Cannot write {path}: name a regular file.")
        scanned = (Path(each).resolve() for each in (*files.paths, *files.roots))
        if path.exists() and not _is_report(path) and any(map(path.resolve().is_relative_to, scanned)):
            raise UsageError(f"The report would replace {path}, which is being scanned: give --html another name.")
        self._path, self._plain = path, plain
        self.exhibits = Exhibits()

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
        rows, kept = rows_of(scan), {id(each.brief): (each.cut, each.address) for each in self.exhibits.cuts()}
        cuts = cuts_in_order(rows)
        shown = [(brief, row) for brief, row in cuts if id(brief) in kept]
        anchors = {id(brief): f"cut-{number}" for number, (brief, _) in enumerate(shown, 1)}  # copies share an id
        is_short = len(rows) <= _ROWS_IN_VIEW
        by_model = {name: [s for run in runs for s in run.sessions] for name, runs in scan.grouped("model").items()}
        return self._template().generate(
            scan=scan,
            verdicts=[each for each in Verdict if each not in (Verdict.ANSWERED, Verdict.REFUSED)],
            total=scan.total(),
            tables=scan.tables(by),
            paths=[path if path == "-" else str(Path(path).resolve()) for path in scan.paths],
            now=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
            histograms={model: charts.histogram(sessions) for model, sessions in by_model.items()},
            rows=[row for row in rows if is_short or row.is_troubled],
            folded_rows=[row for row in rows if not (is_short or row.is_troubled)],
            timeline_of=self.exhibits.timeline_of,
            anchor_of=lambda brief: anchors.get(id(brief), ""),
            cuts=((brief, row, *kept[id(brief)]) for brief, row in shown),
            left_out=len(cuts) - len(shown),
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
        helpers = (describe_classic, examine, kind_of_cut, passages, resume_command, shlex.quote)
        environment.globals |= {"words": words, "wording": wording} | {each.__name__: each for each in helpers}
        return environment.get_template("report.html")


def _is_report(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        head = file.read(1_024).lstrip()
        return head.startswith(b"<!doctype html>") and _OUR_TITLE in head
    return False
