"""Turns the changes in live session files into events. It has no clock, and stops nothing itself."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from midthought.jsonio import Json
from midthought.sessions import index
from midthought.sessions.actions import Action
from midthought.sessions.following import Update
from midthought.sessions.judging import Judging
from midthought.sessions.model import Reply, Session, Wall, kind_of_cut
from midthought.stall import Stall, StallAlarm
from midthought.turn import estimate_tokens
from midthought.verdict import Verdict
from midthought.wording import number

_MOST_AWAITED = 100


class Event(msgspec.Struct):
    event: str
    """`cut`, `stall`, `stop` or `unread`."""
    message: str
    details: Json = {}
    entry: index.Entry | None = None
    """For a cut, what lets `show` find it."""


class _Seat(msgspec.Struct):
    name: str
    judging: Judging
    seen: set[str] = set()
    awaited: list[Action] = []


class Watcher:
    def __init__(self, alarm: StallAlarm, since: float, cap: int | None = None, window: int | None = None) -> None:
        """A reply that was already in a file is reported only if it ended after `since`."""
        self.loops = 0
        self._alarm = alarm
        self._since, self._cap, self._window = since, cap, window
        self._seats: dict[tuple[str, str], _Seat] = {}

    def update(self, update: Update, now: float) -> Iterator[Event]:
        session = update.session
        seat = self._seat(session)
        yield from self._results(seat, now)
        ready = session.replies if update.settled else session.replies[:-1]
        new = [(n, reply) for n, reply in enumerate(ready) if reply.id not in seat.seen and not reply.unfinished]
        seat.judging.rule(session, [reply for _, reply in new])
        for position, reply in new:
            seat.seen.add(reply.id)
            if not update.history or (reply.ended or reply.started or 0) >= self._since:
                yield from self._reply(seat, session, position, now)
            _let_go(reply)

    def progressed(self, now: float) -> None:
        self._alarm.progressed(now)

    def tick(self, now: float) -> Iterator[Event]:
        return _stalled(self._alarm.tick(now))

    def _seat(self, session: Session) -> _Seat:
        key = session.file, session.id
        if key not in self._seats:
            name = "/".join(Path(session.file).parts[-2:])
            shares_file = session.format in ("opencode-database", "journal") or session.parent
            self._seats[key] = _Seat(f"{name} {session.id}" if shares_file else name, Judging(self._cap, self._window))
        return self._seats[key]

    def _reply(self, seat: _Seat, session: Session, position: int, now: float) -> Iterator[Event]:
        reply = session.replies[position]
        if reply.is_cut:
            self.loops += reply.verdict is Verdict.LOOP and not reply.delivered
            yield self._cut(seat, session, position)
        if session.textless:
            return  # a server's log cannot show progress, and its tokens are a session's too
        output = reply.output_tokens or estimate_tokens(len(reply.thought) + len(reply.text))
        tokens = (reply.input_tokens or 0) + output
        yield from _stalled(self._alarm.turn(seat.name, now, tokens, reply.usable, reply.verdict))
        seat.awaited = [*seat.awaited, *reply.actions][-_MOST_AWAITED:]
        yield from self._results(seat, now)

    def _results(self, seat: _Seat, now: float) -> Iterator[Event]:
        done = [action for action in seat.awaited if action.result is not None]
        seat.awaited = [action for action in seat.awaited if action.result is None]
        return _stalled(self._alarm.acted(seat.name, now, done) if done else None)

    def _cut(self, seat: _Seat, session: Session, position: int) -> Event:
        reply, entry = session.replies[position], index.entry_for(session, position, self._cap, self._window)
        message = f"{seat.name}: {kind_of_cut(reply.verdict, reply.wall)}, {number(reply.output_tokens)} tokens"
        details = {"id": entry.id, "verdict": reply.verdict, "wall": reply.wall, "tokens": reply.output_tokens}
        details["reasoning_only"] = None if session.textless else reply.wall is Wall.CAP and not reply.has_content
        details |= {"seat": seat.name, "session": session.id, "file": entry.file, "model": reply.model}
        return Event("cut", f"{message}; see `midthought show {entry.id}`", details, entry)


def _stalled(stall: Stall | None) -> Iterator[Event]:
    return iter([Event("stall", stall.message, msgspec.structs.asdict(stall))] if stall else [])


def _let_go(reply: Reply) -> None:
    """A watch can last for days. A reader holds every reply, but needs none of an old one's content."""
    reply.thought, reply.actions = "", []
    if reply.usable:
        reply.text = reply.text.strip()[:1]
    for call in reply.calls:
        call.arguments = ""
