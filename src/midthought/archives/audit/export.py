"""A scan as JSON and as CSV."""

import io

import msgspec
from msgspec.structs import asdict
lazy from defusedcsv import csv  # type: ignore[import-untyped]

from midthought.archives.audit.figures import Figures
from midthought.archives.audit.runs import Runs
from midthought.archives.audit.scan import Grouping, Scan, Total
from midthought.archives.audit.summary import Summary
from midthought.base.jsonio import Json

_NAMES = ("source", "id", "parent", "harness", "format", "model", "folder")
_LIMITS = ("cap", "cap_source", "window", "window_source")
_STATES = ("recovered", "wrote", "killed")
_FIGURES = [name for name in Figures.__struct_fields__ if name != "inexact_turns"]  # a newer column comes last
_SESSION_COLUMNS = (*_NAMES, *_FIGURES, *_LIMITS, *_STATES, "damaged_records", "damage", "cuts")
_RUN_COLUMNS = [f"runs_{name}" for name in Runs.__struct_fields__ if name not in ("lost", "causes")]
_GROUP_COLUMNS = ("name", "sessions", *_FIGURES, *_RUN_COLUMNS)


def as_json(scan: Scan, by: Grouping | None) -> Json:
    totals = _total(scan.total())
    del totals["name"]
    document = {"sessions": _sessions(scan), "unread": scan.unread, "totals": totals}
    document |= {"cross_checks": scan.cross_checks, "copies": scan.copies}
    document["journal_repeats"] = [{"source": each.source, "id": each.id} for each in scan.journal_repeats]
    if by:
        document["groups"] = list(map(_total, scan.groups(by)))
    return document


def as_csv(scan: Scan, by: Grouping | None) -> str:
    """A row per session or group, then one per unread file. An empty cell is a figure that cannot be told."""
    if by:
        columns, last = (*_GROUP_COLUMNS, "recommended_cap"), ["runs_lost"]
        rows = [_flat_total(total) for total in scan.groups(by)]
    else:
        columns, last = _SESSION_COLUMNS, ["outcome", "cause"]
        rows = [row | {"cuts": " ".join(cut.id for cut in row["cuts"])} for row in _sessions(scan)]
    rows += [{columns[0]: file.source, "unread": file.reason} for file in scan.unread if file.suspect]
    text = io.StringIO()
    # Unlike the standard writer, this one lets no model's or file's name become a spreadsheet formula.
    writer = csv.DictWriter(
        text, (*columns, "unread", *last, "inexact_turns"), extrasaction="ignore", lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _sessions(scan: Scan) -> list[Json]:
    """A run's outcome is on its main session."""
    ends = {id(run.main): {"outcome": run.outcome, "cause": run.loss and run.loss.verdict} for run in scan.runs}
    return [_session(each) | ends.get(id(each), {"outcome": None, "cause": None}) for each in scan.sessions]


def _session(session: Summary) -> Json:
    row = {name: getattr(session, name) for name in _NAMES} | asdict(session.figures)
    for name, limit in (("cap", session.cap), ("window", session.window)):
        row |= {name: limit and limit.tokens, f"{name}_source": limit and limit.source}
    row |= {name: getattr(session, name) for name in _STATES}
    return row | {
        "raised_cap": session.raised_cap,
        "damaged_records": session.damage.records,
        "damage": session.damage.first_reason,
        "cuts": session.cuts,
    }


def _total(total: Total) -> Json:
    head = {"name": total.name, "sessions": total.sessions} | asdict(total.figures)
    return head | {"not_counted": total.not_counted, "runs": total.runs, "recommended_cap": total.recommended_cap}


def _flat_total(total: Total) -> Json:
    runs = {f"runs_{name}": value for name, value in msgspec.structs.asdict(total.runs).items()}
    return _total(total) | runs | {"recommended_cap": total.recommended_cap and total.recommended_cap.tokens}
