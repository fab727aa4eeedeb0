"""Turns the changes in live session files into events. It has no clock, and stops nothing itself."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from midthought.archives.sessions import index
from midthought.archives.sessions.actions import Action
from midthought.archives.sessions.followed_file import Origin, Update
from midthought.archives.sessions.judging import Judging
from midthought.archives.sessions.model import Reply, Session, Wall, kind_of_cut, token_count
from midthought.base.jsonio import Json
from midthought.core.turn import estimate_tokens
from midthought.core.verdict import Verdict
from midthought.guard.stall import Stall, StallAlarm

_MOST_AWAITED = 100


class Event(msgspec.Struct):
    event: str
    """`cut`, `stall`, `stop` or `unread`."""
    message: str
    details: Json = {}
    entry: index.Entry | None = None
    """For a cut, what lets `show` find it."""
    is_live: bool = True
    """False if it rests on replies that may be from before the run began. Those never stop a process."""


class _Seat(msgspec.Struct):
    name: str
    judging: Judging
    awaited: list[Action] = []
    is_live: bool = True
    """As its last reply was."""


class Watcher:
    def __init__(
        self, alarm: StallAlarm, began: float, from_start: bool, cap: int | None = None, window: int | None = None
    ) -> None:
        """`began` is when the run did. Earlier replies are reported only with `from_start`."""
        self.loops = 0
        self._alarm = alarm
        self._began, self._from_start, self._cap, self._window = began, from_start, cap, window
        self._seats: dict[tuple[str, str], _Seat] = {}
        self._seen: set[int] = set()

    def update(self, update: Update, now: float) -> Iterator[Event]:
        session = update.session
        seat = self._seat(session)
        yield from self._results(seat, now)
        ready = session.replies if update.settled else session.replies[:-1]
        unread = [(n, reply) for n, reply in enumerate(ready) if not (reply.unfinished or reply.released)]
        new = [(n, reply) for n, reply in unread if self._is_first_sight(session, reply)]
        seat.judging.rule(session, [reply for _, reply in new])
        for position, reply in new:
            time = reply.ended or reply.started
            is_live = time >= self._began if time else update.origin is Origin.ADDED
            may_be_live = update.origin is Origin.ADDED or (update.origin is Origin.FOUND and not time)
            if is_live or may_be_live or self._from_start:
                seat.is_live = is_live
                yield from self._reply(seat, session, position, now)
        for _, reply in unread:
            reply.release()

    def progressed(self, now: float) -> None:
        self._alarm.progressed(now)

    def tick(self, now: float) -> Iterator[Event]:
        return _stalled(self._alarm.tick(now), is_live=True)

    def _is_first_sight(self, session: Session, reply: Reply) -> bool:
        """A reply comes again in a copy of its file, in another format, and in a session forked from its own."""
        marks = {hash((session.id, reply.id, reply.thought))}
        if reply.ended and reply.thought:
            marks.add(hash((reply.ended, reply.id, reply.thought)))
        is_first = self._seen.isdisjoint(marks)
        self._seen |= marks
        return is_first

    def _seat(self, session: Session) -> _Seat:
        key = session.file, session.id
        if key not in self._seats:
            name = "/".join(Path(session.file).parts[-2:])
            shares_file = session.format in ("opencode-database", "journal", "inspect") or session.parent
            self._seats[key] = _Seat(f"{name} {session.id}" if shares_file else name, Judging(self._cap, self._window))
        return self._seats[key]

    def _reply(self, seat: _Seat, session: Session, position: int, now: float) -> Iterator[Event]:
        reply = session.replies[position]
        if reply.is_cut:
            if seat.is_live and reply.verdict is Verdict.LOOP and not reply.delivered:
                self.loops += 1
            yield self._cut(seat, session, position)
        if session.textless:
            return  # a server's log cannot show progress, and its tokens are a session's too
        # An error, an interruption or a full window is no sign that the seat has stopped working.
        if reply.usable or reply.verdict not in (Verdict.DROPPED, Verdict.CONTEXT_FULL, Verdict.UNKNOWN):
            output = reply.output_tokens or estimate_tokens(len(reply.thought) + len(reply.text))
            stall = self._alarm.turn(
                seat.name, now, reply.input_tokens or 0, output, "" if reply.usable else reply.verdict
            )
            yield from _stalled(stall, seat.is_live)
        seat.awaited = [*seat.awaited, *reply.actions][-_MOST_AWAITED:]
        yield from self._results(seat, now)

    def _results(self, seat: _Seat, now: float) -> Iterator[Event]:
        done = [action for action in seat.awaited if action.result is not None]
        seat.awaited = [action for action in seat.awaited if action.result is None]
        return _stalled(self._alarm.acted(seat.name, now, done) if done else None, seat.is_live)

    def _cut(self, seat: _Seat, session: Session, position: int) -> Event:
        reply, entry = session.replies[position], index.entry_for(session, position, self._cap, self._window)
        tokens = token_count(reply.output_tokens, reply.inexact)
        message = f"{seat.name}: {kind_of_cut(reply.verdict, reply.wall)}, {tokens} tokens"
        details = {"id": entry.id, "verdict": reply.verdict, "wall": reply.wall, "tokens": reply.output_tokens}
        details["reasoning_only"] = None if session.textless else reply.wall is Wall.CAP and not reply.has_content
        details |= {"seat": seat.name, "session": session.id, "file": entry.file, "model": reply.model}
        details["inexact"] = reply.inexact
        return Event("cut", f"{message}; see `midthought show {entry.id}`", details, entry, seat.is_live)


def _stalled(stall: Stall | None, is_live: bool) -> Iterator[Event]:
    if stall:
        yield Event("stall", stall.message, msgspec.structs.asdict(stall), is_live=is_live)
