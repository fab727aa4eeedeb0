"""The one reply that the client sees, streamed or whole, however many attempts go into it."""

from collections.abc import Sequence

from midthought import jsonio
from midthought.exchange import history
from midthought.exchange.attempt import Attempt
from midthought.exchange.commands import Finish, Respond
from midthought.exchange.hold import HoldQueue
from midthought.jsonio import Json
from midthought.policy import words
from midthought.upstreams.profile import Upstream
from midthought.wire import sse
from midthought.wire.events import DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase, Usage
from midthought.wire.protocols import Wire
from midthought.wire.request import Request
from midthought.wire.writer import Stop


class Reply:
    queue: HoldQueue

    def __init__(self, wire: Wire, request: Request, upstream: Upstream) -> None:
        self.writer = wire.writer(request.model, upstream.checks_signatures, request.wants_usage)
        self.committed = False
        """The client has been sent a 200."""
        self._folder = None if request.streams else wire.folder(upstream)
        self._has_dead_span = False

    @property
    def streams(self) -> bool:
        return self._folder is None

    def begin(self, attempt: Attempt, withhold_thought: bool, has_preface: bool) -> None:
        """`has_preface`: the client has the text that led up to a call, and this attempt will write it again."""

        def send(event: Event) -> bytes:
            kind = event.part and event.part.kind
            spare = (kind is THOUGHT and withhold_thought) or (kind is TEXT and has_preface and attempt.calls)
            return b"" if spare else self.writer.send(event)

        self.queue = HoldQueue(send if withhold_thought or has_preface else self.writer.send, attempt, has_preface)

    def out(self, frames: bytes) -> bytes:
        """Every frame for the client passes through here."""
        if self._folder:
            self._folder.feed(frames)
            return b""
        if frames:
            self.committed = True
        return frames

    def say(self, kind: Kind, text: str) -> bytes:
        return self.out(self.writer.say(kind, text))

    def mark_dead(self, kind: Kind, span: str) -> bytes:
        self._has_dead_span = True
        return self.say(kind, history.marker(span))

    def keep_alive(self) -> bytes:
        return self.out(self.writer.keep_alive()) if self.streams else b""

    def cut_off(self, keep_text: bool) -> bytes:
        """Ends an attempt that is not the whole answer. What it thought and said goes out, and the rest is dropped."""
        kinds = (THOUGHT, TEXT) if keep_text else (THOUGHT,)
        self.writer.splice()
        return self.out(self.queue.release(lambda event: _is(event, (Phase.OPEN, DELTA), kinds)))

    def deliver(self, usage: Usage, without_usage: bool, finished: bool) -> Finish | Respond:
        if self.writer.spliced or (not finished and self.writer.needs_last_frame):
            return self.deliver_patched(usage)
        return self._end(self.queue.release(lambda event: not (without_usage and _is_only_usage(event))))

    def deliver_patched(self, usage: Usage, stop: Stop | None = None, without: Sequence[Part] = ()) -> Finish | Respond:
        self.writer.splice()
        ends = self.queue.take_ends()
        frames = self.queue.release(lambda event: event.part not in without)
        return self._end(frames + self.writer.finish(ends, usage, stop))

    def fail(self, error: Json, usage: Usage, status: int = 400) -> Finish | Respond:
        """A streaming client is failed inside a stream, because Claude Code retries an HTTP 400."""
        if not self.streams or (status != 400 and not self.committed):
            return Respond(status, error_body(error))
        self.writer.splice()
        return Finish(self.out(self.writer.fail(error, usage)))

    def overflow(self, usage: Usage) -> Finish | Respond:
        body = error_body(words.OVERFLOW)
        # Inside a stream, OpenCode recognises an overflow only if the message is itself the whole error.
        return self.fail(words.OVERFLOW | {"message": body.decode()}, usage) if self.committed else Respond(400, body)

    def _end(self, frames: bytes) -> Finish | Respond:
        frames = self.out(frames)
        if self._folder is None:
            return Finish(frames)
        body = self._folder.body()  # nothing has been streamed, so here a loop can still be taken back
        return Respond(200, jsonio.dumps(history.without_spans(jsonio.loads(body))) if self._has_dead_span else body)


def _is(event: Event, phases: tuple[Phase, ...], kinds: tuple[Kind, ...]) -> bool:
    return event.phase in phases and event.part is not None and event.part.kind in kinds


def _is_only_usage(event: Event) -> bool:
    return event.phase is Phase.END and b'"usage"' in event.raw and not sse.payload(event.raw).get("choices")


def error_body(error: Json) -> bytes:
    return jsonio.dumps({"type": "error", "error": error})
