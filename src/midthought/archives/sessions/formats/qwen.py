"""Qwen Code: the chats that it records.

It records no stop reason. A reply that it discards and asks for again leaves only a line of telemetry, with its size.
"""

import heapq
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from midthought.archives.sessions.lines import lines_of
from midthought.archives.sessions.model import Reply, Session
from midthought.archives.sessions.reader import (
    Count,
    Detail,
    LineReader,
    Milliseconds,
    UnreadableError,
    decoder,
    epoch,
    fail,
    place,
    text_of,
)
from midthought.base.jsonio import Json
from midthought.core.turn import Ending
from midthought.core.verdict import is_round

_MAIN_PROMPT = "########"
"""In the id of the agent's own requests, and not in that of a summary or another side request."""
_TIME = re.compile(rb'"timestamp": ?"([^"]*)')
_EVENTS_UNREAD = "Qwen Code's JSON output does not show where a reply ends: use its file in .qwen/projects/*/chats"


class _Function(msgspec.Struct, gc=False):
    id: str = ""
    name: str = ""
    args: msgspec.Raw = msgspec.Raw(b"{}")
    response: msgspec.Raw = msgspec.Raw(b"")


class _Part(msgspec.Struct, gc=False):
    text: str = ""
    thought: bool = False
    functionCall: _Function | None = None
    functionResponse: _Function | None = None


class _Message(msgspec.Struct, gc=False):
    parts: list[_Part] = []


class _Usage(msgspec.Struct, gc=False):
    promptTokenCount: Count = 0
    totalTokenCount: Count = 0


class _Telemetry(msgspec.Struct, gc=False):
    name: str = msgspec.field(name="event.name", default="")
    model: str = ""
    prompt_id: str = ""
    subagent_name: str | None = None
    duration_ms: Milliseconds = 0
    input_token_count: Count = 0
    total_token_count: Count = 0
    response_text: str = ""
    error_message: str = ""


class _Payload(msgspec.Struct, gc=False):
    uiEvent: _Telemetry | None = None


class _Result(msgspec.Struct, gc=False):
    status: str = ""


class _Line(msgspec.Struct, gc=False):
    type: str = ""
    uuid: str = ""
    sessionId: str = ""
    agentId: str | None = None
    isSidechain: bool = False
    timestamp: str | None = None
    cwd: str | None = None
    model: str = ""
    message: _Message | None = None
    usageMetadata: _Usage | None = None
    systemPayload: _Payload | None = None
    toolCallResult: _Result | None = None
    qwen_code_version: str = ""


_decode = decoder(_Line)


class Qwen(LineReader):
    harness = format = "qwen-code"
    kinds = ("user", "assistant", "tool_result")

    def __init__(self, detail: Detail) -> None:
        super().__init__(detail)
        self._announced: Reply | None = None
        """The latest reply as its telemetry gave it. Its own line may follow."""

    @staticmethod
    def usual_places() -> list[Path]:
        return [place("QWEN_RUNTIME_DIR" if os.environ.get("QWEN_RUNTIME_DIR") else "QWEN_HOME", ".qwen") / "projects"]

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        message = record.get("message")
        is_chat = "parentUuid" in record and isinstance(message, dict) and "parts" in message
        is_usage_log = "localMonth" in record or "totalLatencyMs" in record  # it holds no conversation
        return "qwen_code_version" in record or ("sessionId" in record and (is_chat or is_usage_log))

    @staticmethod
    def with_side_file(path: str, lines: Iterator[bytes]) -> Iterator[bytes]:
        """Newer versions keep the telemetry, and so every error, in a file of its own."""
        telemetry = Path(path).with_suffix(".telemetry.json")
        return _merged(telemetry, lines) if telemetry.is_file() else lines

    def read(self, line: bytes) -> None:
        record = _decode(line)
        if record.qwen_code_version:
            raise UnreadableError(_EVENTS_UNREAD)
        if record.systemPayload and record.systemPayload.uiEvent:
            self._telemetry(record, record.systemPayload.uiEvent)
        elif record.message and record.type == "assistant":
            self._assistant(record, record.message)
        elif record.message and record.type in self.kinds:
            self._session(record).waiting, self._announced = True, None
            failed = bool(record.toolCallResult and record.toolCallResult.status != "success")
            for part in record.message.parts:
                if part.functionResponse:
                    self.answered(part.functionResponse.id, text_of(part.functionResponse.response), failed)

    def _session(self, record: _Line) -> Session:
        task = record.isSidechain and (record.agentId or "sidechain")
        session = self.session(f"{record.sessionId}/{task}" if task else record.sessionId)
        session.directory, session.parent = record.cwd, record.sessionId if task else ""
        return session

    def _telemetry(self, record: _Line, event: _Telemetry) -> None:
        is_error = event.name == "qwen-code.api_error"
        if not (is_error or event.name == "qwen-code.api_response"):
            return
        if event.subagent_name or _MAIN_PROMPT not in event.prompt_id:
            return
        reply = _reply(record, event.model, event.input_token_count, event.total_token_count)
        reply.started, reply.text = reply.ended and reply.ended - event.duration_ms / 1000, event.response_text
        self._announced = None if is_error else reply
        # Text that gets no line of its own answered a side request, unless the cap is why it was discarded.
        if not reply.text or is_round(reply.output_tokens or 1):
            self._add(record, fail(reply, event.error_message) if is_error else reply)

    def _assistant(self, record: _Line, message: _Message) -> None:
        usage, session = record.usageMetadata or _Usage(), self._session(record)
        reply = _reply(record, record.model, usage.promptTokenCount, usage.totalTokenCount)
        if announced := self._announced:
            reply.id, reply.started, self._announced = announced.id, announced.started, None
            if session.replies and session.replies[-1] is announced:
                session.replies.pop()
        reply.thought = "".join(part.text for part in message.parts if part.thought)
        reply.text = "".join(part.text for part in message.parts if not part.thought)
        for part in message.parts:
            if call := part.functionCall:
                self.called(reply, call.id, call.name, bytes(call.args))
        self._add(record, reply)

    def _add(self, record: _Line, reply: Reply) -> None:
        session = self._session(record)
        session.replies.append(reply)
        session.waiting = False


def _merged(telemetry: Path, chat: Iterator[bytes]) -> Iterator[bytes]:
    with telemetry.open("rb") as file:
        yield from heapq.merge(lines_of(file, file.peek()), chat, key=_time)


def _time(line: bytes) -> bytes:
    found = _TIME.search(line)
    return found[1] if found else b""


def _reply(record: _Line, model: str, prompt: int, total: int) -> Reply:
    """Some providers count the thought apart from the output. The total is right for all of them."""
    reply = Reply(id=record.uuid, model=model, ended=epoch(record.timestamp), ending=Ending.UNLABELLED)
    if total > prompt:
        reply.input_tokens, reply.output_tokens = prompt, total - prompt
    return reply
