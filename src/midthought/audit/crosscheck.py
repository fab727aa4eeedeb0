"""Keeps a reply from being counted twice: once by a harness and once by its server, or in two formats."""

from collections import Counter, defaultdict
from pathlib import PurePosixPath

import msgspec

from midthought.audit.figures import Figures, add_up
from midthought.audit.summary import Summary

_COMPARED = ("turns", "cap_hits", "context_full", "largest_reply_tokens")


class Disagreement(msgspec.Struct):
    figure: str
    sessions: int | None
    log: int


class CrossCheck(msgspec.Struct, kw_only=True):
    logs: list[str]
    sessions: int
    """How many sessions the logs were compared with."""
    figures: Figures
    """The logs' own."""
    disagreements: list[Disagreement]


class Copy(msgspec.Struct):
    source: str
    same_as: str


def drop_copies(sessions: list[Summary]) -> tuple[list[Summary], list[Copy]]:
    """A run often saves its session twice, such as a transcript and an event stream. The fuller one counts."""
    kept: dict[tuple[str, str, str], Summary] = {}
    copies: dict[int, Copy] = {}
    for session in sorted(sessions, key=_gaps):
        first = kept.setdefault((session.folder, session.harness, session.id), session)
        if session.id and first.format != session.format:
            copies[id(session)] = Copy(session.source, first.source)
    return [session for session in sessions if id(session) not in copies], list(copies.values())


def _gaps(session: Summary) -> tuple[int, int, int]:
    thoughts = sum(cut.thought_characters for cut in session.cuts)
    return -(session.figures.turns or 0) + (session.figures.unknown or 0), -thoughts, not session.model


def cross_check(summaries: list[Summary]) -> tuple[list[Summary], list[CrossCheck]]:
    """The summaries that count, and the logs that only confirm or contradict them."""
    logs: dict[str, list[Summary]] = defaultdict(list)
    for log in summaries:
        if log.textless:
            logs[log.folder].append(log)
    if not logs:
        return summaries, []
    within: dict[PurePosixPath, list[Summary]] = defaultdict(list)
    for session in summaries:
        if not session.textless:
            for folder in (PurePosixPath(session.folder), *PurePosixPath(session.folder).parents):
                within[folder].append(session)
    checks = {
        folder: _compare(here, served) for folder, here in logs.items() if (served := _served(folder, here, within))
    }
    return [each for each in summaries if not (each.textless and each.folder in checks)], list(checks.values())


def _served(folder: str, logs: list[Summary], within: dict[PurePosixPath, list[Summary]]) -> list[Summary]:
    """The sessions in the logs' own folder, or else nearby ones that have the same replies."""
    below = within.get(PurePosixPath(folder), [])
    if any(session.folder == folder for session in below):
        return below
    nearby = below or within.get(PurePosixPath(folder).parent, [])
    logged = _sizes(logs)
    return nearby if logged and 2 * (logged & _sizes(nearby)).total() > logged.total() else []


def _sizes(summaries: list[Summary]) -> Counter[int]:
    return Counter(tokens for summary in summaries for tokens, _ in summary.sizes)


def _compare(logs: list[Summary], sessions: list[Summary]) -> CrossCheck:
    logged, recorded = (add_up([each.figures for each in side]) for side in (logs, sessions))
    pairs = [(name, getattr(recorded, name), getattr(logged, name)) for name in _COMPARED]
    differing = [Disagreement(*pair) for pair in pairs if pair[2] is not None and pair[1] != pair[2]]
    differing = [each for each in differing if each.sessions is not None or each.log]
    return CrossCheck(
        logs=[log.source for log in logs], sessions=len(sessions), figures=logged, disagreements=differing
    )
