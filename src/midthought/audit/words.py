"""The sentences that the terminal and the page share."""

import os
from collections import Counter
from collections.abc import Sequence

from midthought.audit.crosscheck import CrossCheck
from midthought.audit.runs import Runs
from midthought.audit.scan import Scan, Total
from midthought.audit.summary import Summary
from midthought.sessions.model import Limit
from midthought.wording import UNKNOWN, counted, duration, number

_MOST_NAMED = 3


def limit(value: Limit | None) -> str:
    return UNKNOWN if value is None else f"{'~' if value.source == 'inferred' else ''}{value.tokens:,}"


def ending(recovered: bool | None, wrote: bool | None, killed: bool) -> str:
    if killed:
        return "killed"
    if recovered is False:  # only then does it matter: a session that answers a question writes nothing too
        return "wrote nothing" if wrote is False else "not recovered"
    return "recovered" if recovered else ""


def headline(total: Total) -> list[str]:
    figures = total.figures
    lines = [_funnel(total.runs)]
    lines.append(
        f"{counted(figures.turns, 'turn')}: {counted(figures.cap_hits, 'cap hit')}"
        f" ({number(figures.reasoning_only)} reasoning-only), {counted(figures.loops, 'loop')},"
        f" {number(figures.context_full)} context-full, {number(figures.silent)} silent,"
        f" {number(figures.near_misses)} near the cap."
    )
    if figures.tokens_lost:
        lines.append(f"Lost: {number(figures.tokens_lost)} tokens and {duration(figures.seconds_lost)}.")
    if blind := total.not_counted.get("cap_hits"):
        lines.append(f"Cap hits could not be counted in {counted(blind, 'session')}: no stop reasons are recorded.")
    return lines


def _funnel(runs: Runs) -> str:
    text = f"{counted(runs.total, 'run')}: {number(runs.with_cap_hit)} with a cap hit"
    if runs.with_cap_hit:
        text += f", {number(runs.reasoning_only)} of those reasoning-only"
    if runs.reasoning_only:
        text += f", {number(runs.wrote_nothing)} of those wrote nothing"
    if runs.wrote_nothing:
        text += f" ({counted(runs.lost_to_draft, 'draft')}, {counted(runs.lost_to_loop, 'loop')})"
    return text + (f"; {runs.killed:,} killed mid-reply." if runs.killed else ".")


def advice(scan: Scan) -> list[str]:
    models = [(model.name, model.recommended_cap) for model in scan.groups("model")]
    return [f"Recommended cap for {name}: {cap.tokens:,} or more ({cap.why})." for name, cap in models if cap]


def caveats(scan: Scan) -> list[str]:
    """Everything that was left out of the totals, and why."""
    lines = [_checked(check) for check in scan.cross_checks if check.disagreements]
    if agreeing := [log for check in scan.cross_checks if not check.disagreements for log in check.logs]:
        lines.append(f"Server logs that agree with their sessions, and are not counted again: {_some(agreeing)}.")
    if scan.copies:
        lines.append(f"Not counted twice, as copies in another format: {_some([c.source for c in scan.copies])}.")
    lines += [
        f"Damaged: {each.source}: skipped {counted(each.damage.records, 'record')} ({each.damage.first_reason})."
        for each in scan.sessions
        if each.damage.records
    ]
    if empty := [session.source for session in scan.sessions if not session.figures.turns]:
        lines.append(f"No reply was found in: {_some(empty)}.")
    lines += [f"Not read: {file.source}: {file.reason}." for file in scan.unread if file.suspect]
    if others := [file.source for file in scan.unread if not file.suspect]:
        lines.append(f"Not session files: {_some(others)}.")
    return lines


def _checked(check: CrossCheck) -> str:
    found = (f"{d.figure.replace('_', ' ')} {number(d.log)} against {number(d.sessions)}" for d in check.disagreements)
    beside = counted(check.sessions, "session")
    return f"The server log {_some(check.logs)} disagrees with {beside} beside it: {', '.join(found)}."


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def short_names(sessions: Sequence[Summary]) -> list[str]:
    """Each session's run folder, file or id, whichever tells it from the others, less what all of them share."""
    per_folder, per_file = Counter(s.folder for s in sessions), Counter(s.source for s in sessions)
    by_folder = len(per_folder) > 1
    paths = [s.folder if by_folder and per_folder[s.folder] == 1 and s.folder != "." else s.source for s in sessions]
    start = os.path.commonprefix(paths).rfind(os.sep) + 1  # noqa: RUF071
    ids = [f" {session.id}" if per_file[session.source] > 1 else "" for session in sessions]
    return [path[start:] + name for path, name in zip(paths, ids, strict=True)]
