"""`midthought runs`: one row for each `run` in the journal."""

import io
import json
import os
import time

import click
lazy from defusedcsv import csv  # type: ignore[import-untyped]

from midthought.archives.journal.report import KEYS, report_of
from midthought.archives.journal.runs import RunRecord, recorded_runs
from midthought.archives.journal.store import default_path
from midthought.base.wording import counted, duration, number
from midthought.cli.columns import columns

_NOT_LOST = ("ok", "running")
_HEADS = ("started", "label", "program", "outcome", "cause", "exit", "turns", "rescues", "tokens", "time", "files")


@click.command("runs")
@click.option("--lost", is_flag=True, help="Only the runs that ended, and not well.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
def command(lost: bool, as_json: bool, as_csv: bool) -> None:
    """List each `midthought run` with its result, oldest first, and the command that resumes a lost thought.

    \b
    Example:
      midthought runs --lost
    """
    if as_json and as_csv:
        raise click.UsageError("Choose one of --json and --csv.")
    runs = recorded_runs(default_path())
    bad = [run for run in runs if run.outcome not in _NOT_LOST]
    shown = bad if lost else runs
    if as_json:
        click.echo(json.dumps(list(map(report_of, shown))))
    elif as_csv:
        click.echo(_csv(shown), nl=False)
    else:
        if shown:
            click.echo(columns((*_HEADS, "folder", "resume"), list(map(_row, shown)), numeric=_HEADS[5:]) + "\n")
        click.echo(f"{counted(len(runs), 'run')}, {number(len(bad))} lost.")


def _row(run: RunRecord) -> tuple[str, ...]:
    return (
        time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started)),
        run.label or "-",
        run.program,
        run.outcome,
        run.cause or "-",
        *map(number, (run.exit_code, run.turns, run.rescues, run.output_tokens)),
        duration(run.seconds),
        number(run.changed_files),
        run.folder.rpartition(os.sep)[2],
        "already resumed" if run.resumed_by else run.resume or "",
    )


def _csv(runs: list[RunRecord]) -> str:
    """The runs as CSV, in which a label cannot become a spreadsheet formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([KEYS, *(report_of(run).values() for run in runs)])
    return text.getvalue().encode(errors="backslashreplace").decode()
