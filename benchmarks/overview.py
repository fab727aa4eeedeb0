"""How long `status` takes with 100 live turns, and `runs` with 10,000 runs: `python -m benchmarks.overview`."""

import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing

from midthought.archives.journal.runs import RunRecord
from midthought.archives.journal.store import default_path
from midthought.archives.journal.writer import Journal
from midthought.testing import Reply, ScriptedServer, prose
from tests.support.live import MIDTHOUGHT, eventually, served
from tests.support.requests import PATHS, request

ROUNDS = 9
TURNS, RUNS = 100, 10_000


def printed(*arguments: str) -> bytes:
    return subprocess.run([*MIDTHOUGHT, *arguments], capture_output=True, check=True).stdout


def measure(*arguments: str) -> None:
    wall, cpu = [], []
    for _ in range(ROUNDS):
        began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        printed(*arguments)
        wall.append(time.perf_counter() - began)
        cpu.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used)
    print(f"{' '.join(arguments):14} {statistics.median(wall):.3f} s, of which CPU {statistics.median(cpu):.3f} s")


def status() -> None:
    with ScriptedServer(Reply(prose(600), "Done.", pause=(300, 600))) as model, ExitStack() as stack:
        guard = stack.enter_context(served(model.url))
        for number in range(TURNS):
            stack.enter_context(guard.send(PATHS["chat"], request("chat"), {"X-Midthought-Label": f"agent-{number}"}))
        eventually(lambda: len(json.loads(printed("status", "--json"))["turns"]) == TURNS)
        measure("status")
        measure("status", "--json")


def runs() -> None:
    """One in four is lost, and one in a hundred was killed with its guard."""
    with closing(Journal(default_path())) as journal:
        for n in range(RUNS):
            run = RunRecord(id=f"{n:08x}", started=time.time(), label=f"task-{n}", program="pi", folder=f"/tasks/{n}")
            run.turns, run.output_tokens, run.seconds, run.process = 40, 90_000, 1_234.5, f"{os.getpid()}@0"
            if n % 100:
                run.outcome, run.exit_code, run.changed_files = "ok", 0, 3
            if n % 4 == 1:
                run.outcome, run.exit_code, run.cause, run.cut = "lost", 3, "cut_draft", run.id
            journal.write_run(run)
    assert len(json.loads(printed("runs", "--json"))) == RUNS
    for options in ((), ("--lost",), ("--json",), ("--csv",)):
        measure("runs", *options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["MIDTHOUGHT_HOME"] = home
        status()
        runs()
