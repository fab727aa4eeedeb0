"""One exchange in the world: it has a clock, its thought is saved, and its interventions are logged."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from midthought.exchange import Exchange
from midthought.exchange.commands import HangUp
from midthought.journal.writer import Journal
from midthought.policy.steps import Step
from midthought.record import AttemptRecord, Outcome, TurnRecord
from midthought.settings import Settings
from midthought.verdict import Verdict

log = logging.getLogger("midthought")

SAVE_SECONDS = 0.5
"""How long recovery waits for the journal."""
LAST_SAVE_SECONDS = 3.0
"""How long a give-up does."""
_CHECKPOINT_SECONDS = 2.0
_LONG_THOUGHT = 500


class LiveTurn:
    def __init__(
        self,
        exchange: Exchange,
        settings: Settings,
        journal: Journal,
        listeners: Sequence[Callable[[TurnRecord], None]],
    ) -> None:
        self.exchange = exchange
        self.tick_seconds = min(
            1.0, settings.keep_alive / 2, settings.upstream_idle / 2, (settings.deadline or 20) / 20
        )
        self._settings = settings
        self._journal = journal
        self._listeners = listeners
        self._logged = 0
        self._saved = 0
        self._journal_files = journal.files
        self._checkpointed_at = time.monotonic()

    def tick(self) -> bytes | HangUp:
        now = time.monotonic()
        filler = self.exchange.tick(now)
        if now - self._checkpointed_at >= _CHECKPOINT_SECONDS and self.exchange.record.outcome is Outcome.UNFINISHED:
            self._checkpointed_at = now
            self._checkpoint()
        return filler

    def attempt_ended(self) -> Future[bool] | None:
        """If there is a thought to save, the driver waits for this before it goes on. It says whether one was saved."""
        record = self.exchange.record
        self._log()
        if record.outcome.usable or not record.judged_faulty:
            return None
        record.settings = self._settings.in_force()
        thought = record.thought if self._settings.thoughts else ""
        self._saved = len(thought)
        return self._journal.write_now(record, thought)

    def close(self) -> None:
        record = self.exchange.recorder.close(time.monotonic())
        self._log()
        keep = record.troubled and self._settings.thoughts
        if record.troubled:
            record.settings = self._settings.in_force()
        self._journal.write(record, record.thought if keep else "", erase=self._saved > 0 and not keep)
        for listener in self._listeners:
            listener(record)

    def _checkpoint(self) -> None:
        if self._journal_files != self._journal.files:
            self._journal_files, self._saved = self._journal.files, 0
        new = self.exchange.recorder.thought_since(self._saved) if self._settings.thoughts else ""
        if self._saved and new:
            self._journal.extend(self.exchange.record, new, self._saved)
        elif len(new) >= _LONG_THOUGHT:
            self._journal.write(self.exchange.record, new)
        else:
            return
        self._saved += len(new)

    def _log(self) -> None:
        record = self.exchange.record
        for attempt in record.attempts[self._logged :]:
            if line := describe(record, attempt):
                fields = {"turn": record.id, "model": record.model, "label": record.label}
                fields |= {"verdict": attempt.verdict, "step": attempt.step or ""}
                level = logging.WARNING if attempt.status is None else logging.INFO
                log.log(level, "%s %s: %s", record.id, record.model, line, extra={"fields": fields})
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
