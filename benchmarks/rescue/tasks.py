"""The tasks: the request that each makes, and its hidden check."""

import json
import re
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

HALVES = ("tune", "report")
SOLUTION = "solution.py"
_SYSTEM = "You are a coding agent. Use the tools to change files. Answer questions in plain text."
_TEXT = {"type": "string"}
_WRITE_FILE = {
    "name": "write_file",
    "description": "Write a file.",
    "parameters": {"type": "object", "properties": {"path": _TEXT, "content": _TEXT}, "required": ["path", "content"]},
}
_CHECK_SECONDS = 20
_ALL_PASSED = "all checks passed"  # shows that the solution did not simply exit


@dataclass(frozen=True)
class Task:
    kind: str
    half: str
    name: str
    ask: str
    checks: str = ""
    reference: str = ""
    answer: str = ""
    written: str = ""

    @property
    def needs_call(self) -> bool:
        return self.kind == "file"

    @property
    def prompt(self) -> str:
        return self.ask if self.kind == "text" else f"Write {SOLUTION} with this Python function. {self.ask}"

    def request(self, model: str, cap: int) -> dict:
        messages: list[dict] = [{"role": "system", "content": _SYSTEM}, {"role": "user", "content": self.prompt}]
        if self.written:
            arguments = json.dumps({"path": SOLUTION, "content": self.written})
            call = {"id": "call_1", "type": "function", "function": {"name": "write_file", "arguments": arguments}}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": "call_1", "content": f"Wrote {SOLUTION}."})
        tools = [{"type": "function", "function": _WRITE_FILE}]
        streamed = {"stream": True, "stream_options": {"include_usage": True}}
        return {"model": model, "messages": messages, "tools": tools, "max_tokens": cap} | streamed

    def accepts_file(self, source: str) -> bool:
        """Runs the model's code."""
        program = f"from solution import *\n{self.checks}\nprint({_ALL_PASSED!r})"
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, SOLUTION).write_text(source, encoding="utf-8", errors="replace")
            command = [sys.executable, "-E", "-S", "-c", program]
            try:
                done = subprocess.run(
                    command, cwd=scratch, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=_CHECK_SECONDS
                )
            except subprocess.TimeoutExpired:
                return False
        return done.returncode == 0 and _ALL_PASSED.encode() in done.stdout

    def accepts_text(self, text: str) -> bool:
        return bool(re.search(self.answer, text, re.IGNORECASE))


TASKS = [
    Task(kind, HALVES[index % 2], **entry)
    for kind, entries in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items()
    for index, entry in enumerate(entries)
]
