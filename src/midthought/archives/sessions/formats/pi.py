"""pi: session files, and the events of `--mode json`."""

import os
from pathlib import Path

import msgspec

from midthought.archives.sessions.model import Reply, Session
from midthought.archives.sessions.reader import Count, Detail, LineReader, Milliseconds, decoder, epoch, fail, place
from midthought.base.jsonio import Json
from midthought.core.turn import Ending

_ENDINGS = {"stop": Ending.STOP, "toolUse": Ending.STOP, "length": Ending.LENGTH}
_UPDATE = b'{"type":"message_update"'


class _Block(msgspec.Struct):
    type: str = ""
    thinking: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: msgspec.Raw = msgspec.Raw(b"{}")
    argumentsError: str | None = None


class _Usage(msgspec.Struct):
    input: Count = 0
    output: Count = 0
    cacheRead: Count = 0
    cacheWrite: Count = 0


class _Message(msgspec.Struct):
    role: str = ""
    content: str | list[_Block] = ""
    model: str = ""
    usage: _Usage | None = None
    stopReason: str | None = None
    errorMessage: str | None = None
    timestamp: Milliseconds | None = None
    durationMs: Milliseconds | None = None
    toolCallId: str = ""
    isError: bool = False


class _Line(msgspec.Struct):
    type: str = ""
    id: str | int | None = None
    cwd: str | None = None
    timestamp: str | float | None = None
    message: _Message | str | None = None


_decode = decoder(_Line)


class Pi(LineReader):
    harness = format = "pi"
    kinds = ("session", "message", "message_end")

    def __init__(self, detail: Detail) -> None:
        super().__init__(detail)
        self._id = ""
        self._update = b""
        """Each update repeats the whole message so far, so only the last one before a kill matters."""

    @staticmethod
    def usual_places() -> list[Path]:
        moved = os.environ.get("PI_CODING_AGENT_SESSION_DIR")
        return [Path(moved).expanduser() if moved else place("PI_CODING_AGENT_DIR", ".pi/agent") / "sessions"]

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        kind, message = record.get("type"), record.get("message")
        if kind in ("message", "message_end"):
            return isinstance(message, dict) and "role" in message and "timestamp" in message
        return kind == "session" and "id" in record and "cwd" in record

    def read(self, line: bytes) -> None:
        if line.startswith(_UPDATE):
            self._update = line if line.endswith(b"\n") else self._update
            return
        record = _decode(line)
        message = record.message
        if record.type == "session":
            self._id = str(record.id)
            self.session(self._id).directory = record.cwd
        elif record.type == "agent_end":
            self.session(self._id).waiting = False
        elif record.type == "message_update":
            self._update = line
        elif isinstance(message, _Message) and record.type in ("message", "message_start", "message_end"):
            self._message(record, message)

    def sessions(self) -> list[Session]:
        line, self._update = self._update, b""
        try:
            message = _decode(line).message if line else None
        except ValueError:
            message = None
        if isinstance(message, _Message):
            self._partial(self.session(self._id), message)
        return super().sessions()

    def _message(self, record: _Line, message: _Message) -> None:
        session = self.session(self._id)
        if record.type != "message":
            session.format = "pi-events"
        if message.role == "assistant":
            self._update = b""
            if record.type == "message_start":
                self._partial(session, message)
            else:
                _put(session, self._reply(record, message, session))
        elif message.role in ("user", "toolResult") and record.type != "message_start":
            session.waiting = True
            if message.toolCallId in self.awaited:
                self.answered(message.toolCallId, "".join(block.text for block in _blocks(message)), message.isError)

    def _partial(self, session: Session, message: _Message) -> None:
        reply = _begin(message, session)
        reply.ending, reply.unfinished = Ending.DROPPED, True
        _put(session, reply)

    def _reply(self, record: _Line, message: _Message, session: Session) -> Reply:
        reply = _begin(message, session)
        for block in _blocks(message):
            if block.type == "toolCall":
                fragment = (block.argumentsError or "").encode()
                self.called(reply, block.id, block.name, fragment or bytes(block.arguments), not fragment)
        if (usage := message.usage) and (usage.input or usage.output):
            reply.input_tokens, reply.output_tokens = usage.input + usage.cacheRead + usage.cacheWrite, usage.output
        if isinstance(record.timestamp, str):
            reply.ended = epoch(record.timestamp)
        elif reply.started and message.durationMs is not None:
            reply.ended = reply.started + message.durationMs / 1000
        if message.stopReason in ("error", "aborted"):
            return fail(reply, message.errorMessage or message.stopReason)
        reply.ending = _ENDINGS.get(message.stopReason or "", Ending.UNKNOWN)
        return reply


def _begin(message: _Message, session: Session) -> Reply:
    blocks = _blocks(message)
    return Reply(
        id=f"{message.timestamp} {len(session.replies) - _ends_unfinished(session)}",
        model=message.model,
        started=message.timestamp / 1000 if message.timestamp else None,
        thought="".join(block.thinking for block in blocks),
        text="".join(block.text for block in blocks),
    )


def _put(session: Session, reply: Reply) -> None:
    if _ends_unfinished(session):
        session.replies.pop()
    session.replies.append(reply)
    session.waiting = False


def _ends_unfinished(session: Session) -> bool:
    return bool(session.replies) and session.replies[-1].unfinished


def _blocks(message: _Message) -> list[_Block]:
    return [_Block("text", text=message.content)] if isinstance(message.content, str) else message.content
