"""When a run's command is stopped: on loops, on a stall, and at the token limit."""

import asyncio

from midthought.archives.sessions.outcome import RunOutcome
from midthought.core.record import TurnRecord
from midthought.guard.launch.child import Child
from midthought.guard.launch.result import EXIT_CODES, RunResult
from midthought.guard.launch.totals import RunTotals
from midthought.guard.live.guard import Guard

_LOOPS_FOR_ONE_AGENT = 2
_SECONDS_TO_ACT = 5
"""After the turn that reached the token limit, for the harness to run its calls or to finish."""


class Stopper:
    """Stops a headless command. Everything here runs on the event loop."""

    def __init__(self, guard: Guard, child: Child, totals: RunTotals, max_loops: int | None, one_agent: bool) -> None:
        self.result: RunResult | None = None
        """Set once the command has been stopped, or is about to be."""
        self._guard, self._child, self._totals = guard, child, totals
        self._max_loops = _LOOPS_FOR_ONE_AGENT if max_loops is None and one_agent else max_loops
        guard.listeners += [self._count_loops, self._count_tokens]
        guard.stalls.loops.listeners.append(self._went_round)
        if guard.settings.stop_on_stall:
            guard.stalls.listeners.append(lambda stall: self._stop("stall", f"{stall.message}."))

    def turn_was_asked_for(self) -> None:
        if self._guard.token_limit.is_reached():
            self._stop_at_limit()

    def _count_loops(self, _: TurnRecord) -> None:
        if self._max_loops and self._totals.lost_to_loops >= self._max_loops:
            self._stop("loop", f"it reached the limit on turns lost to loops (--max-loops {self._max_loops}).")

    def _went_round(self, message: str) -> None:
        """Stops a loop across turns, unless the command may be a whole eval, which one sample must not end."""
        if self._max_loops or (self._max_loops is None and not self._guard.stalls.loops.saw_several):
            self._stop("repeats", message)

    def _count_tokens(self, _: TurnRecord) -> None:
        if self._guard.token_limit.is_reached() and not self._guard.turns:
            asyncio.get_running_loop().call_later(_SECONDS_TO_ACT, self._stop_at_limit)

    def _stop_at_limit(self) -> None:
        self._decide("token_limit", f"it reached --token-limit {self._guard.settings.token_limit:,}.")
        if not self._guard.turns:
            self._child.stop()

    def _stop(self, cause: str, reason: str) -> None:
        self._decide(cause, reason)
        self._child.stop()

    def _decide(self, cause: str, reason: str) -> None:
        if self.result is None:
            reason = f"stopped the command: {reason}"
            self.result = RunResult(RunOutcome.STOPPED, EXIT_CODES[RunOutcome.STOPPED], reason, cause)
            self._guard.events.stopped("loops" if cause == "loop" else cause, reason)  # as `watch` names it
