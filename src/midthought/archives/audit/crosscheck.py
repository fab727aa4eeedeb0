"""Keeps a reply from being counted twice: once by a harness and once by its server or the guard, or in two formats."""

from collections import Counter, defaultdict
from pathlib import PurePosixPath

import msgspec

from midthought.archives.audit.figures import Figures, add_up
from midthought.archives.audit.summary import Summary

_COMPARED = ("turns", "cap_hits", "context_full", "largest_reply_tokens")
_CLOCK_SLACK_SECONDS = 5
_GIVEN_UP = -1
"""Stands for the size of a turn that was given up, since a harness is told none."""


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
    kept: dict[tuple[str, str], Summary] = {}
    copies: dict[int, Copy] = {}
    for session in sorted(sessions, key=_gaps):
        first = kept.setdefault((session.folder, session.id), session)
        if session.id and first.format != session.format:
            copies[id(session)] = Copy(session.source, first.source)
    return [session for session in sessions if id(session) not in copies], list(copies.values())


def _gaps(session: Summary) -> tuple[int, int, int]:
    thoughts = sum(cut.thought_characters for cut in session.cuts)
    return -(session.figures.turns or 0) + (session.figures.unknown or 0), -thoughts, not session.model


def drop_journal_repeats(sessions: list[Summary]) -> tuple[list[Summary], list[Summary], list[Summary]]:
    """The sessions that count; the journal's that a harness's files repeat; and those that count but may be repeats.

    The harness's own are kept, since only they show what was written. The journal holds no id of theirs, so a repeat
    is known by its time, the sizes of its replies and the turns that were given up.
    """
    files = [each for each in sessions if each.format != "journal" and not each.textless]
    repeats, doubtful = [], []
    for guarded in (each for each in sessions if each.format == "journal"):
        beside = [each for each in files if _overlap(guarded, each)]
        sizes, recorded = Counter(guarded.told_sizes), _sizes(beside)
        recorded.update(cut.tokens for each in beside for cut in each.cuts if cut.wall and cut.tokens)
        sizes.update(_give_ups([guarded]))
        recorded.update(_give_ups([each for each in beside if not each.model or _same_model(guarded, each)]))
        same_model = [each for each in beside if each.span and _same_model(guarded, each)]
        if 2 * (sizes & recorded).total() > sizes.total() or (same_model and not (sizes and recorded)):
            repeats.append(guarded)
        elif same_model:
            doubtful.append(guarded)
    mains = {(each.source, each.id) for each in repeats}
    repeats = [each for each in sessions if not mains.isdisjoint([(each.source, each.id), (each.source, each.parent)])]
    dropped = set(map(id, repeats))
    return [each for each in sessions if id(each) not in dropped], repeats, doubtful


def _give_ups(sessions: list[Summary]) -> list[int]:
    return [_GIVEN_UP for session in sessions for cut in session.cuts if cut.given_up]


def _overlap(one: Summary, other: Summary) -> bool:
    """A file with no times may be from any time."""
    if not (one.span and other.span):
        return True
    return max(one.span[0], other.span[0]) <= min(one.span[1], other.span[1]) + _CLOCK_SLACK_SECONDS


def _same_model(one: Summary, other: Summary) -> bool:
    """A harness may put its provider's name in front."""
    return one.model.rpartition("/")[2] == other.model.rpartition("/")[2]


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
