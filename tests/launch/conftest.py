import os
import pty
import select
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from midthought.testing import ScriptedServer

# The smallest harness there is. Like the real ones, it carries on whatever a turn brought.
AGENT = """
import json, os, signal, subprocess, sys, time, urllib.request

def turn(tools=True, history=(), said='', timeout=None, agent='script', key='', **fields):
    body = {"model": "m", "stream": True, "max_tokens": 8192} | fields
    body.setdefault("messages", [*history, {"role": "user", "content": f"Request {time.time()} {said}"}])
    body["tools"] = [{"type": "function", "function": {"name": "write"}}] if tools else []
    url, headers = os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"Content-Type": "application/json"}
    headers["User-Agent"] = agent
    if key:
        headers["Authorization"] = f"Bearer {key}"
    try:
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=timeout).read()
    except OSError:
        pass

def go_round(turns, between=lambda n: None):
    history = [{"role": "user", "content": "Go."}]
    for n in range(turns):
        between(n)
        turn(messages=history)
        call = {"id": f"call_{n}", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
        history += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call["id"]}]

def say(*words):
    print(*words, flush=True)
"""
TAKE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, descriptor: int, process: subprocess.Popen) -> None:
        self.descriptor, self.process, self.screen = descriptor, process, ""

    def type(self, keys: str) -> None:
        os.write(self.descriptor, keys.encode())

    def read_until(self, text: str) -> None:
        while text not in self.screen:
            self.screen += self._read()

    def wait(self) -> int:
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            while text := self._read():
                self.screen += text
        return self.process.wait(30)

    def _read(self) -> str:
        assert select.select([self.descriptor], [], [], 30)[0], f"the terminal fell silent after {self.screen!r}"
        return os.read(self.descriptor, 4096).decode()


class Launcher:
    """Runs the real command line around a few lines of agent."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.project = folder / "project"
        self.project.mkdir()
        self.env = {"HOME": str(folder), "MIDTHOUGHT_HOME": str(folder / "journal"), "PATH": str(folder / "bin")}
        self._cleanup = cleanup

    def serve(self, script, **quirks) -> ScriptedServer:
        server = self._cleanup.enter_context(ScriptedServer(script, **quirks))
        self.env["MIDTHOUGHT_UPSTREAM"] = server.url
        return server

    def start(self, code: str, *options: str, **popen) -> subprocess.Popen:
        return self.midthought(*options, "--", sys.executable, "-c", AGENT + code, **popen)

    def run(self, code: str, *options: str) -> tuple[int, str]:
        """The exit code and standard error."""
        process = self.start(code, *options)
        _, errors = process.communicate(timeout=30)
        return process.returncode, errors

    def ask(self, *arguments: str) -> str:
        """What another of midthought's commands prints."""
        command = [sys.executable, "-m", "midthought", *arguments]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, check=True).stdout

    def on_terminal(self, code: str, *options: str) -> Terminal:
        ours, theirs = pty.openpty()
        self._cleanup.callback(os.close, ours)
        prefix = (sys.executable, "-c", TAKE_TERMINAL)
        process = self.start(code, *options, prefix=prefix, stdin=theirs, start_new_session=False)
        os.close(theirs)
        return Terminal(ours, process)

    def midthought(self, *arguments: str, prefix: tuple[str, ...] = (), **popen) -> subprocess.Popen:
        popen = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | {"start_new_session": True} | popen
        command = [*prefix, sys.executable, "-m", "midthought", "run", *arguments]
        process = subprocess.Popen(command, cwd=self.project, env=self.env, text=True, **popen)
        self._cleanup.enter_context(process)
        self._cleanup.callback(_kill_group, process)
        return process


def _kill_group(process: subprocess.Popen) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def launcher(tmp_path: Path) -> Iterator[Launcher]:
    with ExitStack() as cleanup:
        yield Launcher(tmp_path, cleanup)
