"""What a guarded turn and a merely watched one have in common: the context, the record and the driver's calls."""

import secrets
from abc import ABC, abstractmethod

import msgspec

from midthought import jsonio
from midthought.exchange.attempt import Attempt
from midthought.exchange.caller import Caller
from midthought.exchange.commands import Command
from midthought.exchange.kept import Kept
from midthought.exchange.memory import Memory
from midthought.exchange.sentry import loop_at_end
from midthought.loops import Loop, final_loop
from midthought.policy.bounds import Bounds
from midthought.policy.steps import Step
from midthought.record import AttemptRecord, Outcome, TurnRecord
from midthought.turn import Ending, Turn
from midthought.upstreams.profile import Upstream
from midthought.verdict import Verdict, copies, hit_cap
from midthought.wire import sse
from midthought.wire.protocols import Wire
from midthought.wire.reader import WRONG_SHAPE
from midthought.wire.request import Request

_TOKENS_OF_AN_EMPTY_THOUGHT = 4


class Timing(msgspec.Struct, frozen=True, kw_only=True):
    """In seconds, on the clock of `now`."""

    keep_alive: float = 60
    upstream_idle: float = 3_600
    run_started: float = 0
    deadline: float | None = None


class Context(msgspec.Struct, frozen=True, kw_only=True):
    wire: Wire
    request: Request
    upstream: Upstream
    bounds: Bounds = Bounds()
    timing: Timing = Timing()
    caller: Caller = Caller()
    memory: Memory = msgspec.field(default_factory=Memory)
    stopped: bool = False
    """The caller's run has stalled, and gets no more turns."""


class BaseExchange(ABC):
    attempt: Attempt

    def __init__(self, context: Context, now: float) -> None:
        request, caller = context.request, context.caller
        self.context = context
        self.now = now
        self.hang_up = False
        """Stop reading the upstream, and call `stream_ended`."""
        self.record = TurnRecord(
            id=secrets.token_hex(4),
            started=now,
            wire=context.wire.name,
            model=request.model,
            server=context.upstream.name,
            session=caller.session,
            label=caller.label,
            role=caller.role,
            cap=request.cap,
            window=context.upstream.window,
        )
        self._lessons = context.memory.lessons(context.wire.name, request.model)
        self._unbooked = False
        self._loop: Loop | None = None

    @abstractmethod
    def start(self) -> Command: ...

    @abstractmethod
    def feed(self, chunk: bytes) -> bytes: ...

    @abstractmethod
    def stream_ended(self, broken: bool = False) -> Command:
        """`broken`: the connection failed before the body's end."""

    @abstractmethod
    def replied(self, status: int, body: bytes, retry_after: float | None = None) -> Command:
        """The upstream answered with something other than a stream."""

    @abstractmethod
    def unreachable(self, reason: str) -> Command: ...

    def is_stream(self, content_type: str) -> bool:
        """Whether a 200 of this type goes to `feed`. Some servers label a stream as plain text, or not at all."""
        unlabelled = self.context.request.streams and "json" not in content_type and "html" not in content_type
        return unlabelled or "event-stream" in content_type

    def excuse_silence(self) -> None:
        """We have not been reading, so the upstream cannot be blamed for saying nothing."""
        return

    def tick(self, now: float) -> bytes:
        self.now = now
        return b""

    def close(self, now: float) -> TurnRecord:
        """The driver's last call, also when the client has left."""
        if self.record.outcome is Outcome.UNFINISHED:
            self.record.outcome = Outcome.ABANDONED
            if self._unbooked:
                self.attempt.review(last=True)
                self._book(Verdict.UNKNOWN, None)
        self.record.seconds = now - self.record.started
        return self.record

    def thought_since(self, offset: int) -> str:
        """The turn's thought from `offset` on, with what the running attempt has added."""
        pieces, wanted = [], -offset + len(self.record.thought)
        if self._unbooked:
            self.attempt.review()
            wanted += sum(map(len, self.attempt.thought))
        for piece in reversed([self.record.thought, *(self.attempt.thought if self._unbooked else ())]):
            if wanted <= 0:
                break
            pieces.append(piece[-wanted:])
            wanted -= len(piece)
        return "".join(reversed(pieces))

    def _frames_of(self, body: bytes) -> list[bytes] | None:
        """A whole 200 body as frames, or None if it is not a reply."""
        if body.lstrip().startswith((b"data:", b"event:", b":")):  # a stream under another content type
            return sse.Splitter().feed(body + b"\n\n")
        try:
            return self.context.wire.unfold(jsonio.loads(body))
        except WRONG_SHAPE:
            return None

    def _turn(self, cap: int | None, kept: Kept) -> Turn:
        """The attempt that has just ended. A loop's onset counts from the start of what the turn has kept."""
        context, attempt = self.context, self.attempt
        turn = attempt.turn(unlabelled=context.wire.name in context.upstream.unlabelled)
        cut = hit_cap(turn, cap) or turn.ending is Ending.DROPPED
        if turn.thought and not attempt.reader.prefilled:
            self._lessons.opens_thought = attempt.unopened
        elif cut and not (turn.calls or attempt.reader.prefilled or attempt.inline.seen) and self._text_is_thought():
            attempt.take_text_for_thought(turn)
        attempt.copied_thought = cut and copies(turn.text, turn.thought)
        in_thought = not turn.calls and (attempt.copied_thought or not turn.text.strip())
        looks = not turn.loop and (context.bounds.detect_loops or turn.ending is Ending.REPETITION)
        if looks and in_thought:
            turn.loop = loop_at_end(turn, len(kept.thought))
        elif looks and cut and not turn.calls:
            turn.loop = self._loop_in_cut_text(kept.text + turn.text)
        if turn.loop:  # the record's thought still has the spans that were rewound earlier
            onset = turn.loop.onset - len(kept.thought) if in_thought or attempt.thinking else len(turn.thought)
            self._loop = Loop(max(len(self.record.thought) + onset, 0), evidence=turn.loop.evidence)
        return turn

    def _loop_in_cut_text(self, text: str) -> Loop | None:
        return final_loop(text)

    def _text_is_thought(self) -> bool:
        """Where the prompt opens the thought and no parser takes it out, a cut one has no tag at all."""
        opens, attempt = self._lessons.opens_thought, self.attempt
        if opens is None:
            swallowed_a_tag = 0 < attempt.output_tokens - attempt.deltas <= _TOKENS_OF_AN_EMPTY_THOUGHT
            opens = self.context.upstream.opens_thought and not swallowed_a_tag
        return opens and bool(attempt.text) and self.context.request.may_think

    def _book(self, verdict: Verdict, cap: int | None, step: Step | None = None, note: str = "") -> AttemptRecord:
        attempt, reader = self.attempt, self.attempt.reader
        entry = AttemptRecord(
            verdict=verdict,
            step=step,
            cap=cap,
            input_tokens=reader.input_tokens,
            output_tokens=attempt.output_tokens,
            estimated=attempt.output_tokens != (reader.output_tokens or 0),
            note=note,
            loop=self._loop,
            thought_characters=sum(map(len, attempt.thought)),
        )
        self.record.attempts.append(entry)
        self.record.thought += "".join(attempt.thought)
        self.record.bad_frames += reader.bad_frames
        self._unbooked, self._loop = False, None
        return entry
