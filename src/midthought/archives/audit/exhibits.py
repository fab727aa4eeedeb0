"""What the report page needs of a session's text, kept within what a browser can show."""

import heapq
from pathlib import Path

import msgspec

from midthought.archives.audit.charts import Timeline, timeline
from midthought.archives.audit.summary import CutSummary, Summary
from midthought.archives.sessions.cut import Cut, cut_of
from midthought.archives.sessions.model import Session

MOST_CUTS = 2_000
MOST_CHARACTERS = 32_000_000
"""Beyond these a browser struggles, and the page points to `show`."""

type _Rank = tuple[int, ...]


class ShownCut(msgspec.Struct):
    brief: CutSummary
    cut: Cut
    address: str
    """What `show` and `salvage` take to open it."""


class Exhibit(msgspec.Struct):
    """One session's timeline, and its cuts in full."""

    timeline: Timeline
    cuts: list[ShownCut]


def exhibit_of(session: Session, summary: Summary) -> Exhibit:
    file, cuts = Path(session.file), []
    for brief in summary.cuts:
        address = f"{file.resolve()}#{brief.id}" if file.is_file() else brief.id
        cuts.append(ShownCut(brief, cut_of(session, brief.turn - 1), address))
    return Exhibit(timeline(session, summary), cuts)


class Exhibits:
    """Every session's timeline, and the cuts that matter most. The order in which they are added changes nothing."""

    def __init__(self) -> None:
        self._timelines: dict[int, tuple[Summary, Timeline]] = {}
        """By the summary's identity, which lasts as long as it is held here."""
        self._kept: list[tuple[_Rank, ShownCut]] = []
        """A heap, with the cut that matters least on top."""
        self._best_dropped: _Rank = ()
        self._characters = 0

    def add(self, summary: Summary, exhibit: Exhibit, place: tuple[int, int]) -> None:
        """`place` is the number of the file in the scan, and of the session in the file."""
        self._timelines[id(summary)] = summary, exhibit.timeline
        for shown in exhibit.cuts:
            rank = (*_weight(summary, shown.brief), -place[0], -place[1], -shown.brief.turn)
            if rank > self._best_dropped and _size(shown.cut) <= MOST_CHARACTERS:
                heapq.heappush(self._kept, (rank, shown))
                self._characters += _size(shown.cut)
            while len(self._kept) > MOST_CUTS or self._characters > MOST_CHARACTERS:
                self._best_dropped, dropped = heapq.heappop(self._kept)
                self._characters -= _size(dropped.cut)

    def timeline_of(self, summary: Summary) -> Timeline:
        return self._timelines[id(summary)][1]

    def cuts(self) -> list[ShownCut]:
        return [shown for _, shown in self._kept]


def _weight(session: Summary, cut: CutSummary) -> tuple[bool, ...]:
    """How much a cut matters, by its own session. Whether its run was lost is known only after its delegates."""
    faults = [session.last_turn, session.last_cut if session.wrote is False else None]
    may_be_fatal = any(fault and (fault.verdict, fault.time) == (cut.verdict, cut.time or 0) for fault in faults)
    return may_be_fatal and cut is session.cuts[-1], may_be_fatal, not session.parent, cut.recovered is False


def _size(cut: Cut) -> int:
    return len(cut.thought) + len(cut.reply.text) + sum(len(call.arguments) for call in cut.reply.calls)
