"""One run of the harness on one task."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.tasks.problem import Problem
from midthought.journal.store import Store
from midthought.record import Outcome, TurnRecord
from midthought.settings import default_config_path

SIDES = ("bare", "guarded")
# The guard only counts: it changes no byte, and stops nothing.
_BARE = ("--observe", "--max-loops", "0")
_SECONDS_TO_STOP = 15


class NothingMeasured(Exception):
    pass


@dataclass(frozen=True)
class Harness:
    command: Sequence[str]
    timeout: float
    both_sides: Sequence[str] = ()
    """Options for `midthought run`."""
    guarded_side: Sequence[str] = ()

    def argv(self, side: str, prompt: str) -> list[str]:
        options = [*self.both_sides, *(_BARE if side == "bare" else self.guarded_side)]
        command = self.command if "{prompt}" in self.command else [*self.command, "{prompt}"]
        filled = [prompt if word == "{prompt}" else word for word in command]
        return [sys.executable, "-m", "midthought", "run", "--headless", *options, "--", *filled]


@dataclass(frozen=True)
class Trial:
    task: str
    side: str
    passed: bool
    seconds: float
    exit_code: int | None
    """None if it ran out of time."""
    turns: int
    rescues: int
    input_tokens: int
    output_tokens: int
    """Everything generated, discarded attempts included."""
    estimated: bool
    """The server did not report some of the output."""


def run_trial(harness: Harness, problem: Problem, side: str, keep: Path) -> Trial:
    """Leaves the harness's output, the journal and the workspace in `keep`."""
    keep.mkdir(parents=True)
    # Far from `keep`, so that the model cannot come across an earlier solution.
    with tempfile.TemporaryDirectory() as scratch:
        started = time.monotonic()
        code = _run(harness.argv(side, problem.prompt), Path(scratch), keep, harness.timeout)
        seconds, passed = round(time.monotonic() - started, 1), problem.is_solved_in(Path(scratch))
        shutil.copytree(scratch, keep / "workspace", symlinks=True)
    records = _records(keep / "journal.db")
    attempts = [attempt for record in records for attempt in record.attempts]
    if code is not None and not any(attempt.output_tokens for attempt in attempts):
        raise NothingMeasured(f"The model generated nothing, so there is no result: see {keep / 'output.txt'}.")
    return Trial(
        *(problem.name, side, passed, seconds, code),
        turns=len(records),
        rescues=sum(record.outcome is Outcome.RESCUED for record in records),
        input_tokens=sum(attempt.input_tokens or 0 for attempt in attempts),
        output_tokens=sum(attempt.output_tokens for attempt in attempts),
        estimated=any(attempt.estimated for attempt in attempts),
    )


def _run(argv: list[str], workspace: Path, keep: Path, timeout: float) -> int | None:
    env = os.environ | {"MIDTHOUGHT_HOME": str(keep), "PWD": str(workspace)}
    if default_config_path().is_file():  # Moving the journal would hide the user's settings.
        env.setdefault("MIDTHOUGHT_CONFIG", str(default_config_path()))
    if shutil.which("git"):  # Codex refuses to work outside a repository.
        subprocess.run(["git", "init", "--quiet"], cwd=workspace, capture_output=True)
    with (keep / "output.txt").open("wb") as output:
        process = psutil.Popen(argv, cwd=workspace, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        return int(process.wait(timeout))
    except psutil.TimeoutExpired:
        return None
    finally:
        _stop(process)


def _stop(process: psutil.Popen) -> None:
    """Gently at first, so that the guard records the turn that was running."""
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
        process.terminate()
        psutil.wait_procs([process], _SECONDS_TO_STOP)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _records(journal: Path) -> list[TurnRecord]:
    if not journal.exists():
        return []
    with closing(Store.for_reading(journal)) as store:
        return list(store.records())
