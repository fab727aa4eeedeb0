"""OpenCode, and Kilo, which is built on it: the database, `opencode export`, and the events of `run --format json`.

All three hold the same parts. A reply is the parts from a `step-start` to a `step-finish`.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

import msgspec

from midthought.archives.sessions.model import Reply, Session
from midthought.archives.sessions.reader import (
    Count,
    DatabaseReader,
    Detail,
    LineReader,
    Milliseconds,
    Reader,
    decoder,
    fail,
    place,
    text_of,
)
from midthought.base.jsonio import Json
from midthought.core.turn import Call, Ending

_ENDINGS = {"stop": Ending.STOP, "tool-calls": Ending.STOP, "length": Ending.LENGTH, "content-filter": Ending.REFUSAL}
_EVENTS = ("step_start", "step_finish", "text", "reasoning", "tool_use", "error")


class _Cache(msgspec.Struct):
    read: Count = 0
    write: Count = 0


class _Tokens(msgspec.Struct):
    total: Count | None = None
    input: int = 0
    output: int = 0  # some providers' figures make OpenCode store a negative one
    reasoning: Count = 0
    cache: _Cache = msgspec.field(default_factory=_Cache)


class _State(msgspec.Struct):
    status: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    output: msgspec.Raw = msgspec.Raw(b"")
    error: msgspec.Raw = msgspec.Raw(b"")


class _Part(msgspec.Struct):
    type: str = ""
    messageID: str = ""
    text: str = ""
    tool: str = ""
    callID: str = ""
    state: _State | None = None
    reason: str | None = None
    ignored: bool | None = None
    """The harness's own words, as are `synthetic` ones."""
    synthetic: bool | None = None
    tokens: _Tokens | None = None


class _Error(msgspec.Struct):
    name: str = ""
    data: Json | None = None


class _Times(msgspec.Struct):
    created: Milliseconds | None = None
    completed: Milliseconds | None = None


class _Info(msgspec.Struct):
    """Of a message or, in an export, of the session."""

    id: str = ""
    parentID: str | None = None
    directory: str | None = None
    role: str = ""
    modelID: str = ""
    time: _Times = msgspec.field(default_factory=_Times)
    finish: str | None = None
    tokens: _Tokens | None = None
    error: _Error | None = None
    summary: Any = None


class _Message(msgspec.Struct):
    info: _Info
    parts: list[_Part] = []


class _Export(msgspec.Struct):
    info: _Info
    messages: list[msgspec.Raw]


class _Event(msgspec.Struct):
    type: str = ""
    sessionID: str = ""
    timestamp: Milliseconds | None = None
    part: _Part | None = None
    error: _Error | None = None


_decode_event, _decode_export, _decode_message = decoder(_Event), decoder(_Export), decoder(_Message)
_decode_info, _decode_part = decoder(_Info), decoder(_Part)


class Events(LineReader):
    harness, format = "opencode", "opencode-events"
    kinds = _EVENTS

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        return record.get("type") in _EVENTS and "sessionID" in record

    def read(self, line: bytes) -> None:
        event = _decode_event(line)
        if event.type not in _EVENTS:
            return
        session, now = self.session(event.sessionID), _seconds(event.timestamp)
        if event.error:
            _fail(_reply(session, f"error {event.timestamp}", now), event.error)
        elif event.part and (event.type != "text" or session.killed or not session.replies):
            # Text outside a step is the harness's own prompt, after a summary.
            _add_part(self, session, event.part.messageID, event.part, now)
            session.waiting = event.part.reason == "tool-calls"
            if session.waiting and session.replies and not session.replies[-1].calls:
                session.replies[-1].calls.append(Call(""))  # older versions print no event for a call that failed


class Export(LineReader):
    harness, format = "opencode", "opencode-export"
    is_document = True

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        info = record.get("info")
        name = info.get("id") if isinstance(info, dict) else None
        return isinstance(name, str) and name.startswith("ses") and "messages" in record

    def read(self, line: bytes) -> None:
        export = _decode_export(line)
        session = self.session(export.info.id)
        session.directory, session.parent, session.replies = export.info.directory, export.info.parentID or "", []
        for message in self.decode_each(_decode_message, export.messages):
            _add_message(self, session, message.info, message.parts)


class _Mark(NamedTuple):
    """A message as it was read, and how many replies came before it."""

    version: tuple[str, object]
    replies_before: int


