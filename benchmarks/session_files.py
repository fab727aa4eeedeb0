"""Writes one synthetic session in each of five formats, of any length, and adds turns to it as its harness would."""

import json
import sqlite3
import zipfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import batched
from pathlib import Path

from midthought.base.jsonio import Json
from midthought.testing import prose

CAP = 32_000
TURNS_PER_SAMPLE = 10


@dataclass(frozen=True)
class Turn:
    """A thought and a shell call with its result, or a thought that the cap cut."""

    number: int
    is_cut: bool

    def _words(self, size: int) -> str:
        start = self.number * 997 % 50_000
        return _prose()[start : start + size]

    @property
    def id(self) -> str:
        return f"{self.number:08}"

    @property
    def thought(self) -> str:
        return self._words(120_000 if self.is_cut else 1_000)

    @property
    def arguments(self) -> Json:
        return {"command": f"cat src/module_{self.number}.py"}

    @property
    def result(self) -> str:
        return self._words(5_000)

    @property
    def prompt_tokens(self) -> int:
        return 10_001 + self.number

    @property
    def tokens(self) -> int:
        return CAP if self.is_cut else 301

    @property
    def time(self) -> int:
        return 1_767_225_600 + 10 * self.number

    @property
    def timestamp(self) -> str:
        return datetime.fromtimestamp(self.time, UTC).isoformat()


@cache
def _prose() -> str:
    return prose(60_000)


def _qwen(path: Path, turns: list[Turn]) -> None:
    records = []
    for turn in turns:
        common = {"uuid": turn.id, "parentUuid": None, "sessionId": "s", "timestamp": turn.timestamp, "cwd": "/w"}
        parts: list[Json] = [{"text": turn.thought, "thought": True}]
        usage = {"promptTokenCount": turn.prompt_tokens, "totalTokenCount": turn.prompt_tokens + turn.tokens}
        records.append(
            common | {"type": "assistant", "model": "m", "message": {"parts": parts}, "usageMetadata": usage}
        )
        if not turn.is_cut:
            parts.append({"functionCall": {"id": turn.id, "name": "run_shell_command", "args": turn.arguments}})
            result = {"functionResponse": {"id": turn.id, "response": {"output": turn.result}}}
            records.append(common | {"type": "tool_result", "message": {"parts": [result]}})
    with path.open("ab") as file:
        file.write("".join(json.dumps(record) + "\n" for record in records).encode()[file.tell() :])


