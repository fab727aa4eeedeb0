"""Runs the agent once, with the guard or without, and measures what came of it."""

import difflib
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec

from midthought.core.record import TurnRecord
from midthought.guard.proxy import serving
from midthought.settings import Settings
from midthought.testing import ScriptedServer
from midthought.testing.demo import agent, task


class Trial(msgspec.Struct):
    last_words: str
    diff: str
    tests_pass: bool
    tokens: int
    turns: list[TurnRecord]


async def run_trial(guarded: bool) -> Trial:
    turns: list[TurnRecord] = []
    with tempfile.TemporaryDirectory() as scratch, ScriptedServer(task.script, plays="llama.cpp") as model:
        repository = Path(scratch, "repository")
        repository.mkdir()
        for name, text in task.FILES.items():
            (repository / name).write_text(text, encoding="utf-8")
        if guarded:
            # With the cap raised, as it is by default, this thought would not be cut at all.
            settings = Settings(upstream=model.url, port=0, raise_cap=False)
            async with serving(settings, [turns.append], one_run=True, journal=Path(scratch, "journal.db")) as url:
                last_words = await agent.work(url, task.REQUEST, repository, task.CAP)
        else:
            last_words = await agent.work(model.url, task.REQUEST, repository, task.CAP)
        tests = subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=repository, capture_output=True)
        return Trial(last_words, _diff(repository), tests.returncode == 0, model.generated, turns)


def _diff(repository: Path) -> str:
    lines: list[str] = []
    for name, before in task.FILES.items():
        after = (repository / name).read_text(encoding="utf-8")
        lines += difflib.unified_diff(before.splitlines(), after.splitlines(), f"a/{name}", f"b/{name}", lineterm="")
    return "\n".join(lines)
