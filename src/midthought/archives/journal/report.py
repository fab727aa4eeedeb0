"""A run's record as scripts read it: in `--report`, and from `runs`."""

import json
from pathlib import Path

import msgspec

from midthought.archives.journal.runs import RunRecord
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json

KEYS = (*(name for name in RunRecord.__struct_fields__ if name != "process"), "resume")


def report_of(run: RunRecord) -> Json:
    report = msgspec.structs.asdict(run)
    del report["process"]
    report["seconds"] = round(run.seconds, 1)
    report["resume"] = run.resume
    return report


def write_report(path: Path, run: RunRecord) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(report_of(run), indent=2) + "\n")
    except OSError as error:
        raise UsageError(f"Cannot write the report {path}: {error.strerror}.") from None
