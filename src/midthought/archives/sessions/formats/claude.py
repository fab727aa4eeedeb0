"""Claude Code: transcripts, the files of delegated tasks, and `--output-format stream-json`.

A reply takes one line per content block, and each repeats the usage.
"""

import re
from pathlib import Path

import msgspec

from midthought.archives.sessions.model import Reply, Session
from midthought.archives.sessions.reader import (
    Count,
    Detail,
    LineReader,
    add_error,
    decoder,
    epoch,
    fail,
    place,
    text_of,
)
from midthought.base.jsonio import Json
from midthought.core.turn import Ending
from midthought.core.verdict import is_round

_ENDINGS = {
    "max_tokens": Ending.LENGTH,
    "model_context_window_exceeded": Ending.WINDOW,
    "refusal": Ending.REFUSAL,
}
# Quotes inside a JSON string are escaped, so a tool's output cannot imitate this.
_USER_LINE = b'"type":"user","message":{"role":"user"'
_STOP = Ending.STOP
_HEAD = 640
_CUT_CALL = b"__unparsedToolInput"
_NO_PROMPT = re.compile(r"\s*(?:<(?:local-)?command-|<bash-|\[Request interrupted)")
_CAP_IN_ERROR = re.compile(r"exceeded the (\d{1,9}) output token")


class _Block(msgspec.Struct, gc=False):
    type: str = ""
    thinking: msgspec.Raw = msgspec.Raw(b"")
    text: msgspec.Raw = msgspec.Raw(b"")
    id: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    tool_use_id: str = ""
    content: msgspec.Raw = msgspec.Raw(b"")
    is_error: bool | None = None


class _Usage(msgspec.Struct, gc=False):
    input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count | None = None


class _Message(msgspec.Struct, gc=False):
    id: str = ""
    model: str = ""
    content: str | list[_Block] = ""
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Event(msgspec.Struct, gc=False):
    type: str = ""
    message: _Message | None = None
    delta: _Message | None = None
    usage: _Usage | None = None


class _Params(msgspec.Struct, gc=False):
    max_tokens: Count | None = None


class _Line(msgspec.Struct, gc=False):
    type: str = ""
    message: _Message | str | None = None
    timestamp: str | None = None
    cwd: str | None = None
    sessionId: str = ""
    session_id: str = ""
    isSidechain: bool | None = None
    agentId: str | None = None
    parent_tool_use_id: str | None = None
    isMeta: bool | None = None
    isCompactSummary: bool | None = None
    requestRef: str | None = None
    id: str | int | None = None
    params: _Params | None = None
    event: _Event | str | None = None
    stop_reason: str | None = None
    error: object = None
    subtype: str | None = None
    data: msgspec.Raw = msgspec.Raw(b"{}")


class _Progress(msgspec.Struct, gc=False):
    message: _Line | str | None = None


_decode, _decode_words, _decode_progress = decoder(_Line), decoder(str), decoder(_Progress)


