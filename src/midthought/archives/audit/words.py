"""The sentences that the terminal and the page share."""

import re
from collections import defaultdict

from midthought.archives.audit.advice import Advice
from midthought.archives.audit.crosscheck import CrossCheck
from midthought.archives.audit.figures import Figures
from midthought.archives.audit.runs import Runs
from midthought.archives.audit.scan import Scan
from midthought.archives.audit.summary import Summary
from midthought.archives.sessions.model import Limit, token_count
from midthought.base.wording import UNKNOWN, counted, duration, number, share

RAISED = "-> is a cap that the guard raised, and a share is of the cap that the reply had."
_MOST_NAMED = 3
_FORMATS = {"largest_share_of_cap": share, "seconds_lost": duration}
_PLACE_IN_FILE = re.compile(r"(?<=perhaps cut short): .*")
"""It differs between files that have the same fault."""


def limit(value: Limit | None) -> str:
    if value is None:
        return UNKNOWN
    return f"~{value.tokens:,}" if value.source == "inferred" else f"{value.tokens:,}"


def caps(session: Summary) -> str:
    """The harness's cap and, if the guard raised it, the one that the replies had."""
    return f"{limit(session.cap)}->{session.raised_cap:,}" if session.raised_cap else limit(session.cap)


def figure(figures: Figures, name: str) -> str:
    value = getattr(figures, name)
    if name in ("largest_reply_tokens", "tokens_lost"):
        return token_count(value, bool(figures.inexact_turns))
    return _FORMATS.get(name, number)(value)


def headline(scan: Scan) -> list[str]:
    total = scan.total()
    figures = total.figures
    lines = [_lost(scan, total.runs), _cap_hits_by_run(total.runs)]
    lines.append(
        f"{counted(figures.turns, 'turn')}: {counted(figures.cap_hits, 'cap hit')}"
        f" ({number(figures.reasoning_only)} reasoning-only), {counted(figures.loops, 'loop')},"
        f" {number(figures.context_full)} context-full, {number(figures.silent)} silent,"
        f" {number(figures.near_misses)} near the cap."
    )
    if figures.tokens_lost:
        time = f" and {duration(figures.seconds_lost)}" if figures.seconds_lost else ""
        lines.append(f"Spent on turns that gave nothing: {figure(figures, 'tokens_lost')} tokens{time}.")
    if figures.inexact_turns:
        lines.append(f"Tokens are estimated, or not recorded, for {counted(figures.inexact_turns, 'turn')}.")
    if blind := total.not_counted.get("cap_hits"):
        lines.append(f"Cap hits could not be counted in {counted(blind, 'session')}: no stop reasons are recorded.")
    return lines


def _lost(scan: Scan, runs: Runs) -> str:
    text = f"{runs.lost or 0:,} of {counted(runs.total, 'run')} lost"
    if runs.causes:
        text += ": " + ", ".join(f"{times:,} {cause}" for cause, times in runs.causes.items())
    if untold := sum(run.outcome is None for run in scan.runs):
        text += f"; {untold:,} cannot be told"
    unread = sum(file.suspect for file in scan.unread)
    return f"{text}." + (f" {counted(unread, 'file')} could not be read." if unread else "")


def _cap_hits_by_run(runs: Runs) -> str:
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
    return [_advice(name, cap) for name, cap in models if cap]


def _advice(model: str, cap: Advice) -> str:
    if cap.was_enough:
        return f"For {model}, a cap of {cap.tokens:,} was enough ({cap.why})."
    if cap.cap_unknown:
        return f"For {model}, a cap of {cap.tokens:,} would be enough ({cap.why}). The files do not record the cap."
    return f"Recommended cap for {model}: {cap.tokens:,} or more ({cap.why})."


def caveats(scan: Scan) -> list[str]:
    """Everything that was left out of the totals, and why."""
    lines = [_checked(check) for check in scan.cross_checks if check.disagreements]
    if agreeing := [log for check in scan.cross_checks if not check.disagreements for log in check.logs]:
        lines.append(f"Server logs that agree with their sessions, and are not counted again: {some(agreeing)}.")
    if scan.copies:
        lines.append(f"Not counted twice, as copies in another format: {some([c.source for c in scan.copies])}.")
    if repeats := scan.journal_repeats:
        hits = counted(sum(each.figures.cap_hits or 0 for each in repeats), "cap hit")
        lines.append(
            f"Not counted twice: {counted(len(repeats), 'session')} in the journal {repeats[0].source}, with {hits}."
            " Scan it alone to see what the guard met."
        )
    if doubtful := scan.possible_repeats:
        lines.append(
            f"Perhaps counted twice: the journal {doubtful[0].source} has {counted(len(doubtful), 'session')} of the"
            " same time and model as these files, with other reply sizes."
        )
    lines += [
        f"Damaged: {each.source}: skipped {counted(each.damage.records, 'record')} ({each.damage.first_reason})."
        for each in scan.sessions
        if each.damage.records
    ]
    if empty := [session.source for session in scan.sessions if not (session.figures.turns or session.last_turn)]:
        lines.append(f"No reply was found in: {some(empty)}.")
    unread = defaultdict(list)
    for file in scan.unread:
        if file.suspect:
            unread[_PLACE_IN_FILE.sub("", file.reason)].append(file)
    for reason, files in unread.items():
        sources = some([file.source for file in files])
        lines.append(f"Not read: {sources}: {files[0].reason if len(files) == 1 else reason}.")
    if others := [file.source for file in scan.unread if not file.suspect]:
        lines.append(f"Not session files: {some(others)}.")
    return lines


def _checked(check: CrossCheck) -> str:
    found = (f"{d.figure.replace('_', ' ')} {number(d.log)} against {number(d.sessions)}" for d in check.disagreements)
    beside = counted(check.sessions, "session")
    return f"The server log {some(check.logs)} disagrees with {beside} beside it: {', '.join(found)}."


def some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
