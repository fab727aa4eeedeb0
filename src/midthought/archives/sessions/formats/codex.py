"""Codex: rollout files.

A reply is the items up to a count of tokens. It has no finish reason: a cut shows as the error that ends the task.
"""

import re
from pathlib import Path
from typing import Any

import msgspec

from midthought.archives.sessions.model import Reply, Session
from midthought.archives.sessions.reader import Count, Detail, LineReader, decoder, epoch, fail, place, text_of
from midthought.base.jsonio import Json
from midthought.core.turn import Ending, is_whole_json

_RECORDS = ("session_meta", "turn_context", "response_item", "event_msg", "token_usage_record")
_EVENTS = ("token_count", "task_started", "task_complete", "turn_aborted", "error")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call", "tool_search_call")
_FAILED = re.compile(
    r'(?:exited with code|Exit code:|exit_code\\?":) ?-?[1-9]|\A"(?:failed|apply_patch verification failed|aborted)'
)


class _Usage(msgspec.Struct):
    input_tokens: Count = 0
    output_tokens: Count = 0


class _Totals(msgspec.Struct):
    total_token_usage: _Usage
    last_token_usage: _Usage


class _Part(msgspec.Struct):
    text: str = ""


class _Error(msgspec.Struct):
    message: str = ""
    codex_error_info: Any = None


class _Payload(_Error):
    type: str = ""
    id: str | None = None
    cwd: str | None = None
    model: str | None = None
    source: Any = None
    role: str = ""
    phase: str | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | str | None = None
    name: str = ""
    call_id: str | None = None
    status: str | None = None
    arguments: str | Json | None = None
    input: str = ""
    action: msgspec.Raw = msgspec.Raw(b"")
    output: msgspec.Raw = msgspec.Raw(b"")
    usage: _Usage | None = None
    info: _Totals | None = None
    error: _Error | None = None


class _Kind(msgspec.Struct):
    type: str = ""


class _Line(msgspec.Struct):
    type: str = ""
    timestamp: str | None = None
    payload: msgspec.Raw = msgspec.Raw(b"{}")


_decode, _decode_kind, _decode_payload = decoder(_Line), decoder(_Kind), decoder(_Payload)


