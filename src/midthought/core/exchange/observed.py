"""A turn that is judged and recorded, with not a byte of it changed."""

from midthought.core.exchange.attempt import Attempt
from midthought.core.exchange.client_stream import error_body
from midthought.core.exchange.commands import Ask, Command, Context, Finish, Respond
from midthought.core.exchange.progress import Progress
from midthought.core.exchange.recorder import Recorder
from midthought.core.exchange.requests import Outgoing
from midthought.core.policy import words
from midthought.core.record import Outcome
from midthought.core.servers import errors
from midthought.core.verdict import Verdict, judge
from midthought.core.wire import sse

_OUTCOMES = {
    Verdict.ANSWERED: Outcome.PASSED,
    Verdict.REFUSED: Outcome.PASSED,
    Verdict.UNKNOWN: Outcome.PASSED,
    Verdict.CUT_TEXT: Outcome.CUT_SHORT,
    Verdict.CONTEXT_FULL: Outcome.OVERFLOW,
    Verdict.DROPPED: Outcome.FAILED,
}


class ObservedExchange:
    def __init__(self, context: Context, now: float, reason: str) -> None:
        request = context.request
        self.context = context
        self.recorder = Recorder(context, now)
        self.record = self.recorder.record
        self.record.stayed_out = reason
        self._now = now
        self._attempt = Attempt(Outgoing(context.path, context.wire.reader, request.body, request.cap), Progress())
        self._readable = request.get("n") in (None, 1) and not request.get("background")
        self.recorder.begin(self._attempt, now)

    def start(self) -> Command:
        return Ask(self.context.path, self.context.request.body)

    def feed(self, chunk: bytes) -> bytes:
        if self.recorder.running and self._readable:
            try:
                for frame in self._attempt.splitter.feed(chunk):
                    self._attempt.read(frame)
            except sse.FrameTooLarge:
                self._readable = False
            if self._attempt.reader.finished:  # the client may leave before the body ends
                self._judge()
        return chunk

    def stream_ended(self, broken: bool = False) -> Command:
        if self.recorder.running:
            self._attempt.read(bytes(self._attempt.splitter.rest))
            self._judge()
        return Finish(broken=broken)

    def replied(self, status: int, body: bytes, retry_after: float | None = None) -> Command:
        if status == 200:
            frames = self.context.wire.frames_of(body)
            self._readable &= frames is not None
            for frame in frames or ():
                self._attempt.read(frame)
            self._judge()
        else:
            overflow = errors.from_response(status, body).overflow
            self.recorder.book(self._now, Verdict.CONTEXT_FULL if overflow else Verdict.UNKNOWN, status=status)
            self.record.outcome = Outcome.OVERFLOW if overflow else Outcome.FAILED
        return Respond(status, body, relayed=True)

    def unreachable(self, reason: str) -> Command:
        self.recorder.book(self._now, Verdict.UNKNOWN, note=reason, status=None)
        self.record.outcome = Outcome.FAILED
        return Respond(502, error_body(words.retryable(reason)))

    def after_padding(self, response: Respond) -> Finish:
        raise AssertionError("an observed turn is never padded")

    def saved(self, is_saved: bool) -> Command:
        raise AssertionError("an observed turn never asks for its thought to be saved")

    def excuse_silence(self) -> None:
        """Silence ends only a guarded turn."""

    def tick(self, now: float) -> bytes:
        self._now = now
        return b""

    def _judge(self) -> None:
        context, attempt, record = self.context, self._attempt, self.record
        turn = attempt.ended(context, context.memory.lessons(self._now))
        if self._readable and context.request.item(-1).get("role") != "assistant":
            context.memory.learn_where_thoughts_come(attempt, self._now)
        verdict = judge(turn, record.cap, record.window) if self._readable else Verdict.UNKNOWN
        if verdict is Verdict.SILENT and (attempt.foreign or attempt.reader.matched_stop):
            verdict = Verdict.ANSWERED
        self.recorder.book(self._now, verdict, turn=turn)
        record.outcome = _OUTCOMES.get(verdict, Outcome.EMPTY)
        record.delivered_tokens = record.billed_tokens if record.outcome.usable else 0
        record.tools = [call.name for call in turn.calls if call.whole]
