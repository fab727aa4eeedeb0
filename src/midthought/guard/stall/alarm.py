"""Counts what a team spends between one sign of progress and the next.

Every turn sends its whole history again, so healthy work spends millions of prompt tokens between two edits. Output
always counts. Prompts count only from the moment when the team stopped working: a seat ends turn after turn with
nothing, or all of them only send messages.
"""

import re
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from typing import Literal

import msgspec

from midthought.archives.sessions.actions import Action, changes_files, talks, waits
from midthought.base import jsonio
from midthought.harnesses import known_harnesses
from midthought.settings import Settings

Kind = Literal["tokens", "minutes", "repeats"]

_DEFAULTS = Settings()
_LONGEST_GAP = 300
"""A longer silence is taken for idleness, unless `tick` says that the run is alive."""
_STOPPED_AFTER = 2
"""Empty turns in a row, by one seat."""
_ONLY_TALKING_AFTER = 20
"""Messages between agents, with no other call among them."""
_MOST_SEATS = 1_000
LONGEST_CYCLE = 4
_LABELS = ("description", "label", "title", "justification")
_STAMPS = [re.compile(stamp) for harness in known_harnesses() for stamp in harness.traffic.result_stamps]
# A pattern that starts with a set of characters is searched several times faster, so the look-behind comes second.
_TIMING = re.compile(r"[0-9](?<![\d.]\d)\d*(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b")


class StallLimits(msgspec.Struct, frozen=True, kw_only=True):
    """Zero turns a limit off."""

    tokens: int = _DEFAULTS.stall_tokens
    """Spent by all seats together, with no progress."""
    minutes: float = _DEFAULTS.stall_minutes
    """One good thought on a local model can take more than half an hour."""
    repeats: int = _DEFAULTS.stall_repeats
    """The same call with the same result, by one seat."""

    @classmethod
    def of(cls, settings: Settings) -> StallLimits:
        return cls(tokens=settings.stall_tokens, minutes=settings.stall_minutes, repeats=settings.stall_repeats)


class Stall(msgspec.Struct, frozen=True, kw_only=True):
    kind: Kind
    seat: str
    """The one that stopped producing, or the likeliest."""
    why: str
    tokens: int
    """Spent since the last progress, as is `minutes`."""
    minutes: float

    @property
    def message(self) -> str:
        """It can hold a seat's and a tool's name, so escape it for a terminal."""
        return f"no progress for {self.tokens:,} tokens and {self.minutes:.0f} min: {self.seat} {self.why}"


class _Seat(msgspec.Struct):
    name: str
    recent: deque[int]
    """Fingerprints of its latest calls."""
    spent: int = 0
    empty_turns: int = 0
    prompts_before: int = 0
    """The team's prompt tokens before the first of those."""
    why: str = ""
    wrote_at: float | None = None
    last_write: int | None = None


