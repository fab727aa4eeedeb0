"""Feeds live turns to the stall alarm. All the agents behind one guard count as one team."""

import logging
import threading
import time
from collections.abc import Callable

from cachetools import LRUCache

from midthought.core.exchange.commands import Context
from midthought.core.exchange.memory import Caller
from midthought.core.policy import words
from midthought.core.record import Outcome, Role, TurnRecord
from midthought.core.wire.request import Request
from midthought.guard.live.actions import PLAIN_REPLY, action_in_text, latest_actions
from midthought.guard.live.call_loops import CallLoops
from midthought.guard.stall import Action, Stall, StallAlarm, StallLimits
from midthought.settings import Settings

log = logging.getLogger("midthought")

_STOPPED_SECONDS = 600
"""How long a guard that cannot end a process refuses the turns of a stalled team."""


class Stalls:
    def __init__(self, settings: Settings, sees_workspace: bool = False) -> None:
        self.listeners: list[Callable[[Stall], None]] = []
        self._alarm = StallAlarm(StallLimits.of(settings), sees_workspace)
        self.loops = CallLoops(settings.stall_repeats)
        self._stops = settings.stop_on_stall
        self._last_calls: LRUCache[str, int] = LRUCache(1_000)
        self._replied_at: LRUCache[str, float] = LRUCache(1_000)
        self._stopped: set[str] = set()
        self._stopped_until = 0.0
        self._has_agents = False
        self._lock = threading.Lock()

    def turn_ended(self, context: Context, record: TurnRecord) -> None:
        with self._lock:
            self._count(context, record)

    def reminder(self, caller: Caller, request: Request) -> str:
        """What to tell a model that is going round, if this is the turn for that."""
        with self._lock:
            is_due = self.loops.asked(
                caller, _seat(caller), len(request.history), lambda: self._timed(caller, request, time.time()).values()
            )
        return words.STOP_REPEATING if is_due else ""

    def _count(self, context: Context, record: TurnRecord) -> None:
        caller, request, now = context.caller, context.request, time.monotonic()
        actions = self._timed(caller, request, context.started)
        self._has_agents |= caller.role is not Role.SIDE
        if not (self._has_agents or actions or caller.identity in self._last_calls):
            return  # plain chat is never expected to change a file
        if record.outcome in (Outcome.ABANDONED, Outcome.FAILED) or record.repeated:
            return
        seat = _seat(caller)
        mark = hash((len(request.history), *actions))
        if self._last_calls.get(caller.identity) != mark:  # a retry carries the same results again
            self._report(self._alarm.acted(seat, now, actions.values()))
            if actions or caller.role is not Role.SIDE:
                self.loops.add(caller, len(request.history), actions.values())
        if actions or caller.role is not Role.SIDE or caller.identity not in self._replied_at:
            self._replied_at[caller.identity] = time.time()
        self._last_calls[caller.identity] = mark
        prompt = next((each.input_tokens for each in record.attempts if each.input_tokens), 0)
        fault = "" if record.outcome.usable or record.outcome is Outcome.OVERFLOW else record.verdict
        self._report(self._alarm.turn(seat, now, prompt, record.billed_tokens, fault))

    def _timed(self, caller: Caller, request: Request, asked_at: float) -> dict[str, Action]:
        """The request's actions, each timed from the last reply to this request."""
        actions = self._actions(request)
        for action in actions.values():
            action.seconds = asked_at - self._replied_at.get(caller.identity, asked_at)
        return actions

    def _actions(self, request: Request) -> dict[str, Action]:
        """The calls that a request answers. With no native tools they are in the text of its last reply."""
        if request.has_tools:
            return latest_actions(request)
        action = action_in_text(request)
        # Around a command that we run, any conversation is an agent's.
        if action is None or (action.name == PLAIN_REPLY and not self._alarm.sees_workspace):
            return {}
        return {f"{action.arguments} {action.result}": action}  # it has no id

    @property
    def saw_a_write(self) -> bool:
        return self._alarm.saw_a_write

    def progressed(self) -> None:
        self._alarm.progressed(time.monotonic())
        self.loops.progressed()

    def tick(self) -> None:
        self._report(self._alarm.tick(time.monotonic()))

    def refuses(self, identity: str) -> bool:
        return identity in self._stopped and time.monotonic() < self._stopped_until

    def _report(self, stall: Stall | None) -> None:
        if stall is None:
            return
        log.warning("stall: %s", stall.message, extra={"fields": {"stall": stall.kind, "seat": stall.seat}})
        if self._stops:
            self._stopped, self._stopped_until = set(self._last_calls), time.monotonic() + _STOPPED_SECONDS
        for listener in self.listeners:
            listener(stall)


def _seat(caller: Caller) -> str:
    return caller.label or f"session {(caller.session or caller.identity)[:8]}"