class Claude(LineReader):
    harness = format = "claude-code"
    kinds = ("assistant", "user", "result")

    def __init__(self, detail: Detail) -> None:
        super().__init__(detail)
        self._caps: dict[object, int | None] = {}
        self._replies: dict[str, Reply] = {}
        self._skipped = b""
        """The latest user line, if it has not been decoded."""
        self._asked_at: str | None = None
        self._unlabelled = False

    @staticmethod
    def usual_places() -> list[Path]:
        return [place("CLAUDE_CONFIG_DIR", ".claude") / "projects"]

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        kind, message = record.get("type"), record.get("message")
        if kind in ("user", "assistant"):
            return isinstance(message, dict) and message.get("role") == kind and "content" in message
        started = kind == "system" and record.get("subtype") == "init" and "session_id" in record
        is_ours = all(key == "claude_code_version" for key in record if key.endswith("_code_version"))
        bookkeeping = kind in ("summary", "file-history-snapshot") and ("leafUuid" in record or "snapshot" in record)
        request = kind in ("api-request", "queue-operation") and "sessionId" in record
        return (started and is_ours) or bookkeeping or request

    def read(self, line: bytes) -> None:
        # Tool results are nine tenths of a transcript, and few of them matter.
        if line.find(_USER_LINE, 0, _HEAD) >= 0 and not (self.awaited or self._unlabelled):
            self._skipped = line
            return
        record = _decode(line)
        message = record.message
        if record.type == "assistant" and isinstance(message, _Message):
            self._assistant(record, message)
        elif record.type == "user" and isinstance(message, _Message):
            self._user(record, message)
        elif record.type == "api-request" and record.params:
            self._caps[record.id] = record.params.max_tokens
        elif record.type == "stream_event" and isinstance(record.event, _Event):
            self._stream_event(record, record.event)
        elif record.type == "result":
            self._result(record)
        elif record.type == "system" and record.session_id:
            self._session(record)
        elif record.type == "progress":
            self._progress(record, _decode_progress(record.data).message)

    def sessions(self) -> list[Session]:
        self._read_skipped()
        return super().sessions()

    def _session(self, record: _Line) -> Session:
        main = record.sessionId or record.session_id
        task = record.parent_tool_use_id or (record.isSidechain and (record.agentId or "sidechain"))
        session = self.session(f"{main}/{task}" if task else main)
        if session.directory is None:
            session.directory, session.parent = record.cwd, main if task else ""
            session.format = "claude-code-stream" if record.session_id else self.format
        return session

    def _assistant(self, record: _Line, message: _Message) -> None:
        if message.model == "<synthetic>":
            self._harness_error(record, message)
            return
        reply = self._replies.get(message.id) or self._begin(record, message)
        stop_reason, tokens = message.stop_reason, message.usage and message.usage.output_tokens
        # A round size may be a cut that the server called a tool call.
        if self.brief and stop_reason == "tool_use" and tokens and not is_round(tokens) and tokens != reply.cap:
            reply.ending, reply.output_tokens, reply.unfinished = _STOP, tokens, False
        else:
            reply.thought += "".join(_words(block.thinking) for block in _blocks(message))
            reply.text += _text(message)
            reply.ended = epoch(record.timestamp)
            if stop_reason:  # without it, the usage is from the start of the stream
                _end(reply, stop_reason, message.usage)
        self._unlabelled = not stop_reason
        for block in _blocks(message):
            if block.type == "tool_use":
                arguments = bytes(block.input)
                self.called(reply, block.id, block.name, arguments, arguments.find(_CUT_CALL, 0, 32) < 0)

    def _begin(self, record: _Line, message: _Message) -> Reply:
        if not (message.id or message.usage):  # other harnesses imitate these lines, with less in them
            raise ValueError("a reply has neither an id nor a usage, so Claude Code did not write it")
        reply = Reply(id=message.id or f"reply {len(self._replies)}", model=message.model)
        if message.stop_reason != "tool_use":  # only a reply that may be lost needs its duration
            self._read_skipped()
            reply.started = epoch(self._asked_at)
        self._skipped, self._asked_at = b"", None
        if record.requestRef:
            reply.cap = self._caps.pop(record.requestRef, None)
        if usage := message.usage:
            cached = (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
            reply.input_tokens = (usage.input_tokens or 0) + cached
        session = self._session(record)
        if not (session.replies or session.parent):  # a first prompt can keep the id of the session that planned it
            self._sessions = {name: each for name, each in self._sessions.items() if each.replies or each is session}
        session.replies.append(reply)
        session.waiting = False
        self._replies[reply.id] = reply
        return reply

    def _harness_error(self, record: _Line, message: _Message) -> None:
        session, text = self._session(record), _text(message)
        session.waiting |= bool(self._skipped)
        cap = _CAP_IN_ERROR.search(text)
        if cap or record.error == "max_output_tokens":
            _was_capped(session, int(cap[1]) if cap else None)
        elif session.replies and session.replies[-1].ending is Ending.WINDOW and session.replies[-1].generated:
            session.replies[-1].error = text  # the same stop, reported again
        elif record.error or text.startswith(("API Error", "Prompt is too long")):
            add_error(session, Reply(id=message.id, ended=epoch(record.timestamp)), text)
        session.waiting, self._skipped = False, b""

    def _user(self, record: _Line, message: _Message) -> None:
        session, text = self._session(record), _text(message)
        self._skipped, self._asked_at = b"", record.timestamp
        for block in _blocks(message):
            if block.type == "tool_result":
                self.answered(block.tool_use_id, text_of(block.content), bool(block.is_error))
        if text.startswith("Output token limit hit"):
            _was_capped(session, None)
        elif record.isMeta or record.isCompactSummary:
            return
        elif text.startswith("[Request interrupted") and session.replies:
            last = session.replies[-1]
            if last.ending is Ending.UNKNOWN and not last.has_content:
                last.ending = Ending.DROPPED
        session.waiting = not _NO_PROMPT.match(text)

    def _progress(self, record: _Line, nested: _Line | str | None) -> None:
        """A delegate's turns count in its own file, which is often not kept. Its writes are its parent's too."""
        if not (isinstance(nested, _Line) and isinstance(nested.message, _Message)):
            return
        delegate = Reply()
        for block in _blocks(nested.message):
            if block.type == "tool_use":
                self.called(delegate, block.id, block.name, bytes(block.input))
            elif block.type == "tool_result":
                self.answered(block.tool_use_id, text_of(block.content), bool(block.is_error))
        if delegate.actions and (replies := self._session(record).replies) and not replies[-1].released:
            replies[-1].actions += delegate.actions

    def _read_skipped(self) -> None:
        line, self._skipped = self._skipped, b""
        try:
            record = _decode(line) if line else _Line()
        except ValueError as error:
            self._skip(line, error)
            return
        if record.type == "user" and isinstance(record.message, _Message):
            self._user(record, record.message)

    def _stream_event(self, record: _Line, event: _Event) -> None:
        """`--include-partial-messages` adds these, and they alone hold each reply's ending."""
        replies = self._session(record).replies
        if event.type == "message_start" and event.message and event.message.id not in self._replies:
            reply = self._begin(record, event.message)
            reply.ending, reply.unfinished = Ending.DROPPED, True
        elif event.type == "message_delta" and event.delta and event.delta.stop_reason and replies:
            _end(replies[-1], event.delta.stop_reason, event.usage)

    def _result(self, record: _Line) -> None:
        session = self._session(record)
        session.waiting, self._skipped = False, b""
        if record.stop_reason and session.replies and session.replies[-1].ending is Ending.UNKNOWN:
            _end(session.replies[-1], record.stop_reason, None)  # its usage is the sum for the run
        if record.subtype == "error_during_execution" and session.replies and session.replies[-1].has_content:
            session.replies.append(fail(Reply(id=f"error {len(session.replies)}"), record.subtype))


def _end(reply: Reply, stop_reason: str, usage: _Usage | None) -> None:
    reply.ending, reply.unfinished = _ENDINGS.get(stop_reason, _STOP), False
    if usage:
        reply.output_tokens = usage.output_tokens or None


def _was_capped(session: Session, cap: int | None) -> None:
    """Where no stop reason is recorded, the harness's own complaint is the only sign of a cut."""
    if session.replies and session.replies[-1].ending is Ending.UNKNOWN:
        reply = session.replies[-1]
        reply.ending, reply.cap = Ending.LENGTH, reply.cap or cap


def _blocks(message: _Message) -> list[_Block]:
    return [] if isinstance(message.content, str) else message.content


def _text(message: _Message) -> str:
    content = message.content
    return content if isinstance(content, str) else "".join(_words(block.text) for block in content)


def _words(raw: msgspec.Raw) -> str:
    return _decode_words(raw) if bytes(memoryview(raw)[:1]) == b'"' else ""
