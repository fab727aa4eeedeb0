import json
import sqlite3
from contextlib import closing
from datetime import datetime

import click
import msgspec

from midthought.cli.terminal import one_line, plain
from midthought.errors import UsageError
from midthought.guard.session import describe
from midthought.journal.store import JournalError, Store, default_path
from midthought.record import TurnRecord


@click.command("show")
@click.argument("cut", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the record and the thought as JSON.")
def command(cut: str | None, as_json: bool) -> None:
    """Print one cut turn and its whole thought. CUT is an id or the start of one; the latest by default.

    \b
    Example:
      midthought show
    """
    record = _find(cut)
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(record) | {"verdict": record.verdict}, indent=2))
        return
    started = datetime.fromtimestamp(record.started)
    lines = [f"{record.id}  {started:%Y-%m-%d %H:%M:%S}  {record.model}  {record.verdict}, {record.outcome}"]
    lines += [
        f"  {number}. {describe(record, each) or each.verdict.meaning}"
        for number, each in enumerate(record.attempts, 1)
    ]
    click.echo_via_pager("\n".join(map(one_line, lines)) + "\n\n" + (plain(record.thought) or "No thought was kept."))


def _find(cut: str | None) -> TurnRecord:
    path = default_path()
    if not path.exists():
        raise UsageError(f"There is no journal at {path} yet: run a harness with `midthought run` first.")
    try:
        with closing(Store.for_reading(path)) as store:
            found = store.starting_with(cut) if cut else store.latest_troubled()
            if len(found) != 1:
                raise UsageError(f"{len(found) or 'No'} cut turns in the journal match.")
            return msgspec.structs.replace(found[0], thought=store.thought(found[0].id))
    except (sqlite3.Error, JournalError) as error:
        raise UsageError(f"Cannot read the journal {path}: {error}.") from None
