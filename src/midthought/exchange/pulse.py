"""What the passing of time means for a turn: a client that waits, an upstream that stalls, a deadline that nears."""

from midthought.exchange.attempt import Attempt
from midthought.exchange.base import Timing

_ANSWER_TOKENS = 4_096
"""What a deadline must leave time for: one sizeable tool call."""
_MOST_OF_RUN = 0.3
_LEAST_THOUGHT = 64


class Pulse:
    """The relay only sets the two flags, so that no chunk has to read a clock."""

    def __init__(self, timing: Timing, now: float) -> None:
        self.heard = False
        self.spoke = False
        self._timing = timing
        self._last_tick = self._heard_at = self._spoke_at = now
        self._first_token_at: float | None = None

    def new_attempt(self, starts: float) -> None:
        self.heard, self._heard_at, self._first_token_at = False, starts, None

    def advance(self, now: float, attempt: Attempt) -> None:
        self._heard_at = now if self.heard else self._heard_at
        self._spoke_at = now if self.spoke else self._spoke_at
        if self._first_token_at is None and attempt.deltas:
            self._first_token_at = self._last_tick
        self.heard = self.spoke = False
        self._last_tick = now

    def take_filler_turn(self) -> bool:
        due = self._last_tick - self._spoke_at >= self._timing.keep_alive
        self._spoke_at = self._last_tick if due else self._spoke_at
        return due

    @property
    def stalled(self) -> bool:
        return self._last_tick - self._heard_at >= self._timing.upstream_idle

    def out_of_time(self, attempt: Attempt) -> bool:
        """Whether, at the rate measured so far, the answer has to start now."""
        timing, now = self._timing, self._last_tick
        if timing.deadline is None or self._first_token_at is None or attempt.estimate < _LEAST_THOUGHT:
            return False
        seconds_per_token = (now - self._first_token_at) / attempt.estimate
        reserve = min(max(_ANSWER_TOKENS * seconds_per_token, 10), timing.deadline * _MOST_OF_RUN)
        return 0 < timing.run_started + timing.deadline - now <= reserve
