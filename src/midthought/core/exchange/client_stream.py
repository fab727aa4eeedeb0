"""The one reply that the client sees, streamed or whole, however many attempts go into it."""

from collections.abc import Collection

from msgspec.structs import replace

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.exchange import history
from midthought.core.exchange.commands import Context, Finish, Respond
from midthought.core.exchange.hold import HoldQueue
from midthought.core.exchange.progress import Progress
from midthought.core.markup.calls import call_starts
from midthought.core.markup.thoughts import CLOSERS, NOTICE_STARTS
from midthought.core.policy import words
from midthought.core.policy.steps import Step
from midthought.core.reading.reply import ReplyReading
from midthought.core.servers.errors import UpstreamError
from midthought.core.wire import sse
from midthought.core.wire.events import DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase, Usage
from midthought.core.wire.writer import Stop

_RETRYABLE = 502


class ClientStream:
    queue: HoldQueue

    def __init__(self, context: Context) -> None:
        wire, request, profile = context.wire, context.request, context.profile
        self.writer = wire.writer(request.model, profile.checks_signatures, request.wants_usage)
        self.writer.takes_last_id = request.may_be_stored(profile)
        self.committed = False
        """The client has been sent a 200."""
        self._context = context
        self._assembler = None if request.streams else wire.assembler(profile)
        self._has_dead_span = False

    @property
    def streams(self) -> bool:
        return self._assembler is None

    def begin(self, reply: ReplyReading, progress: Progress, expects_seal: bool) -> None:
        """Sets up the queue and the writer for an attempt.

        A follow-up's text is held until its verdict, so that a call or a marker in it need never be shown.
        """
        plan, writer = progress.plan, self.writer
        # After a reminder too, the reply is to a history that the client will not send again.
        hands_back = bool(self._context.reminder) or (plan is not None and plan.step is Step.HAND_BACK)
        writer.drops_signatures = hands_back and writer.checks_signatures and writer.binds_thought
        withhold_thought = writer.binds_thought and (progress.signed or (hands_back and expects_seal))
        # The client has the text that led up to a call, and a redo will write it again.
        has_preface = bool(plan and plan.step is Step.REDO and progress.text)

        def send(event: Event) -> bytes:
            kind = event.part and event.part.kind
            spare = (kind is THOUGHT and withhold_thought) or (kind is TEXT and has_preface and reply.calls)
            return b"" if spare else writer.send(event)

        if plan or writer.started or writer.drops_signatures:
            writer.splice()
        writer.prefilled = reply.reader.prefilled
        holds_text = plan is not None and plan.step not in (Step.CONTINUE, Step.RETRY)
        sender = send if withhold_thought or has_preface else writer.send
        self.queue = HoldQueue(sender, reply, holds_text, self._suspects)

    def _suspects(self) -> list[str]:
        """How a text may begin that is no answer, with white space left out."""
        request = self._context.request
        calls = call_starts(request.tools) if request.tools else []
        return [] if request.is_structured else [*calls, *CLOSERS, *(each.replace(" ", "") for each in NOTICE_STARTS)]

    def out(self, frames: bytes) -> bytes:
        """What to send of these frames now. Every frame for the client passes through here."""
        if self._assembler:
            self._assembler.feed(frames)
            return b""
        if frames:
            self.committed = True
        return frames

    def say(self, kind: Kind, text: str) -> bytes:
        return self.out(self.writer.say(kind, text))

    def say_saved_thought(self, progress: Progress) -> bytes:
        form = progress.form
        self.writer.splice()
        self.writer.thought_field = form.field
        return self.say(TEXT, form.opener + progress.thought) if form.closer else self.say(THOUGHT, progress.thought)

    def mark_dead(self, kind: Kind, span: str) -> bytes:
        self._has_dead_span = True
        return self.say(kind, history.marker(span))

    def keep_alive(self, may_open_thought: bool) -> bytes:
        """Filler for whatever is open, and otherwise something that is no part of the reply.

        With `may_open_thought` the client is about to give up unless it gets a delta, which needs a block.
        """
        if not self.streams:
            return b"\n"  # white space before the body is still JSON
        if filler := self.writer.filler():
            return self.out(filler)
        if may_open_thought:
            self.writer.splice()
            return self.say(THOUGHT, "")
        return self.out(sse.PING if self._context.caller.needs_events else sse.COMMENT)

    def cut_off(self, keep_text: bool) -> bytes:
        """Ends an attempt that is not the whole answer. What it thought and said goes out, and the rest is dropped."""
        kinds = (THOUGHT, TEXT) if keep_text else (THOUGHT,)
        self.writer.splice()
        return self.out(self.queue.release(lambda event: _is(event, (Phase.OPEN, DELTA), kinds)))

    def deliver(self, usage: Usage, without_usage: bool, finished: bool) -> Finish | Respond:
        if self.writer.spliced or (not finished and self.writer.needs_last_frame):
            # Some servers report usage unasked, and a client may rely on that.
            self.writer.wants_usage |= not without_usage and self.queue.holds_usage
            return self.deliver_patched(usage)
        return self._end(
            self.queue.release(lambda event: not (without_usage and self.streams and _is_only_usage(event)))
        )

    def deliver_patched(
        self, usage: Usage, stop: Stop | None = None, without: Collection[Part] = ()
    ) -> Finish | Respond:
        self.writer.splice()
        ends = self.queue.take_ends()
        frames = self.queue.release(lambda event: event.part not in without)
        return self._end(frames + self.writer.finish(ends, usage, stop))

    def fail(self, error: Json, usage: Usage, status: int = 400) -> Finish | Respond:
        """Ends the reply with an error.

        A streaming client is failed inside a stream, because Claude Code retries an HTTP 400.
        """
        if not self.streams or (status != 400 and not self.committed):
            return Respond(status, error_body(error))
        self.writer.splice()
        return Finish(self.out(self.writer.fail(error, usage, retryable=status == _RETRYABLE)))

    def pass_cut(self, usage: Usage) -> Finish | Respond:
        if self._context.caller.wants_full_length:
            usage = replace(usage, output_tokens=max(usage.output_tokens, self._context.request.cap or 0))
        return self.deliver_patched(usage, "length")

    def pass_error(
        self, error: UpstreamError, usage: Usage, response: Respond | None, in_stream: bool
    ) -> Finish | Respond:
        """Ends the reply with the upstream's error: as it came, for as long as the client's stream is the upstream's.

        Ends the reply with the upstream's error.

        The upstream's own error goes on as it came, for as long as the client's stream is the upstream's.
        """
        if response and not self.committed:
            return response
        if in_stream and self.streams and not self.writer.spliced:
            return self.deliver(usage, without_usage=False, finished=True)
        if error.retryable:
            return self.fail(error.fields | words.retryable(error.message), usage, status=_RETRYABLE)
        ours = words.final(error.message)
        # Inside a stream only our type and code stop every harness from retrying, unless it was there already.
        return self.fail(ours | error.fields if error.in_stream else error.fields | ours, usage)

    def overflow(self, usage: Usage, response: Respond | None) -> Finish | Respond:
        if response and not self.committed:
            return response
        body = error_body(words.OVERFLOW)
        # Inside a stream, OpenCode recognises an overflow only if the message is itself the whole error.
        return self.fail(words.OVERFLOW | {"message": body.decode()}, usage) if self.committed else Respond(400, body)

    def _end(self, frames: bytes) -> Finish | Respond:
        frames = self.out(frames)
        if self._assembler is None:
            return Finish(frames)
        body = self._assembler.body()  # nothing has been streamed, so here a loop can still be taken back
        return Respond(200, jsonio.dumps(history.without_spans(jsonio.loads(body))) if self._has_dead_span else body)


def _is(event: Event, phases: tuple[Phase, ...], kinds: tuple[Kind, ...]) -> bool:
    return event.phase in phases and event.part is not None and event.part.kind in kinds


def _is_only_usage(event: Event) -> bool:
    return event.phase is Phase.END and b'"usage"' in event.raw and not sse.payload(event.raw).get("choices")


def error_body(error: Json) -> bytes:
    return jsonio.dumps({"type": "error", "error": error})
