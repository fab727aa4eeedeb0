"""A scan, on a terminal."""

import os
from collections.abc import Iterable, Sequence

import click
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

from midthought.archives.audit import words
from midthought.archives.audit.figures import Figures
from midthought.archives.audit.rows import Row, cuts_in_order, rows_of
from midthought.archives.audit.scan import Grouping, Scan, Total
from midthought.archives.sessions.model import kind_of_cut, token_count
from midthought.base.wording import counted, number
from midthought.cli.terminal import one_line

_MOST_ROWS = 20
_PIPE_WIDTH = 400
_WIDE, _MIDDLING = 160, 110
_SHORTEST_NAME = 12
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
_ONLY_IF_WIDE = ("drafts", "largest_share_of_cap", "tokens_lost", "seconds_lost")
_ONLY_IF_MIDDLING = ("reasoning_only", "context_full", "silent", "near_misses")
_WROTE = {True: "yes", False: "no", None: "?"}


def print_scan(scan: Scan, by: Grouping | None, everything: bool) -> None:
    if scan.sessions:
        most, rows = None if everything else _MOST_ROWS, rows_of(scan)
        if not by:
            _print_sessions(rows, most)
        for grouping, groups in scan.tables(by).items():
            _print_groups(grouping, groups)
        _print_cuts(rows, most)
        _say([*words.headline(scan), *words.advice(scan)])
    _say(words.caveats(scan))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], numbers: range, name: int) -> None:
    """One line a row: the column `name` loses its middle to fit. Cells are shown as text, whatever they hold."""
    console, cells = _console(), [[one_line(cell) for cell in row] for row in rows]
    widths = [
        max(map(cell_len, [*header.split("\n"), *column])) for header, *column in zip(headers, *cells, strict=True)
    ]
    room = max(console.width - (sum(widths) - widths[name]) - 2 * (len(headers) - 1), _SHORTEST_NAME)
    columns = [Column(header, justify="right" if at in numbers else "left") for at, header in enumerate(headers)]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for row in cells:
        if len(row[name]) > room:
            row[name] = f"{row[name][: room // 2]}…{row[name][1 + room // 2 - room :]}"
        table.add_row(*row)
    console.print(table)


def _console() -> Console:
    width = None if Console().is_terminal or "COLUMNS" in os.environ else _PIPE_WIDTH
    return Console(width=width, markup=False, emoji=False, highlight=False)


def _figure_names(parts: Sequence[Figures]) -> list[str]:
    """A narrow terminal gets only the main figures that have something to say. The totals give the rest."""
    width = _console().width
    if width >= _WIDE:
        return list(_COUNTS)
    hidden = _ONLY_IF_WIDE if width >= _MIDDLING else _ONLY_IF_WIDE + _ONLY_IF_MIDDLING
    return [name for name in _COUNTS if name not in hidden and any(getattr(part, name) != 0 for part in parts)]


def _cells(figures: Figures, names: list[str]) -> list[str]:
    return [words.figure(figures, name) for name in names]


def _print_sessions(sessions: list[Row], most: int | None) -> None:
    shown = [row for row in sessions if row.is_troubled][:most] if most and len(sessions) > most else sessions
    names = _figure_names([row.session.figures for row in shown])
    rows = [
        [row.name, *_cells(row.session.figures, names), words.caps(row.session), _WROTE[row.run.wrote], row.ending]
        for row in shown
    ]
    if rows:
        headers = ["session", *map(_COUNTS.__getitem__, names), "cap", "run\nwrote", ""]
        print_table(headers, rows, range(1, len(names) + 3), name=0)
    legend = {"~": "~ is inferred (see --cap) or estimated.", "?": "? cannot be told from the file."}
    notes = [text for sign, text in legend.items() if any(cell.startswith(sign) for row in rows for cell in row[1:])]
    if any(row.session.raised_cap for row in shown):
        notes.append(words.RAISED)
    if len(shown) < len(sessions):
        notes.append(f"Showing {len(shown)} of {len(sessions):,} sessions, lost runs first (see --all).")
    if notes:
        click.echo(" ".join(notes))
    click.echo()


def _print_groups(by: Grouping, groups: list[Total]) -> None:
    names = _figure_names([group.figures for group in groups])
    rows = [
        [each.name, number(each.runs.total), number(each.runs.lost), *_cells(each.figures, names)] for each in groups
    ]
    print_table([by, "runs", "lost", *map(_COUNTS.__getitem__, names)], rows, range(1, len(names) + 3), name=0)
    click.echo()


def _print_cuts(sessions: list[Row], most: int | None) -> None:
    cuts = cuts_in_order(sessions)
    rows = [
        [cut.id, kind_of_cut(cut.verdict, cut.wall), token_count(cut.tokens, cut.inexact), f"{cut.turn:,}", row.name]
        for cut, row in cuts[:most]
    ]
    if rows:
        print_table(["cut", "verdict", "tokens", "turn", "session"], rows, range(2, 4), name=4)
        more = f"{len(cuts) - len(rows):,} more with --all. " if len(rows) < len(cuts) else ""
        click.echo(f"{more}Open one with `midthought show {rows[0][0]}`.")
        if with_code := [cut.id for cut, row in cuts if cut.holds_code and (row.run.loss or not cut.recovered)]:
            lost = counted(len(with_code), "lost thought")
            click.echo(f"There is code in {lost}: `midthought salvage {with_code[0]}` rebuilds a patch.")
        click.echo()


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(one_line(line))