class Database(DatabaseReader):
    """It reads three tables. Others hold credentials."""

    harness, format = "opencode", "opencode-database"

    def __init__(self, detail: Detail) -> None:
        super().__init__(detail)
        self._versions: dict[str, list[object]] = {}
        self._is_following = detail is Detail.RESULTS
        self._earlier: dict[str, tuple[list[Reply], list[_Mark]]] = {}
        """Each session as it was last read, so that a new message does not cost a reading of all the others."""

    @staticmethod
    def usual_places() -> list[Path]:
        return [place("XDG_DATA_HOME", ".local/share") / "opencode" / (os.environ.get("OPENCODE_DB") or "opencode.db")]

    @staticmethod
    def recognises(connection: Connection) -> bool:
        return _tables(connection) >= {"session", "message", "part"}

    def sessions(self, connection: Connection) -> Iterator[Session]:
        harness = "kilo" if any(name.startswith("kilo") for name in _tables(connection)) else self.harness
        listed = connection.execute(
            "SELECT s.id, s.parent_id, s.directory, count(*), total(m.time_updated)"
            " FROM session s JOIN message m ON m.session_id = s.id GROUP BY s.id ORDER BY s.time_created"
        )
        for session_id, parent, directory, *version in listed.fetchall():
            if self._versions.get(session_id) != version:
                session = Session(harness=harness, format=self.format, id=session_id, parent=parent or "")
                session.directory = directory
                self._fill(session, connection)
                self._versions[session_id] = version
                yield session

    def _fill(self, session: Session, connection: Connection) -> None:
        listing = "SELECT id, time_updated FROM message WHERE session_id = ? ORDER BY time_created, id"
        versions = connection.execute(listing, (session.id,)).fetchall()
        replies, marks = self._earlier.get(session.id, ([], []))
        same = _unchanged(marks, versions)
        if marks:
            session.replies, marks = replies[: marks[same].replies_before], marks[:same]
        for version in versions[same:]:
            marks.append(_Mark(version, len(session.replies)))
            self._add(session, version[0], connection)
        if self._is_following:
            self._earlier[session.id] = session.replies, marks

    def _add(self, session: Session, message_id: str, connection: Connection) -> None:
        message = "SELECT CAST(data AS BLOB) FROM message WHERE id = ?"
        parts = "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id"
        for (data,) in connection.execute(message, (message_id,)):
            try:
                info = msgspec.structs.replace(_decode_info(data), id=message_id)
                decoded = [_decode_part(part) for (part,) in connection.execute(parts, (message_id,))]
            except (ValueError, TypeError) as error:
                session.damage.add(error, len(session.replies))
            else:
                _add_message(self, session, info, decoded)


def _unchanged(marks: list[_Mark], versions: list[tuple[str, object]]) -> int:
    """How many messages need no second reading. The last one always does, since its parts may have changed."""
    count = 0
    for (mark, following), version in zip(pairwise(marks), versions[:-1], strict=False):
        is_prompt = mark.replies_before == following.replies_before  # the harness updates it after every step
        if mark.version[0] != version[0] or not (is_prompt or mark.version == version):
            break
        count += 1
    return count


def _tables(connection: Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _add_message(reader: Reader, session: Session, info: _Info, parts: Iterable[_Part]) -> None:
    session.waiting = info.role == "user" or info.finish == "tool-calls"
    if info.role != "assistant":
        return
    _abandon(session)
    first = len(session.replies)
    _reply(session, info.id, None)
    for part in parts:
        _add_part(reader, session, info.id, part, None)
    for reply in session.replies[first:]:
        reply.model, reply.side = info.modelID, info.summary is True
    last = session.replies[-1]
    last.started, last.ended = _seconds(info.time.created), _seconds(info.time.completed)
    if info.error and last.ending is not Ending.LENGTH:
        _fail(last, info.error)
    elif last.unfinished and (info.finish or info.time.completed):
        _finish(last, info.finish, info.tokens)


def _add_part(reader: Reader, session: Session, message_id: str, part: _Part, now: float | None) -> None:
    if part.type not in ("step-start", "reasoning", "text", "tool", "step-finish") or part.ignored or part.synthetic:
        return
    if (
        part.type == "step-start"
        and session.replies
        and (session.replies[-1].thought or session.replies[-1].has_content)
    ):
        _abandon(session)  # a retry after a drop
    late = part.type == "tool" and session.replies and session.replies[-1].id.startswith(f"{message_id} ")
    reply = session.replies[-1] if late else _reply(session, message_id, now)
    reply.ended = now
    if part.type == "reasoning":
        reply.thought += part.text
    elif part.type == "text":
        reply.text += part.text
    elif part.type == "step-finish":
        _finish(reply, part.reason, part.tokens)
    elif state := part.state:
        arguments = bytes(state.input)
        cut = part.tool == "invalid" and b"JSON parsing failed" in arguments
        reader.called(reply, part.callID, part.tool, arguments, not cut)
        if part.callID in reader.awaited and state.status in ("completed", "error"):
            reader.answered(part.callID, text_of(state.output or state.error), state.status == "error")


def _reply(session: Session, message_id: str, now: float | None) -> Reply:
    if not (session.replies and session.replies[-1].unfinished):
        name = f"{message_id} {len(session.replies)}"
        session.replies.append(Reply(id=name, started=now, ending=Ending.DROPPED, unfinished=True))
    return session.replies[-1]


def _abandon(session: Session) -> None:
    if session.replies:
        session.replies[-1].unfinished = False


def _finish(reply: Reply, reason: str | None, tokens: _Tokens | None) -> None:
    reply.ending = _ENDINGS.get(reason or "", Ending.UNKNOWN if reply.has_content else Ending.DROPPED)
    reply.unfinished = False
    if tokens and (tokens.input or tokens.output or tokens.reasoning):
        reply.input_tokens = prompt = max(tokens.input + tokens.cache.read + tokens.cache.write, 0)
        # `output` includes the thought in some versions and not in others. The total is right in all of them.
        generated = tokens.total - prompt if tokens.total else tokens.output + tokens.reasoning
        reply.output_tokens = min(max(generated, tokens.output, 0), 2**48)


def _fail(reply: Reply, error: _Error) -> None:
    message = (error.data or {}).get("message")
    fail(reply, message if message and isinstance(message, str) else error.name, error.name == "ContextOverflowError")


def _seconds(milliseconds: float | None) -> float | None:
    return milliseconds / 1000 if milliseconds else None
