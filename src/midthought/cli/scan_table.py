"""A scan, on a terminal."""

import os
from collections.abc import Iterable, Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table

from midthought.audit import words
from midthought.audit.figures import Figures
from midthought.audit.scan import Grouping, Scan
from midthought.audit.summary import Summary
from midthought.cli.terminal import one_line

_MOST_ROWS = 20
_PIPE_WIDTH = 400
_NARROW = 110
_COUNTS = {
    "turns": "turns",
    "cap_hits": "cap\nhits",
    "reasoning_only": "reas.\nonly",
    "drafts": "drafts",
    "loops": "loops",
    "context_full": "ctx\nfull",
    "silent": "silent",
    "near_misses": "near\nmiss",
    "largest_reply_tokens": "largest",
    "largest_share_of_cap": "of\ncap",
    "tokens_lost": "tokens\nlost",
    "seconds_lost": "time\nlost",
}
_ONLY_IF_WIDE = ("drafts", "near_misses", "largest_share_of_cap", "tokens_lost", "seconds_lost")
_FORMATS = {"largest_share_of_cap": words.share, "seconds_lost": words.duration}


def print_scan(scan: Scan, by: Grouping | None, everything: bool) -> None:
    if scan.sessions:
        most = None if everything else _MOST_ROWS
        names = _short_names(scan.sessions)
        if by:
            _print_groups(scan, by)
        else:
            _print_sessions(scan.sessions, names, most)
        _print_cuts(scan.sessions, names, most)
        _say([*words.headline(scan.total()), *words.advice(scan)])
    _say(words.caveats(scan))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], numbers: range) -> None:
    """The columns in `numbers` are never cut short. Cells are shown as text, whatever they hold."""
    columns = [
        Column(header, justify="right", no_wrap=True) if at in numbers else Column(header, overflow="fold")
        for at, header in enumerate(headers)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for row in rows:
        table.add_row(*map(one_line, row))
    _console().print(table)


def _console() -> Console:
    width = None if Console().is_terminal or "COLUMNS" in os.environ else _PIPE_WIDTH
    return Console(width=width, markup=False, emoji=False, highlight=False)


def _figure_names() -> list[str]:
    wide = _console().width >= _NARROW
    return [name for name in _COUNTS if wide or name not in _ONLY_IF_WIDE]


def _cells(figures: Figures, names: list[str]) -> list[str]:
    return [_FORMATS.get(name, words.number)(getattr(figures, name)) for name in names]


def _print_sessions(sessions: list[Summary], labels: dict[int, str], most: int | None) -> None:
    shown = sessions
    if most and len(sessions) > most:
        troubled = [each for each in sessions if each.cuts or each.killed or each.figures.near_misses]
        shown = sorted(troubled, key=lambda each: -(each.figures.tokens_lost or 0))[:most]
    names = _figure_names()
    rows = [
        [labels[id(s)], *_cells(s.figures, names), words.limit(s.cap), words.ending(s.recovered, s.wrote, s.killed)]
        for s in shown
    ]
    if rows:
        print_table(["session", *map(_COUNTS.__getitem__, names), "cap", ""], rows, range(1, len(names) + 2))
    legend = {"~": "~ is inferred (see --cap).", "?": "? cannot be told from the file."}
    notes = [text for sign, text in legend.items() if any(cell.startswith(sign) for row in rows for cell in row[1:])]
    if len(shown) < len(sessions):
        notes.append(f"Showing {len(shown)} of {len(sessions):,} sessions, the most troubled first (see --all).")
    click.echo(" ".join(notes) + "\n" * bool(notes))


def _print_groups(scan: Scan, by: Grouping) -> None:
    names = _figure_names()
    rows = [[group.name, f"{group.runs.total:,}", *_cells(group.figures, names)] for group in scan.groups(by)]
    print_table([by, "runs", *map(_COUNTS.__getitem__, names)], rows, range(1, len(names) + 2))
    click.echo()


def _print_cuts(sessions: list[Summary], labels: dict[int, str], most: int | None) -> None:
    cuts = [(cut, session) for session in sessions for cut in session.cuts]
    cuts.sort(key=lambda pair: (pair[0].recovered is not False, -pair[0].thought_characters))
    rows = [
        [cut.id, words.kind(cut.verdict, cut.wall), words.number(cut.tokens), f"{cut.turn:,}", labels[id(session)]]
        for cut, session in cuts[:most]
    ]
    if rows:
        print_table(["cut", "verdict", "tokens", "turn", "session"], rows, range(4))
        more = f"{len(cuts) - len(rows):,} more with --all. " if len(rows) < len(cuts) else ""
        click.echo(f"{more}Open one with `midthought show {rows[0][0]}`.\n")


def _short_names(sessions: list[Summary]) -> dict[int, str]:
    return dict(zip(map(id, sessions), words.short_names(sessions), strict=True))


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(one_line(line))
