"""Feeds live turns to the stall alarm. All the agents behind one guard count as one team."""

import logging
import threading
import time
from collections.abc import Callable

from cachetools import LRUCache

from midthought.exchange.commands import Context
from midthought.guard.actions import PLAIN_REPLY, action_in_text, latest_actions
from midthought.record import Outcome, Role, TurnRecord
from midthought.settings import Settings
from midthought.stall import Action, Stall, StallAlarm, StallLimits

log = logging.getLogger("midthought")

_STOPPED_SECONDS = 600
"""How long a guard that cannot end a process refuses the turns of a stalled team."""


class Stalls:
    def __init__(self, settings: Settings, sees_workspace: bool = False) -> None:
        self.listeners: list[Callable[[Stall], None]] = []
        self._alarm = StallAlarm(StallLimits.of(settings), sees_workspace)
        self._stops = settings.stop_on_stall
        self._last_calls: LRUCache[str, int] = LRUCache(1_000)
        self._stopped: set[str] = set()
        self._stopped_until = 0.0
        self._has_agents = False
        self._lock = threading.Lock()

    def turn_ended(self, context: Context, record: TurnRecord) -> None:
        with self._lock:
            self._count(context, record)

    def _count(self, context: Context, record: TurnRecord) -> None:
        caller, request, now = context.caller, context.request, time.monotonic()
        actions = latest_actions(request) if request.has_tools else self._actions_in_text(context)
        self._has_agents |= caller.role is not Role.SIDE
        if not (self._has_agents or actions or caller.identity in self._last_calls):
            return  # plain chat is never expected to change a file
        if record.outcome in (Outcome.ABANDONED, Outcome.FAILED) or record.repeated:
            return
        seat = caller.label or f"session {(caller.session or caller.identity)[:8]}"
        mark = hash((len(request.history), *actions))
        if self._last_calls.get(caller.identity) != mark:  # a retry carries the same results again
            self._report(self._alarm.acted(seat, now, actions.values()))
        self._last_calls[caller.identity] = mark
        prompt = next((each.input_tokens for each in record.attempts if each.input_tokens), 0)
        fault = "" if record.outcome.usable or record.outcome is Outcome.OVERFLOW else record.verdict
        self._report(self._alarm.turn(seat, now, prompt, record.billed_tokens, fault))

    def _actions_in_text(self, context: Context) -> dict[str, Action]:
        """For a caller with no native tools. Around a command that we run, any conversation is an agent's."""
        action = action_in_text(context.request)
        if action is None or (action.name == PLAIN_REPLY and not self._alarm.sees_workspace):
            return {}
        return {f"{action.arguments} {action.result}": action}  # it has no id

    @property
    def saw_a_write(self) -> bool:
        return self._alarm.saw_a_write

    def progressed(self) -> None:
        self._alarm.progressed(time.monotonic())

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