class Codex(LineReader):
    harness = format = "codex"
    kinds = _RECORDS

    def __init__(self, detail: Detail) -> None:
        super().__init__(detail)
        self._current: Session | None = None
        self._model = ""
        self._phase: str | None = None
        self._now: float | None = None
        self._asked_at: float | None = None
        self._total = _Usage()
        self._has_usage_records = False
        self._task_begins = 0
        self._task_failed = False

    @staticmethod
    def usual_places() -> list[Path]:
        return [place("CODEX_HOME", ".codex") / folder for folder in ("sessions", "archived_sessions")]

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        return record.get("type") in _RECORDS and isinstance(record.get("payload"), dict)

    def read(self, line: bytes) -> None:
        record = _decode(line)
        if record.type not in _RECORDS or (
            record.type == "event_msg" and _decode_kind(record.payload).type not in _EVENTS
        ):
            return
        payload, self._now = _decode_payload(record.payload), epoch(record.timestamp)
        session = self._current = self._current or self._open(record, payload)
        if record.type == "turn_context":
            self._model = payload.model or self._model
        elif record.type == "response_item":
            self._item(session, payload)
        elif record.type == "token_usage_record" and payload.usage:
            self._has_usage_records = True
            self._close(session, payload.usage)
        elif record.type == "event_msg":
            self._event(session, payload)

    def _open(self, record: _Line, payload: _Payload) -> Session:
        session = self.session(payload.id or "" if record.type == "session_meta" else "")
        session.directory = payload.cwd
        if isinstance(payload.source, dict) and (spawned := payload.source.get("subagent")):
            found = re.search(r"parent_thread_id': '([^']+)", str(spawned))
            session.parent = found[1] if found else "unknown"
        return session

    def _reply(self, session: Session) -> Reply:
        if not (session.replies and session.replies[-1].unfinished):
            reply = Reply(id=str(len(session.replies)), model=self._model, started=self._asked_at)
            reply.ending, reply.unfinished = Ending.DROPPED, True
            session.replies.append(reply)
        session.replies[-1].ended = self._now
        return session.replies[-1]

    def _item(self, session: Session, item: _Payload) -> None:
        if item.type == "reasoning":
            summary = item.summary if isinstance(item.summary, list) else []
            self._reply(session).thought += "".join(part.text for part in item.content or summary)
        elif item.type == "message" and item.role == "assistant":
            self._reply(session).text += "".join(part.text for part in item.content or ())
            self._phase = item.phase
        elif item.type in _CALLS:
            self.called(self._reply(session), item.call_id or "", *_call(item))
            session.waiting = True
        else:
            self._asked_at = self._now
            if item.call_id in self.awaited:
                output = text_of(item.output)
                self.answered(item.call_id, output, bool(_FAILED.search(output[:200] + output[-100:])))

    def _event(self, session: Session, event: _Payload) -> None:
        if event.type == "token_count":
            self._count(session, event.info)
        elif event.type == "task_started":
            if session.replies:
                session.replies[-1].unfinished = False
            session.waiting, self._asked_at = True, self._now
            self._task_begins, self._task_failed = len(session.replies), False
        else:
            session.waiting = False
            self._end_task(session, event)

    def _count(self, session: Session, info: _Totals | None) -> None:
        if info is None or self._has_usage_records or info.total_token_usage == self._total:
            return
        before, total = self._total, info.total_token_usage
        rise = _Usage(total.input_tokens - before.input_tokens, total.output_tokens - before.output_tokens)
        self._total = total
        # After a cap hit the last usage is stale. But a resumed session's first total includes its history.
        trusted = before.output_tokens and rise.output_tokens > 0 and rise.input_tokens >= 0
        usage = rise if trusted else info.last_token_usage
        if usage.output_tokens:
            self._close(session, usage)

    def _close(self, session: Session, usage: _Usage) -> None:
        reply = self._reply(session)
        reply.input_tokens, reply.output_tokens = usage.input_tokens, usage.output_tokens
        reply.ending, reply.unfinished = Ending.STOP, False
        self._asked_at = self._now
        # A stop hook reads the file before the task is marked complete.
        is_answer = self._phase == "final_answer" if self._phase else not reply.calls
        if reply.text and is_answer:
            session.waiting = False

    def _end_task(self, session: Session, event: _Payload) -> None:
        error: _Payload | _Error | None = event if event.type == "error" else event.error
        if event.type == "turn_aborted":
            error = _Error("aborted")
        last = session.replies[-1] if len(session.replies) > self._task_begins else None
        if error is None:
            if last and last.unfinished:  # the server reported no usage
                last.ending, last.unfinished = Ending.STOP, False
        elif not self._task_failed:
            self._task_failed = True
            if error.message.endswith("max_output_tokens"):
                reply = last if last and self._is_the_cut(last) else self._reply(session)
                reply.ending, reply.unfinished = Ending.LENGTH, False
            else:
                fail(self._reply(session), error.message, error.codex_error_info == "context_window_exceeded")

    def _is_the_cut(self, last: Reply) -> bool:
        """Older versions count no tokens for a cut, so a finished call before the error belongs to an earlier reply."""
        return self._has_usage_records or last.unfinished or not (last.calls and last.calls[-1].whole)


def _call(item: _Payload) -> tuple[str, bytes, bool]:
    whole = item.status != "incomplete"
    if isinstance(item.arguments, str):
        return item.name, item.arguments.encode(), whole and is_whole_json(item.arguments)
    return item.name or item.type.removesuffix("_call"), item.input.encode() or bytes(item.action), whole
