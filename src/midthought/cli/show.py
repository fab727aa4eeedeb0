import json
from datetime import datetime

import click
import msgspec

from midthought.archives.audit.evidence import examine
from midthought.archives.sessions.finding import find_cut, recent_cuts
from midthought.archives.sessions.model import token_count
from midthought.cli import completion
from midthought.cli.cut_text import as_json, render
from midthought.cli.terminal import plain
lazy from midthought.cli.scan_table import print_table


@click.command("show")
@click.argument("source", metavar="[CUT]", required=False, shell_complete=completion.cuts)
@click.option("--list", "listing", is_flag=True, help="List recent cuts, from the journal and from scans.")
@click.option("-n", "--count", type=click.IntRange(1), default=20, metavar="N", help="How many to list. Default: 20.")
@click.option("--thought", "only_thought", is_flag=True, help="Print the thought alone.")
@click.option("--json", "wants_json", is_flag=True, help="Print JSON, with the thought exactly as it was.")
def command(source: str | None, listing: bool, count: int, only_thought: bool, wants_json: bool) -> None:
    """Print one cut turn: its verdict, the evidence, what happened next, its drafts and its whole thought.

    CUT is an id or the start of one, a session file, or FILE#ID. The default is the latest in the journal or a scan.

    \b
    Example:
      midthought show --list
      midthought show 3fa9
    """
    if listing:
        _list(count, source or "", wants_json)
        return
    cut = find_cut(source)
    if wants_json:
        click.echo(json.dumps(msgspec.to_builtins(as_json(cut, examine(cut))), indent=2))
    else:
        click.echo_via_pager(plain(cut.thought) if only_thought else render(cut, examine(cut)))


def _list(count: int, prefix: str, wants_json: bool) -> None:
    cuts = recent_cuts(count, prefix)
    if wants_json:
        names = ("id", "time", "verdict", "tokens", "inexact", "model", "file")
        click.echo(json.dumps([{name: getattr(cut, name) for name in names} for cut in cuts]))
    elif not cuts:
        click.echo("No cut is on record.")
    else:
        rows = [
            [cut.id, _when(cut.time), cut.verdict, token_count(cut.tokens, cut.inexact), cut.model, cut.file or "-"]
            for cut in cuts
        ]
        print_table(["cut", "time", "verdict", "tokens", "model", "from"], rows, range(3, 4), name=5)


def _when(time: float | None) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}" if time else "?"