def _kilo(path: Path, turns: list[Turn]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TABLE IF NOT EXISTS kilo_board (id);
            CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, parent_id, directory, time_created);
            CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, time_updated, data);
            CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, data);
            CREATE INDEX IF NOT EXISTS message_by_session ON message (session_id, time_created, id);
            CREATE INDEX IF NOT EXISTS part_by_message ON part (message_id, id);
            INSERT OR IGNORE INTO session VALUES ('ses_1', NULL, '/w', 0);
            INSERT OR IGNORE INTO message VALUES ('prompt', 'ses_1', 0, 0, '{"role": "user"}');
            UPDATE message SET time_updated = time_updated + 1 WHERE id = 'prompt';
        """)
        for turn in turns[database.execute("SELECT count(*) FROM message").fetchone()[0] - 1 :]:
            reason, time = "length" if turn.is_cut else "tool-calls", turn.time * 1000
            info = {"role": "assistant", "modelID": "m", "finish": reason, "time": {"created": time, "completed": time}}
            state = {"status": "completed", "input": turn.arguments, "output": turn.result}
            calls = [] if turn.is_cut else [{"type": "tool", "tool": "bash", "callID": turn.id, "state": state}]
            tokens = {"input": turn.prompt_tokens, "output": turn.tokens}
            parts = [{"type": "step-start"}, {"type": "reasoning", "text": turn.thought}, *calls]
            parts.append({"type": "step-finish", "reason": reason, "tokens": tokens})
            database.execute(
                "INSERT INTO message VALUES (?, 'ses_1', ?, ?, ?)", (turn.id, time, time, json.dumps(info))
            )
            rows = [(f"{turn.id}-{number}", turn.id, json.dumps(part)) for number, part in enumerate(parts)]
            database.executemany("INSERT INTO part VALUES (?, ?, ?)", rows)


def _cline(path: Path, turns: list[Turn]) -> None:
    messages = []
    for turn in turns:
        blocks: list[Json] = [{"type": "thinking", "thinking": turn.thought}]
        reply = {
            "id": turn.id,
            "role": "assistant",
            "content": blocks,
            "ts": turn.time * 1000,
            "modelInfo": {"id": "m"},
        }
        messages.append(reply | {"metrics": {"inputTokens": turn.prompt_tokens, "outputTokens": turn.tokens}})
        if not turn.is_cut:
            blocks.append({"type": "tool_use", "id": turn.id, "name": "run_commands", "input": turn.arguments})
            result = {"type": "tool_result", "tool_use_id": turn.id, "content": turn.result}
            messages.append({"role": "user", "content": [result], "ts": turn.time * 1000})
    _rewrite(path, {"agent": "lead", "sessionId": "s", "messages": messages})


def _mini_swe_agent(path: Path, turns: list[Turn]) -> None:
    messages = []
    for turn in turns:
        function = {"name": "bash", "arguments": json.dumps(turn.arguments)}
        calls = [] if turn.is_cut else [{"id": turn.id, "type": "function", "function": function}]
        message = {"role": "assistant", "content": None, "reasoning_content": turn.thought, "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": "length" if turn.is_cut else "tool_calls"}
        usage = {"prompt_tokens": turn.prompt_tokens, "completion_tokens": turn.tokens}
        response = {"id": turn.id, "object": "chat.completion", "choices": [choice], "usage": usage}
        actions = [] if turn.is_cut else [turn.arguments]
        messages.append(message | {"extra": {"response": response, "actions": actions, "timestamp": turn.time}})
        if not turn.is_cut:
            extra = {"raw_output": turn.result, "returncode": 0, "timestamp": turn.time}
            messages.append({"role": "tool", "content": turn.result, "extra": extra})
    info = {"config": {"model": {"model_name": "m", "model_kwargs": {"max_tokens": CAP}}}}
    _rewrite(path, {"info": info, "messages": messages, "trajectory_format": "mini-swe-agent-1.1"})


def _rewrite(path: Path, document: Json) -> None:
    path.with_name("draft").write_text(json.dumps(document, indent=2))
    path.with_name("draft").replace(path)


def _inspect(path: Path, turns: list[Turn]) -> None:
    """A cut turn is a sample of its own."""
    samples = [*batched((turn for turn in turns if not turn.is_cut), TURNS_PER_SAMPLE, strict=False)]
    samples += [(turn,) for turn in turns if turn.is_cut]
    with zipfile.ZipFile(path, "a", zipfile.ZIP_ZSTANDARD) as log:
        if not log.namelist():
            log.writestr("_journal/start.json", "{}")
        for number in range(len(log.namelist()) - 1, len(samples)):
            sample = {"id": number, "epoch": 1, "target": "", "events": _inspect_events(samples[number])}
            log.writestr(f"samples/{number}_epoch_1.json", json.dumps(sample))


def _inspect_events(turns: tuple[Turn, ...]) -> list[Json]:
    events: list[Json] = []
    history: list[Json] = []
    for turn in turns:
        calls = [] if turn.is_cut else [{"id": turn.id, "function": "bash", "arguments": turn.arguments}]
        message = {"id": turn.id, "content": [{"type": "reasoning", "reasoning": turn.thought}], "tool_calls": calls}
        choice = {"message": message, "stop_reason": "max_tokens" if turn.is_cut else "tool_calls"}
        usage = {"input_tokens": turn.prompt_tokens, "output_tokens": turn.tokens}
        event = {"event": "model", "model": "m", "timestamp": turn.timestamp, "completed": turn.timestamp}
        event |= {
            "input": list(history),
            "config": {"max_tokens": CAP},
            "output": {"choices": [choice], "usage": usage},
        }
        events.append(event)
        if not turn.is_cut:
            events.append({"event": "tool", "id": turn.id, "result": turn.result})
            history += [message, {"role": "tool", "content": turn.result}]
    return events


FORMATS: dict[str, tuple[str, Callable[[Path, list[Turn]], None]]] = {
    "Qwen Code": ("chat.jsonl", _qwen),
    "Kilo": ("kilo.db", _kilo),
    "Cline": ("s.messages.json", _cline),
    "mini-swe-agent": ("run.traj.json", _mini_swe_agent),
    "Inspect": ("log.eval", _inspect),
}


def write_session(folder: Path, harness: str, whole_turns: int, cuts: int) -> Path:
    """Call it again with more `cuts` to add those."""
    name, write = FORMATS[harness]
    folder.mkdir(parents=True, exist_ok=True)
    write(folder / name, [Turn(number, number >= whole_turns) for number in range(whole_turns + cuts)])
    return folder / name
