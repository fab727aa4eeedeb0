"""Feeds live turns to the stall alarm. All the agents behind one guard count as one team."""

import logging
import threading
import time
from collections.abc import Callable

from cachetools import LRUCache

from midthought.exchange.commands import Context
from midthought.guard.actions import latest_actions
from midthought.record import Outcome, Role, TurnRecord
from midthought.settings import Settings
from midthought.stall import Stall, StallAlarm, StallLimits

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
        caller, now = context.caller, time.monotonic()
        self._has_agents |= caller.role is not Role.SIDE  # plain chat is never expected to change a file
        if not self._has_agents or record.outcome in (Outcome.ABANDONED, Outcome.FAILED) or record.repeated:
            return
        seat = caller.label or f"session {(caller.session or caller.identity)[:8]}"
        actions = latest_actions(context.request)
        mark = hash((len(context.request.history), *actions))
        if self._last_calls.get(caller.identity) != mark:  # a retry carries the same results again
            self._report(self._alarm.acted(seat, now, actions.values()))
        self._last_calls[caller.identity] = mark
        tokens = record.billed_tokens + next((each.input_tokens for each in record.attempts if each.input_tokens), 0)
        self._report(self._alarm.turn(seat, now, tokens, record.outcome.usable, record.verdict))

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
