"""Cline's command line: `ID.messages.json`.

It records no stop reason. A cut shows as its own complaint in the next message.
"""

import os
import re
from pathlib import Path

import msgspec

from midthought.archives.sessions.model import Reply, Session
from midthought.archives.sessions.reader import Count, LineReader, Milliseconds, add_error, decoder, place, text_of
from midthought.base.jsonio import Json
from midthought.core.turn import Ending
from midthought.core.verdict import is_round

_WAS_CUT = ("Your previous response was cut off", "Model reached the maximum output token limit")
_FINISHING_TOOL = "submit_and_exit"
_DIRECTORY = re.compile(r"Working Directory: (.+)")


class _Block(msgspec.Struct):
    type: str = ""
    thinking: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: msgspec.Raw = msgspec.Raw(b"{}")
    tool_use_id: str = ""
    content: msgspec.Raw = msgspec.Raw(b"")
    is_error: bool = False


class _RawInput(msgspec.Struct):
    rawInputText: str = ""


class _InvalidCall(msgspec.Struct):
    toolCallId: str = ""
    input: _RawInput | str | None = None


class _Metadata(msgspec.Struct):
    displayOnly: bool = False
    displayRole: str = ""
    invalidToolCalls: list[_InvalidCall] = []


class _Metrics(msgspec.Struct):
    inputTokens: Count = 0
    outputTokens: Count = 0


class _Model(msgspec.Struct):
    id: str = ""


class _Message(msgspec.Struct):
    role: str
    id: str = ""
    content: str | list[_Block] = ""
    ts: Milliseconds = 0
    modelInfo: _Model = msgspec.field(default_factory=_Model)
    metrics: _Metrics = msgspec.field(default_factory=_Metrics)
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)

    @property
    def blocks(self) -> list[_Block]:
        return [_Block("text", text=self.content)] if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks)


class _Origin(msgspec.Struct):
    parentThreadId: str = ""


class _Document(msgspec.Struct):
    sessionId: str = ""
    messages: list[msgspec.Raw] = []
    origin: _Origin = msgspec.field(default_factory=_Origin)
    system_prompt: str = ""


_decode, _decode_message = decoder(_Document), decoder(_Message)


class Cline(LineReader):
    harness = format = "cline"
    is_document = True

    @staticmethod
    def usual_places() -> list[Path]:
        data = Path(os.environ.get("CLINE_DATA_DIR") or place("CLINE_DIR", ".cline") / "data")
        return [Path(os.environ.get("CLINE_SESSION_DATA_DIR") or data / "sessions").expanduser()]

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        if "hookName" in record and "clineVersion" in record:
            return True  # its log of hooks, which holds no conversation
        return record.get("agent") in ("lead", "subagent", "teammate") and record.keys() >= {"sessionId", "messages"}

    def read(self, line: bytes) -> None:
        document = _decode(line)
        if not document.messages:
            return
        session, asked_at = self.session(document.sessionId), None
        session.parent, session.replies = document.origin.parentThreadId, []
        if directory := _DIRECTORY.search(document.system_prompt):
            session.directory = directory[1]
        for message in self.decode_each(_decode_message, document.messages):
            if message.role == "assistant" and not message.metadata.displayOnly:
                reply = self._reply(message, asked_at)
                if session.replies and 0 < (reply.input_tokens or 0) < (session.replies[-1].input_tokens or 0):
                    # It compacted. That is also its first answer to a cut, and then the cut reply is not kept.
                    session.replies.append(Reply(id=f"before {reply.id}", model=reply.model, side=True))
                session.replies.append(reply)
                session.waiting = False
            else:
                self._harness_message(session, message)
            asked_at = message.ts / 1000 or None
        if any(reply.thought for reply in session.replies):
            # The count leaves out the thought if the server reports that apart. Only a round one is surely whole.
            for reply in session.replies:
                reply.output_tokens = reply.output_tokens if is_round(reply.output_tokens or 1) else None

    def _reply(self, message: _Message, asked_at: float | None) -> Reply:
        reply = Reply(id=message.id, model=message.modelInfo.id, started=asked_at, ended=message.ts / 1000 or None)
        reply.thought, reply.text = "".join(block.thinking for block in message.blocks), message.text
        reply.input_tokens, reply.output_tokens = message.metrics.inputTokens, message.metrics.outputTokens or None
        invalid = message.metadata.invalidToolCalls
        broken = {call.toolCallId: call.input.rawInputText for call in invalid if isinstance(call.input, _RawInput)}
        for block in message.blocks:
            if block.type == "tool_use":
                fragment = broken.get(block.id, "")
                self.called(reply, block.id, block.name, fragment.encode() or bytes(block.input), not fragment)
        reply.ending = Ending.UNLABELLED if all(call.whole for call in reply.calls) else Ending.UNKNOWN
        return reply

    def _harness_message(self, session: Session, message: _Message) -> None:
        if message.text.startswith(_WAS_CUT) and session.replies:
            session.replies[-1].ending = Ending.LENGTH
        elif message.metadata.displayRole == "error":
            add_error(session, Reply(id=message.id, ended=message.ts / 1000 or None), message.text)
        session.waiting = message.role == "user" and all(block.name != _FINISHING_TOOL for block in message.blocks)
        for block in message.blocks:
            if block.tool_use_id in self.awaited:
                result = text_of(block.content)
                self.answered(block.tool_use_id, result, block.is_error or _all_failed(result))


def _all_failed(result: str) -> bool:
    """A call holds several operations, and each reports its own success."""
    return set(re.findall(r'"success": ?(\w+)', result)) == {"false"}
