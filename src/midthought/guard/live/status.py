"""What `status` shows of a running turn."""

from midthought.archives.journal.live import Phase, TurnStatus
from midthought.base import system
from midthought.core.exchange.recorder import Recorder


def status_of(recorder: Recorder, upstream: str, seconds: float, before: TurnStatus | None, saved: bool) -> TurnStatus:
    """A running turn's status. Its speed is that since `before`."""
    record, attempt = recorder.record, recorder.running
    tokens = attempt.output_tokens if attempt else 0
    total = record.billed_tokens + tokens
    gained, took = (total - before.turn_tokens, seconds - before.seconds) if before else (total, seconds)
    return TurnStatus(
        id=record.id,
        label=record.label,
        upstream=upstream,
        model=record.model,
        role=record.role,
        phase=_phase(recorder),
        tokens=tokens,
        cap=attempt.sent.cap if attempt else None,
        turn_tokens=total,
        tokens_per_second=round(max(gained, 0) / took, 1) if took else 0,
        started=record.started,
        seconds=seconds,
        run=record.run,
        process=before.process if before else system.process_token(),
        can_resume=saved and not record.sealed,
    )


def _phase(recorder: Recorder) -> Phase:
    record, attempt = recorder.record, recorder.running
    if record.judged_faulty or record.carried_from:
        return "recovering"
    if attempt and attempt.thinking:
        return "thinking"
    return "answering" if attempt and attempt.characters else "waiting"
