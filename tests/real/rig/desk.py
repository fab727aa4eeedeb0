"""One user's machine: a HOME, a project folder and a clean environment in which to run a real harness."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.real.rig import installs
from tests.real.rig.agents import CONTENT, FILE, Agent, Setup

PROMPT = f"Write {FILE}"
MIDTHOUGHT = (sys.executable, "-m", "midthought")


@dataclass(frozen=True)
class Result:
    code: int
    output: str
    """Standard output and standard error."""
    wrote_file: bool


class Desk:
    def __init__(self, agent: Agent, folder: Path) -> None:
        self.agent = agent
        self.home, self.project, scratch = folder / "home", folder / "project", folder / "tmp"
        for made in (self.home, self.project, scratch):
            made.mkdir(parents=True)
        self._output = folder / "output.txt"
        self.env = dict(agent.env) | {
            "HOME": str(self.home),
            "PWD": str(self.project),
            "TMPDIR": str(scratch),
            "PATH": os.pathsep.join([*map(str, installs.harness_directories()), "/usr/bin", "/bin"]),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "MIDTHOUGHT_HOME": str(folder / "journal"),
        }

    def configure(self, url: str, **setup: object) -> None:
        """Write the harness's own files. The keywords are the fields of `Setup`."""
        self.agent.configure(self.home, Setup(url, **setup))

    def bare(self, arguments: Sequence[str] = ()) -> Result:
        return self.run(*self.agent.command, *arguments, PROMPT)

    def guarded(self, *options: str, arguments: Sequence[str] = ()) -> Result:
        """`options` go to `midthought run`, and `arguments` to the harness."""
        return self.run(*MIDTHOUGHT, "run", *options, "--", *self.agent.command, *arguments, PROMPT)

    def thoughts(self) -> list[str]:
        return self.agent.thoughts(self.home)

    def audited(self) -> tuple[str, int]:
        """The outcome that `scan` gives the one session in the harness's usual place, and `check`'s exit code."""
        (session,) = json.loads(self.run(*MIDTHOUGHT, "scan", "--json").output)["sessions"]
        assert not session["damaged_records"]
        return session["outcome"], self.run(*MIDTHOUGHT, "check", session["source"]).code

    def run(
        self, *command: str, timeout: float = 180, meanwhile: Callable[[subprocess.Popen], object] = lambda _: None
    ) -> Result:
        with self._output.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, cwd=self.project, env=self.env, start_new_session=True, **streams)
        try:
            meanwhile(process)
            code = process.wait(timeout)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            text = self._output.read_text(errors="replace")
            print(text)  # pytest shows it if the test fails.
        written = self.project / FILE
        return Result(code, text, written.exists() and written.read_text() == CONTENT)
