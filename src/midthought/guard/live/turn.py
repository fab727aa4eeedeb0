"""One exchange in the world: it has a clock, its thought is saved, and its interventions are logged."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from midthought.archives.journal.live import TurnStatus
from midthought.archives.journal.writer import Journal
from midthought.base import system
from midthought.core.exchange import Exchange
from midthought.core.exchange.commands import Command, HangUp
from midthought.core.exchange.guarded import GuardedExchange
from midthought.core.policy.steps import Step
from midthought.core.record import AttemptRecord, Outcome, TurnRecord
from midthought.core.verdict import Verdict
from midthought.guard.live.carrying import Carrier
from midthought.guard.live.status import status_of
from midthought.settings import Settings

log = logging.getLogger("midthought")

SAVE_SECONDS = 0.5
"""How long recovery waits for the journal."""
LAST_SAVE_SECONDS = 3.0
"""How long a give-up does."""
_CHECKPOINT_SECONDS = 2.0
_SHORTEST_SHOWN = 0.5
"""A quicker turn costs the journal no status."""
_LONG_THOUGHT = 500
_INTERRUPTED = (Outcome.UNFINISHED, Outcome.FAILED)
"""As a turn closes: its client has left, or has been given an error that it may retry."""


class LiveTurn:
    def __init__(
        self,
        exchange: Exchange,
        settings: Settings,
        journal: Journal,
        carrier: Carrier | None,
        listeners: Sequence[Callable[[TurnRecord], None]],
        upstream: str,
    ) -> None:
        """`upstream` is what `status` and events call it."""
        timing = exchange.context.timing
        self.exchange = exchange
        self.tick_seconds = min(1.0, timing.keep_alive / 4, timing.upstream_idle / 2, (timing.deadline or 20) / 20)
        self._settings = settings
        self._journal = journal
        self._conversation = carrier.conversation(exchange.context) if carrier else None
        self._carrier = carrier
        self._listeners = listeners
        self._logged = 0
        self._saved = 0
        self._journal_files = journal.files
        self.upstream = upstream
        self._status: TurnStatus | None = None
        self._began = self._checkpointed_at = time.monotonic()
        self._findable_after: int | None = None
        """How many attempts had ended when the journal was last told how to go on with this turn."""

    def start(self) -> Command:
        exchange, carrier, conversation = self.exchange, self._carrier, self._conversation
        if not (isinstance(exchange, GuardedExchange) and carrier and conversation):
            return exchange.start()
        command = exchange.start(lambda: carrier.take(conversation))
        if exchange.record.carried_from:  # the saved thought has been used up, so this turn now has the only copy
            self._log()
            self._checkpoint()
        return command

    def tick(self) -> bytes | HangUp:
        now = time.monotonic()
        filler = self.exchange.tick(now)
        if self.exchange.record.outcome is not Outcome.UNFINISHED:
            return filler
        if is_due := now - self._checkpointed_at >= _CHECKPOINT_SECONDS:
            self._checkpointed_at = now
            self._checkpoint()
        if is_due or (self._status is None and now - self._began >= _SHORTEST_SHOWN):
            recorder, seconds = self.exchange.recorder, now - self._began
            self._status = status_of(recorder, self.upstream, seconds, self._status, self._saved > 0)
            self._journal.write_live(self._status)
        return filler

    def attempt_ended(self) -> Future[bool] | None:
        """Logs the attempt, and saves its thought.

        If there is a thought to save, the driver waits for this before it goes on.
        """
        record = self.exchange.record
        only_rendered = self._logged == len(record.attempts)
        self._log()
        if record.outcome.usable or not record.judged_faulty or only_rendered:
            return None
        record.settings = self._settings.in_force()
        thought = record.thought if self._settings.thoughts else ""
        self._saved = len(thought)
        saving = self._journal.write_now(record, thought)
        if record.outcome is Outcome.UNFINISHED:
            self._make_findable()
        return saving

    def is_saved(self, saving: Future[bool] | None) -> bool:
        return self._saved > 0 and saving is not None and saving.done() and saving.result()

    def close(self) -> None:
        exchange, record = self.exchange, self.exchange.record
        progress, start = None, len(record.thought)
        if isinstance(exchange, GuardedExchange) and record.outcome in _INTERRUPTED and not record.repeated:
            exchange.interrupted()
            progress = exchange.to_save()
        exchange.recorder.close(time.monotonic())
        self._log()
        keep = record.troubled and self._settings.thoughts
        if record.troubled:
            record.settings = self._settings.in_force()
        if self._findable_after is not None:
            self._journal.erase_unfinished(record.id)
        if self._status:
            self._journal.erase_live(record.id)
        self._journal.write(record, record.thought if keep else "", erase=self._saved > 0 and not keep)
        if progress and record.thought.strip() and self._carrier and self._conversation:
            self._carrier.keep(self._conversation, record.id, progress, start, record.thought[start:])
        for listener in self._listeners:
            listener(record)

    def _checkpoint(self) -> None:
        record = self.exchange.record
        if self._journal_files != self._journal.files:
            self._journal_files, self._saved, self._findable_after = self._journal.files, 0, None
        new = self.exchange.recorder.thought_since(self._saved) if self._settings.thoughts else ""
        if not (self._saved or len(new) >= _LONG_THOUGHT or record.carried_from):
            return
        record.process = record.process or system.process_token()
        if not self._saved:
            self._journal.write(record, new)
        elif new:
            self._journal.extend(record, new, self._saved)
        self._saved += len(new)
        self._make_findable()

    def _make_findable(self) -> None:
        """Tells the journal how to go on with this turn. Between attempts only the thought grows, and that is there."""
        exchange, record = self.exchange, self.exchange.record
        if not (isinstance(exchange, GuardedExchange) and self._carrier and self._conversation):
            return
        progress = exchange.to_save()
        if progress is None and self._findable_after is not None:
            self._journal.erase_unfinished(record.id)
            self._findable_after = None
        elif progress and self._findable_after != len(record.attempts):
            self._findable_after = len(record.attempts)
            self._carrier.checkpoint(self._conversation, record.id, progress, len(record.thought))

    def _log(self) -> None:
        record = self.exchange.record
        for attempt in record.attempts[self._logged :]:
            if line := describe(record, attempt):
                fields = {"turn": record.id, "model": record.model, "label": record.label}
                fields |= {"verdict": attempt.verdict, "step": attempt.step or ""}
                level = logging.WARNING if attempt.status is None else logging.INFO
                who = f"{record.model} ({record.label})" if record.label else record.model
                log.log(level, "%s %s: %s", record.id, who, line, extra={"fields": fields})
        self._logged = len(record.attempts)


def describe(record: TurnRecord, attempt: AttemptRecord) -> str:
    """One line for an attempt, or nothing if it was uneventful."""
    if attempt.verdict is Verdict.ANSWERED and record.outgrew_cap:
        return f"the reply took {attempt.output_tokens:,} tokens; had raised the cap from {record.cap:,}"
    if attempt.verdict in (Verdict.ANSWERED, Verdict.UNKNOWN) and not attempt.note:
        return ""
    size = f"{'about ' if attempt.estimated else ''}{attempt.output_tokens:,} tokens"
    what = attempt.note.rstrip(".") or attempt.verdict.meaning
    what += f" ({attempt.verdict}, {size})" if attempt.output_tokens and attempt.verdict is not Verdict.UNKNOWN else ""
    if attempt.step is None:
        return f"{what}; stayed out: {record.stayed_out}" if record.stayed_out else what
    hint = f"; see `midthought show {record.id}`" if attempt.step is Step.GIVE_UP else ""
    return f"{what}; {attempt.step.meaning}{hint}"
