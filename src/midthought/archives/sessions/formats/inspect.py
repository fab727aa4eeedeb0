"""Inspect: each sample of an `.eval` log, or of one in JSON. A sample's epoch is one session."""

import msgspec

from midthought.archives.sessions.model import Reply
from midthought.archives.sessions.reader import Count, LineReader, decoder, epoch, fail, text_of
from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.turn import Ending

_ENDINGS = {
    "stop": Ending.STOP,
    "tool_calls": Ending.STOP,
    "max_tokens": Ending.LENGTH,
    "model_length": Ending.WINDOW,
    "content_filter": Ending.REFUSAL,
}
_ATTACHMENT = "attachment://"


class _Block(msgspec.Struct):
    text: str = ""
    reasoning: str = ""
    summary: str | None = None
    redacted: bool = False


class _Call(msgspec.Struct):
    id: str = ""
    function: str = ""
    arguments: Json = {}
    parse_error: str | None = None


class _Message(msgspec.Struct):
    id: str | None = None
    content: str | list[_Block] = ""
    tool_calls: list[_Call] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    stop_reason: str = ""


class _Usage(msgspec.Struct):
    input_tokens: Count = 0
    input_tokens_cache_read: Count | None = None
    input_tokens_cache_write: Count | None = None
    output_tokens: Count = 0


class _Output(msgspec.Struct):
    choices: list[_Choice] = []
    usage: _Usage | None = None


class _Config(msgspec.Struct):
    max_tokens: Count | None = None


class _Event(msgspec.Struct):
    event: str = ""
    type: str | None = None
    id: str | int | None = None
    timestamp: str | None = None
    completed: str | None = None
    pending: bool | None = None
    model: str = ""
    config: _Config = msgspec.field(default_factory=_Config)
    output: _Output = msgspec.field(default_factory=_Output)
    result: msgspec.Raw = msgspec.Raw(b"")
    error: str | Json | None = None


class _Kind(msgspec.Struct):
    event: str = ""


class _Sample(msgspec.Struct):
    id: str | int
    epoch: int
    events: list[msgspec.Raw]
    attachments: dict[str, str] = {}

    def resolve(self, text: str) -> str:
        """A long string is stored once, and named where it stood."""
        return self.attachments.get(text.removeprefix(_ATTACHMENT), "") if text.startswith(_ATTACHMENT) else text


class _Log(msgspec.Struct):
    samples: list[msgspec.Raw] | None = None


_decode_log, _decode_sample = decoder(_Log), decoder(_Sample)
_decode_kind, _decode_event = decoder(_Kind), decoder(_Event)


def _event_that_matters(raw: msgspec.Raw) -> _Event | None:
    """The other kinds use the same field names for other things."""
    return _decode_event(raw) if _decode_kind(raw).event in ("model", "tool", "span_begin", "step") else None


class Inspect(LineReader):
    harness = format = "inspect"
    is_document = True

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        return record.keys() >= {"id", "epoch", "target", "events"} or record.keys() >= {"eval", "plan", "samples"}

    @staticmethod
    def members(names: list[str]) -> list[str] | None:
        is_log = "_journal/start.json" in names or ("header.json" in names and "summaries.json" in names)
        return [name for name in names if name.startswith("samples/") and name.endswith(".json")] if is_log else None

    def read(self, line: bytes) -> None:
        samples = _decode_log(line).samples
        for sample in [_decode_sample(line)] if samples is None else self.decode_each(_decode_sample, samples):
            self._sample(sample)

    def _sample(self, sample: _Sample) -> None:
        session, scoring = self.session(f"{sample.id}_epoch_{sample.epoch}"), False
        session.replies, session.shows_writes = [], False  # its product may be the answer itself
        for event in filter(None, self.decode_each(_event_that_matters, sample.events)):
            if event.event == "model":
                reply = self._reply(event, sample)
                reply.side = scoring
                if not (scoring and reply.ending is Ending.STOP):  # a grader counts only where it failed
                    session.replies.append(reply)
            elif event.event == "tool":
                self.answered(str(event.id), text_of(event.result), bool(event.error))
            elif event.type == "scorers":
                scoring = True

    def _reply(self, event: _Event, sample: _Sample) -> Reply:
        choice = event.output.choices[0] if event.output.choices else _Choice(_Message())
        message, usage = choice.message, event.output.usage
        reply = Reply(id=message.id or event.timestamp or "", model=event.model, cap=event.config.max_tokens)
        reply.started, reply.ended = epoch(event.timestamp), epoch(event.completed)
        reply.ending = _ENDINGS.get(choice.stop_reason, Ending.UNKNOWN)
        for block in [_Block(text=message.content)] if isinstance(message.content, str) else message.content:
            reply.thought += sample.resolve((block.summary or "") if block.redacted else block.reasoning)
            reply.text += sample.resolve(block.text)
        for call in message.tool_calls or ():
            arguments = {key: sample.resolve(v) if isinstance(v, str) else v for key, v in call.arguments.items()}
            given = sample.resolve(call.parse_error).encode() if call.parse_error else jsonio.dumps(arguments)
            self.called(reply, call.id, call.function, given, not call.parse_error)
        if usage:
            cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
            reply.input_tokens, reply.output_tokens = usage.input_tokens + cached, usage.output_tokens
        if event.error or (reply.ending is Ending.WINDOW and not usage):  # a refused prompt's error stands as the text
            message_text, reply.text = str(event.error or reply.text), ""
            fail(reply, message_text, overflow=reply.ending is Ending.WINDOW)
        elif event.pending:
            reply.ending, reply.unfinished = Ending.DROPPED, True
        return reply
