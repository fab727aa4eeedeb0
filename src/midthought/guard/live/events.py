"""Tells the user's `--on-event` command what the guard has done."""

import logging
from collections.abc import Mapping

import msgspec

from midthought.core.record import Outcome, TurnRecord
from midthought.guard.hook import Hook, event_line
from midthought.guard.stall import Stall

log = logging.getLogger("midthought")

_OF_A_TURN = {Outcome.RESCUED: ("rescue", "rescued"), Outcome.GAVE_UP: ("give_up", "gave up")}


class Events:
    def __init__(self, command: str, label: str, run: str, quiet: bool) -> None:
        self._hook = Hook(command, log.warning, quiet) if command else None
        self._shared = {"label": label, "run": run or None}

    def turn_ended(self, record: TurnRecord, upstream: str) -> None:
        if record.outcome not in _OF_A_TURN or record.repeated:
            return
        event, verb = _OF_A_TURN[record.outcome]
        details = {"id": record.id, "verdict": record.verdict, "tokens": record.billed_tokens, "label": record.label}
        details |= {"model": record.model, "upstream": upstream}
        self._emit(event, f"{verb} turn {record.id} of {record.label or record.model} ({record.verdict})", details)

    def stalled(self, stall: Stall) -> None:
        self._emit("stall", stall.message, msgspec.structs.asdict(stall))

    def stopped(self, reason: str, message: str, **details: object) -> None:
        self._emit("stop", message, {"reason": reason, **details})

    def close(self) -> None:
        """Waits for the command to have heard of them all."""
        if self._hook:
            self._hook.close()

    def _emit(self, event: str, message: str, details: Mapping[str, object]) -> None:
        if self._hook:
            self._hook.call(event, event_line(event, message, {**self._shared, **details}))
