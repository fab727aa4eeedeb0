"""What the passing of time means for a turn: a client that waits, an upstream that stalls, a deadline that nears."""

import math

import msgspec

from midthought.core.reading.reply import ReplyReading

_ANSWER_TOKENS = 4_096
"""What a deadline must leave time for: one sizeable tool call."""
_MOST_OF_RUN = 0.3
_LEAST_THOUGHT = 64
_HELD_SECONDS = 0.9
"""Just under the time between two ticks."""


class Timing(msgspec.Struct, frozen=True, kw_only=True):
    """A turn's time limits. In seconds, on the clock of `tick`."""

    keep_alive: float = 60
    upstream_idle: float = 3_600
    run_started: float = 0
    deadline: float | None = None


class Timers:
    """When filler, the idle limit and the deadline are due.

    The relay only sets the two flags, so that no chunk has to read a clock.
    """

    def __init__(self, timing: Timing, now: float) -> None:
        self.heard = False
        self.spoke = False
        self.now = self._heard_at = self._spoke_at = self._filled_at = now
        self._timing = timing
        self._first_token_at: float | None = None

    def new_attempt(self, delay: float) -> None:
        self.heard, self._heard_at, self._first_token_at = False, self.now + delay, None

    def advance(self, now: float, reply: ReplyReading) -> None:
        self._heard_at = now if self.heard else self._heard_at
        self._spoke_at = now if self.spoke else self._spoke_at
        if self._first_token_at is None and reply.deltas:
            self._first_token_at = self.now
        self.heard = self.spoke = False
        self.now = now

    def take_filler_turn(self, our_doing: bool) -> bool:
        """Whether filler is due.

        `our_doing`: with no guard the client would be hearing something, so it may not be set up to wait.
        """
        interval = self._timing.keep_alive
        if our_doing and interval < math.inf:
            interval = min(interval, _HELD_SECONDS)
        due = self.now - max(self._spoke_at, self._filled_at) >= interval
        self._filled_at = self.now if due else self._filled_at
        return due

    @property
    def seconds_without_delta(self) -> float:
        return self.now - self._spoke_at

    @property
    def seconds_unheard(self) -> float:
        return self.now - self._heard_at

    @property
    def stalled(self) -> bool:
        return self.seconds_unheard >= self._timing.upstream_idle

    def out_of_time(self, reply: ReplyReading) -> bool:
        """Whether, at the rate measured so far, the answer has to start now."""
        timing, now = self._timing, self.now
        if timing.deadline is None or self._first_token_at is None or reply.estimate < _LEAST_THOUGHT:
            return False
        seconds_per_token = (now - self._first_token_at) / reply.estimate
        reserve = min(max(_ANSWER_TOKENS * seconds_per_token, 10), timing.deadline * _MOST_OF_RUN)
        return 0 < timing.run_started + timing.deadline - now <= reserve
