"""A turn that is judged and recorded, with not a byte of it changed."""

from midthought.exchange.attempt import Attempt
from midthought.exchange.base import BaseExchange, Context
from midthought.exchange.commands import Ask, Command, Finish, Respond
from midthought.exchange.kept import Kept
from midthought.exchange.limits import Limits
from midthought.exchange.reply import error_body
from midthought.policy import words
from midthought.record import Outcome
from midthought.upstreams import complaints
from midthought.verdict import Verdict, judge
from midthought.wire import sse

_OUTCOMES = {
    Verdict.ANSWERED: Outcome.PASSED,
    Verdict.REFUSED: Outcome.PASSED,
    Verdict.UNKNOWN: Outcome.PASSED,
    Verdict.CUT_TEXT: Outcome.CUT_SHORT,
    Verdict.CONTEXT_FULL: Outcome.OVERFLOW,
    Verdict.DROPPED: Outcome.FAILED,
}


class Bystander(BaseExchange):
    def __init__(self, context: Context, now: float, reason: str) -> None:
        super().__init__(context, now)
        self.record.stayed_out = reason
        self.attempt = Attempt(context.wire.reader(), Limits(), [], in_inline_thought=False, sentry=None)
        self._readable = context.request.get("n") in (None, 1) and not context.request.get("background")
        self._unbooked = True

    def start(self) -> Command:
        return Ask(self.context.request.body)

    def feed(self, chunk: bytes) -> bytes:
        if self._unbooked and self._readable:
            try:
                for frame in self.attempt.splitter.feed(chunk):
                    self.attempt.read(frame)
            except sse.FrameTooLarge:
                self._readable = False
            if self.attempt.reader.finished:  # the client may leave before the body ends
                self._judge()
        return chunk

    def stream_ended(self, broken: bool = False) -> Command:
        if self._unbooked:
            self.attempt.read(bytes(self.attempt.splitter.rest))
            self._judge()
        return Finish(broken=broken)

    def replied(self, status: int, body: bytes, retry_after: float | None = None) -> Command:
        if status == 200:
            frames = self._frames_of(body)
            self._readable &= frames is not None
            for frame in frames or ():
                self.attempt.read(frame)
            self._judge()
        else:
            overflow = complaints.from_response(status, body).overflow
            self._book(Verdict.CONTEXT_FULL if overflow else Verdict.UNKNOWN, self.record.cap).status = status
            self.record.outcome = Outcome.OVERFLOW if overflow else Outcome.FAILED
        return Respond(status, body, relayed=True)

    def unreachable(self, reason: str) -> Command:
        self._book(Verdict.UNKNOWN, self.record.cap, note=reason).status = None
        self.record.outcome = Outcome.FAILED
        return Respond(502, error_body(words.retryable(reason)))

    def _judge(self) -> None:
        record = self.record
        turn = self._turn(record.cap, Kept())
        verdict = judge(turn, record.cap, record.window) if self._readable else Verdict.UNKNOWN
        if verdict is Verdict.SILENT and self.attempt.foreign:
            verdict = Verdict.ANSWERED
        self._book(verdict, record.cap)
        record.outcome = _OUTCOMES.get(verdict, Outcome.EMPTY)
        record.delivered_tokens = record.billed_tokens if record.outcome.usable else 0
        record.tools = [call.name for call in turn.calls if call.whole]
