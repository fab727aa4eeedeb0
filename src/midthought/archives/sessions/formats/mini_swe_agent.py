"""mini-swe-agent: `.traj.json`.

It keeps the server's whole reply. One that it rejects hangs on the complaint that takes the reply's place.
"""

from pathlib import Path

import msgspec

from midthought.archives.sessions.model import Reply, Session
from midthought.archives.sessions.reader import Count, LineReader, Seconds, decoder, fail, place
from midthought.base import jsonio
from midthought.base.jsonio import Json
lazy from midthought.core.reading.whole import read_whole


class _Command(msgspec.Struct):
    command: str = ""


class _Extra(msgspec.Struct):
    response: Json | str | None = None
    actions: list[_Command] = []
    timestamp: Seconds | None = None
    returncode: int | None = None
    raw_output: str = ""
    exit_status: str = ""
    exception_str: str = ""


class _Message(msgspec.Struct):
    role: str = ""
    object: str = ""
    content: msgspec.Raw = msgspec.Raw(b"")
    extra: _Extra = msgspec.field(default_factory=_Extra)


class _Caps(msgspec.Struct):
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    max_output_tokens: Count | None = None


class _Section(msgspec.Struct):
    cwd: str = ""
    model_name: str = ""
    model_kwargs: _Caps = msgspec.field(default_factory=_Caps)


class _Config(msgspec.Struct):
    model: _Section = msgspec.field(default_factory=_Section)
    environment: _Section = msgspec.field(default_factory=_Section)


class _Info(msgspec.Struct):
    config: _Config = msgspec.field(default_factory=_Config)
    exit_status: str | None = None


class _Trajectory(msgspec.Struct):
    messages: list[msgspec.Raw]
    info: _Info = msgspec.field(default_factory=_Info)
    instance_id: str = ""


_decode, _decode_message, _decode_object = decoder(_Trajectory), decoder(_Message), decoder(Json)
_decode_text = decoder(str)


class MiniSweAgent(LineReader):
    harness = format = "mini-swe-agent"
    is_document = True

    @staticmethod
    def usual_places() -> list[Path]:
        return [place("XDG_CONFIG_HOME", ".config") / "mini-swe-agent" / "last_mini_run.traj.json"]

    @staticmethod
    def recognises(line: bytes, record: Json) -> bool:
        name = record.get("trajectory_format")
        return isinstance(name, str) and name.startswith("mini-swe-agent")

    def read(self, line: bytes) -> None:
        trajectory = _decode(line)
        session, config = self.session(trajectory.instance_id), trajectory.info.config
        session.directory, session.replies = config.environment.cwd or None, []
        asked_at, results, exception = None, 0, ""
        for message, raw in self.decode_each(lambda raw: (_decode_message(raw), raw), trajectory.messages):
            extra = message.extra
            if reply := self._reply(message, raw, config.model):
                reply.id, reply.started = f"{len(session.replies)} {reply.id or asked_at}", asked_at
                session.replies.append(reply)
                results = 0
            elif extra.returncode is not None:
                self.answered(str(results), extra.raw_output, extra.returncode != 0)
                results += 1
            asked_at, exception = extra.timestamp or asked_at, extra.exception_str
        _end(session, trajectory.info.exit_status or "", exception)

    def _reply(self, message: _Message, raw: msgspec.Raw, model: _Section) -> Reply | None:
        body = _decode_object(raw) if message.object == "response" else message.extra.response
        turn = read_whole(body) if isinstance(body, dict) else None
        if turn and isinstance(body, dict):
            reply = Reply(id=str(body.get("id", "")), **msgspec.structs.asdict(turn))
        elif message.role == "assistant":  # saved without the server's reply
            reply = Reply(text=_decode_text(message.content) if bytes(message.content)[:1] == b'"' else "")
        else:
            return None
        reply.model, reply.ended = model.model_name, message.extra.timestamp
        reply.cap = next(filter(None, msgspec.structs.astuple(model.model_kwargs)), None)
        if message.extra.actions:  # the same, whether the model gave them as calls or in its text
            reply.calls, reply.leaked_call = [], None
            for number, action in enumerate(message.extra.actions):
                self.called(reply, str(number), "bash", jsonio.dumps(action))
        return reply


def _end(session: Session, status: str, exception: str) -> None:
    """Every reply must hold a command, so a run that did not submit was stopped before its end."""
    last = session.replies[-1] if session.replies else None
    rejected_text = status.endswith("FormatError") and last and last.text.strip() and last.ending != "length"
    if exception or rejected_text:
        session.replies.append(fail(Reply(id="exit", model=last.model if last else ""), exception or status))
    else:
        session.waiting = status != "Submitted" and not status.endswith("FormatError")
