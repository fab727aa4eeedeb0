import json
import sys
from pathlib import Path

import pytest

from midthought.harnesses import Harness, Invocation, Route, identify

GUARD = "http://127.0.0.1:7000"


class Machine:
    """A user's files and variables, all under one temporary folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.cwd = root / "project"
        self.env = {"HOME": str(root / "home"), "PATH": str(root / "bin")}
        for name in ("project", "home", "bin", "scratch"):
            (root / name).mkdir()

    def write(self, name: str, content: object) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
        return path

    def install(self, program: str, answers: dict[str, str]) -> None:
        """A stand-in that prints the answer for its exact arguments. The real-parts suite asks the real programs."""
        source = f"#!{sys.executable}\nimport sys\nprint({answers!r}[' '.join(sys.argv[1:])])\n"
        self.write(f"bin/{program}", source).chmod(0o755)

    def harness(self, *argv: str, on_terminal: bool = False) -> Harness:
        return identify(Invocation(argv, self.env, self.cwd, on_terminal, self.root))

    def upstream(self, *argv: str, on_terminal: bool = False) -> str:
        return Route.find(self.harness(*argv, on_terminal=on_terminal), None).upstream

    def redirected(self, *argv: str, upstream: str | None = None) -> Invocation:
        return Route.find(self.harness(*argv), upstream).through(GUARD, self.root / "scratch")


@pytest.fixture
def machine(tmp_path: Path) -> Machine:
    return Machine(tmp_path)
