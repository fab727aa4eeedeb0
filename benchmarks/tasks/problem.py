"""One task, and its hidden tests."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SOLUTION = "solution.py"
_CHECK_SECONDS = 120
_ALL_PASSED = "all hidden tests passed"
# The last line shows that the solution did not simply exit.
_RUN_TESTS = f"import hidden; hidden.check(); print({_ALL_PASSED!r})"


@dataclass(frozen=True)
class Problem:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def prompt(self) -> str:
        task = (self.folder / "task.md").read_text(encoding="utf-8")
        return f"Write {SOLUTION} in the current directory, for Python 3.11 with only its standard library.\n\n{task}"

    def is_solved_in(self, workspace: Path) -> bool:
        if not (workspace / SOLUTION).is_file():
            return False
        with tempfile.TemporaryDirectory() as scratch:
            shutil.copy(workspace / SOLUTION, scratch)
            shutil.copy(self.folder / "hidden.py", scratch)
            command = [sys.executable, "-E", "-S", "-c", _RUN_TESTS]
            try:
                done = subprocess.run(
                    command, cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, timeout=_CHECK_SECONDS
                )
            except subprocess.TimeoutExpired:
                return False
        return done.returncode == 0 and _ALL_PASSED.encode() in done.stdout


PROBLEMS = {task.parent.name: Problem(task.parent) for task in sorted(Path(__file__).parent.glob("problems/*/task.md"))}