class StallAlarm:
    def __init__(self, limits: StallLimits | None = None, sees_workspace: bool = False) -> None:
        self.limits = limits or StallLimits()
        self.sees_workspace = sees_workspace
        self._seats: dict[str, _Seat] = {}
        self._now: float | None = None
        self._answered_by: str | None = None
        """The seat of the latest turn, if that was usable and no call's result has followed."""
        self.saw_a_write = False
        self._start_again()

    def turn(self, seat: str, now: float, prompt: int, output: int, fault: str = "") -> Stall | None:
        """`fault` says what was wrong with a turn in which the model gave nothing usable."""
        self._advance(now, is_idle=seat == self._answered_by)
        self._answered_by = None if fault else seat
        state = self._seat(seat)
        if not state.empty_turns:
            state.prompts_before = self._prompts
        state.empty_turns = state.empty_turns + 1 if fault else 0
        state.why = fault
        state.spent += prompt + output
        self._prompts += prompt
        self._output += output
        return self._check()

    def acted(self, seat: str, now: float, actions: Collection[Action]) -> Stall | None:
        if actions:
            self._answered_by = None
        self._advance(now, is_idle=seat == self._answered_by)
        state = self._seat(seat)
        stalls = [self._note(state, action, now) for action in actions]
        return next(filter(None, stalls), None)

    def tick(self, now: float) -> Stall | None:
        self._advance(now)
        return self._check()

    def progressed(self, now: float) -> None:
        self._advance(now)
        self._start_again()

    def _start_again(self) -> None:
        self._prompts = self._output = self._tokens_warned = 0
        self._messages = self._prompts_before_messages = 0
        self._seconds = self._seconds_warned = 0.0
        for seat in self._seats.values():
            seat.spent = seat.empty_turns = 0
            seat.recent.clear()

    def _advance(self, now: float, is_idle: bool = False) -> None:
        """`is_idle`: an agent had answered and nobody else has spoken, so the time was its user's."""
        if self._now is not None and self._seats and not is_idle:
            self._seconds += min(max(now - self._now, 0), _LONGEST_GAP)
        self._now = now if self._now is None else max(now, self._now)

    def _seat(self, name: str) -> _Seat:
        memory = LONGEST_CYCLE * max(self.limits.repeats, 1)
        seat = self._seats.pop(name) if name in self._seats else _Seat(name, deque(maxlen=memory))
        self._seats[name] = seat  # last in the order, so that the seat forgotten is the one longest silent
        if len(self._seats) > _MOST_SEATS:
            del self._seats[next(iter(self._seats))]
        return seat

    def _note(self, seat: _Seat, action: Action, now: float) -> Stall | None:
        mark, writes = fingerprint(action), changes_files(action.name, action.arguments)
        if writes and not action.failed and mark != seat.last_write:
            seat.wrote_at, seat.last_write, self.saw_a_write = now, mark, True
            if not self.sees_workspace:
                self._start_again()
        if talks(action):
            self._messages += 1
        elif waits(action):
            return None
        else:
            self._messages, self._prompts_before_messages = 0, self._prompts
        seat.recent.append(mark)
        times = seat.recent.count(mark)
        if not 0 < self.limits.repeats <= times:
            return None
        seat.recent = deque([mark], maxlen=seat.recent.maxlen)
        return self._stall("repeats", seat, f"called {action.name[:80]} {times} times with the same result")

    def _check(self) -> Stall | None:
        stops = [seat.prompts_before for seat in self._seats.values() if seat.empty_turns >= _STOPPED_AFTER]
        if self._messages >= _ONLY_TALKING_AFTER:
            stops.append(self._prompts_before_messages)
        charged = self._output + self._prompts - min(stops, default=self._prompts)
        self._tokens_warned = min(self._tokens_warned, charged)  # the seat that had stopped may be working again
        kind: Kind
        if 0 < self.limits.tokens < charged - self._tokens_warned:
            kind = "tokens"
        elif 0 < self.limits.minutes * 60 < self._seconds - self._seconds_warned:
            kind = "minutes"
        else:
            return None
        self._tokens_warned, self._seconds_warned = charged, self._seconds
        return self._stall(kind, *self._culprit())

    def _culprit(self) -> tuple[_Seat, str]:
        seats = self._seats.values()
        if stopped := [seat for seat in seats if seat.empty_turns]:
            seat = max(stopped, key=lambda each: (each.wrote_at is not None, each.empty_turns))
            turns = "its last turn" if seat.empty_turns == 1 else f"{seat.empty_turns} turns in a row"
            return seat, f"ended {turns} with nothing usable ({seat.why})"
        if writers := [seat for seat in seats if seat.wrote_at is not None]:
            return max(writers, key=lambda each: each.wrote_at or 0), "was the last to change a file, and has stopped"
        return max(seats, key=lambda each: each.spent), "has spent the most, and no seat has changed a file"

    def _stall(self, kind: Kind, seat: _Seat, why: str) -> Stall:
        tokens = self._prompts + self._output
        return Stall(kind=kind, seat=seat.name, why=why, tokens=tokens, minutes=round(self._seconds / 60, 1))


def fingerprint(action: Action, timing: re.Pattern[str] = _TIMING) -> int:
    """A hash of a call and its result, without the label that a stuck model varies, or the result's timings."""
    arguments = action.arguments
    if fields := jsonio.loads_object(arguments):
        with suppress(RecursionError):  # the decoder goes deeper than `repr` does
            arguments = repr(sorted(item for item in fields.items() if item[0] not in _LABELS))
    result = action.result or ""
    for noise in (*_STAMPS, timing):
        result = noise.sub("", result)
    return hash((action.name, arguments, result))
