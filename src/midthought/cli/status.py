"""`midthought status`: the running turns of every guard that shares the journal."""

import json
import sys
import time

import click
import msgspec

from midthought.archives.journal.live import TurnStatus, running_turns
from midthought.archives.journal.store import default_path
from midthought.base.jsonio import Json
from midthought.base.wording import duration, number, share
from midthought.cli.columns import columns

_HEADS = ("label", "upstream", "model", "phase", "time", "tokens", "tokens/s", "cap", "of cap", "turn")
_REDRAW_SECONDS = 1


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print JSON. With --watch, one line each second.")
@click.option("--watch", is_flag=True, help="Redraw each second, until Ctrl-C.")
def command(as_json: bool, watch: bool) -> None:
    """Show who is thinking, for how long, how fast and how near the cap.

    It reads the journal, so it covers every `run`, `serve` and guarded client that shares it.

    \b
    Example:
      midthought status --watch
    """
    try:
        while True:
            turns = running_turns(default_path())
            for turn in turns:
                turn.seconds = round(max(turn.seconds, time.time() - turn.started), 1)
            if watch and not as_json:
                click.clear()
            click.echo(json.dumps({"turns": list(map(_fields, turns))}) if as_json else _table(turns))
            if not watch:
                return
            time.sleep(_REDRAW_SECONDS)
    except KeyboardInterrupt:
        sys.exit(130)


def _fields(turn: TurnStatus) -> Json:
    fields = msgspec.structs.asdict(turn) | {"run": turn.run or None}
    return {name: value for name, value in fields.items() if name not in ("process", "can_resume")}


def _table(turns: list[TurnStatus]) -> str:
    return columns(_HEADS, list(map(_row, turns)), numeric=_HEADS[4:9]) if turns else "No turn is running."


def _row(turn: TurnStatus) -> tuple[str, ...]:
    cap = (number(turn.cap), share(turn.tokens / turn.cap)) if turn.cap else ("-", "-")
    pace = (duration(turn.seconds), number(turn.tokens), number(turn.tokens_per_second))
    return turn.label or "-", turn.upstream, turn.model, turn.phase, *pace, *cap, turn.id
