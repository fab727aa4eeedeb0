"""Writes a turn's record: one entry for each attempt, and the thought of them all."""

import secrets

from midthought.core.exchange.attempt import Attempt
from midthought.core.exchange.commands import Context
from midthought.core.policy.steps import Step
from midthought.core.record import AttemptRecord, Outcome, TurnRecord
from midthought.core.turn import Turn
from midthought.core.verdict import Verdict


class Recorder:
    def __init__(self, context: Context, now: float) -> None:
        request, caller = context.request, context.caller
        self.record = TurnRecord(
            id=secrets.token_hex(4),
            started=context.started,
            wire=context.wire.name,
            model=request.model,
            server=context.profile.name,
            upstream=context.upstream,
            session=caller.session,
            label=caller.label,
            role=caller.role,
            cap=request.cap,
            window=context.profile.window,
        )
        self.running: Attempt | None = None
        """The attempt that has no entry yet."""
        self._turn_began = self._attempt_began = now

    def begin(self, attempt: Attempt, now: float) -> None:
        self.running, self._attempt_began = attempt, now

    def book(
        self,
        now: float,
        verdict: Verdict,
        step: Step | None = None,
        turn: Turn | None = None,
        note: str = "",
        status: int | None = 200,
    ) -> None:
        """Enters the running attempt, once. `step` is what the guard does next."""
        attempt, self.running, record = self.running, None, self.record
        if attempt is None:
            return
        attempt.review(last=True)
        entry = AttemptRecord(
            verdict=verdict,
            step=step,
            status=status,
            cap=attempt.sent.cap,
            input_tokens=attempt.reader.input_tokens,
            output_tokens=attempt.output_tokens,
            estimated=attempt.output_tokens != (attempt.reader.output_tokens or 0),
            note=note,
            loop=attempt.loop_in_record(turn, len(record.thought)) if turn else None,
            thought_characters=attempt.thought_characters,
            began=self._attempt_began - self._turn_began,
            seconds=max(now - self._attempt_began, 0),
        )
        record.attempts.append(entry)
        record.thought += "".join(attempt.thought)
        record.bad_frames += attempt.reader.bad_frames

    def book_carried(self, source: str, thought: str, step: Step, note: str) -> None:
        """Enters a thought that the turn did not generate."""
        self.record.carried_from, self.record.thought = source, thought
        self.record.attempts.append(
            AttemptRecord(verdict=Verdict.UNKNOWN, step=step, note=note, thought_characters=len(thought))
        )

    def close(self, now: float) -> TurnRecord:
        """The driver's last call, also when the client has left."""
        if self.record.outcome is Outcome.UNFINISHED:
            self.record.outcome = Outcome.ABANDONED
            self.book(now, Verdict.UNKNOWN)
        self.record.seconds = now - self._turn_began
        return self.record

    def thought_since(self, offset: int) -> str:
        """The turn's thought from `offset` on, with what the running attempt has added."""
        thought = [self.record.thought]
        if self.running:
            self.running.review()
            thought += self.running.thought
        pieces, wanted = [], sum(map(len, thought)) - offset
        for piece in reversed(thought):
            if wanted <= 0:
                break
            pieces.append(piece[-wanted:])
            wanted -= len(piece)
        return "".join(reversed(pieces))
