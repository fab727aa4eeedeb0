"""Times `scan` beside ccusage on a synthetic archive, then the report, `show` and an idle `watch` at two sizes.

All times are CPU time. The programs take turns, and each figure is the median of its rounds. Needs npm, once.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import psutil

CCUSAGE = "ccusage@20.0.24"
MIDTHOUGHT = (sys.executable, "-m", "midthought")
MOST_MEGABYTES = 40
THOUGHT_CHARACTERS = 124_000


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.megabytes:5.0f} MB"


class Bench:
    def __init__(self, scratch: Path, rounds: int) -> None:
        self.scratch, self._rounds = scratch, rounds
        # An installed package has its bytecode, so the first run is allowed to write that, and is not counted.
        self.env = {"HOME": str(scratch), "PATH": os.defpath, "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}

    def output(self, *command: str | Path) -> str:
        return subprocess.run(command, env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def costs(self, *commands: tuple[str | Path, ...]) -> list[Cost]:
        rounds = [[self._once(command) for command in commands] for _ in range(self._rounds + 1)][1:]
        return [
            Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
            for costs in zip(*rounds, strict=True)
        ]

    def _once(self, command: tuple[str | Path, ...]) -> Cost:
        process = subprocess.Popen(command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{' '.join(map(str, command))} exited {process.returncode}")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))

    def archive(self, megabytes: int) -> Path:
        """Writes one, and checks that `scan` gets its totals right: a wrong answer is not worth timing."""
        folder = self.scratch / f"archive-{megabytes}"
        script = Path(__file__).with_name("archive.py")
        true = json.loads(self.output(sys.executable, script, folder, f"--megabytes={megabytes}"))
        found = json.loads(self.output(*MIDTHOUGHT, "scan", folder, "--json"))["totals"]
        if wrong := {name: (found[name], true[name]) for name in true.keys() & found if found[name] != true[name]}:
            sys.exit(f"scan is wrong (found, true): {wrong}")
        return folder

    def idle_share(self, folder: Path, seconds: float = 10) -> float:
        with subprocess.Popen((*MIDTHOUGHT, "watch", folder), env=self.env, stderr=subprocess.PIPE) as watch:
            try:
                watch.stderr.readline()
                before = sum(psutil.Process(watch.pid).cpu_times()[:2])
                time.sleep(seconds)
                return (sum(psutil.Process(watch.pid).cpu_times()[:2]) - before) / seconds
            finally:
                watch.terminate()


def install_ccusage() -> Path:
    """The native program, without the Node launcher in front of it."""
    folder = platformdirs.user_cache_path("midthought") / "benchmarks" / CCUSAGE
    program = folder / "ccusage"
    if not program.exists():
        if not shutil.which("npm"):
            sys.exit("Install npm: it fetches ccusage, which scan is compared with.")
        folder.mkdir(parents=True, exist_ok=True)
        flags = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--prefix", folder)
        subprocess.run(("npm", "install", *flags, CCUSAGE), check=True, stdout=sys.stderr)
        native = next(folder.glob("node_modules/@ccusage/*/bin/ccusage"))
        native.chmod(0o755)
        native.replace(program)
    return program


def against_ccusage(bench: Bench, archive: Path) -> bool:
    bench.env["CLAUDE_CONFIG_DIR"] = str(archive)
    peer = (install_ccusage(), "claude", "session", "--json", "--offline")
    ours, default, single = bench.costs((*MIDTHOUGHT, "scan", archive, "--json"), peer, (*peer, "--single-thread"))
    print(f"{'midthought scan':28}{ours}\n{'ccusage':28}{default}\n{'ccusage --single-thread':28}{single}\n")
    targets = (
        ("floor", "CPU against ccusage --single-thread", ours.seconds / single.seconds, 1.25),
        ("floor", "CPU against ccusage", ours.seconds / default.seconds, 1),
        ("floor", "peak MB", ours.megabytes, MOST_MEGABYTES),
        ("goal", "CPU against ccusage", ours.seconds / default.seconds, 0.5),
    )
    for kind, name, value, most in targets:
        print(f"{kind:6}{name:38}{value:6.2f}, at most {most:<5} {'met' if value <= most else 'MISSED'}")
    return all(value <= most for kind, _, value, most in targets if kind == "floor")


def session_with_a_thought(bench: Bench, characters: int) -> Path:
    text = f"import midthought.testing as t; print(t.prose({characters // 3})[:{characters}])"
    content = [{"type": "thinking", "thinking": bench.output(sys.executable, "-c", text)}]
    message = {"role": "assistant", "content": content, "stopReason": "length", "timestamp": 1}
    path = bench.scratch / f"thought-{characters}.jsonl"
    path.write_text(json.dumps({"type": "message", "message": message}))
    return path


def at_two_sizes(bench: Bench, small: Path, large: Path) -> None:
    def row(name: str, values: list[Cost] | list[str]) -> None:
        print(f"{name:38}{values[0]!s:>17}{values[1]!s:>21}")

    row("", ["usual", "ten times"])
    row("scan", bench.costs(*((*MIDTHOUGHT, "scan", each) for each in (small, large))))
    page = bench.scratch / "report.html"
    row("scan --html", bench.costs(*((*MIDTHOUGHT, "scan", each, "--json", "--html", page) for each in (small, large))))
    thoughts = [session_with_a_thought(bench, size) for size in (THOUGHT_CHARACTERS, 10 * THOUGHT_CHARACTERS)]
    row(f"show, {THOUGHT_CHARACTERS:,} characters", bench.costs(*((*MIDTHOUGHT, "show", each) for each in thoughts)))
    folders = [_empty_sessions(bench.scratch / f"idle-{files}", files) for files in (300, 3_000)]
    row("watch at idle, 300 files", [f"{bench.idle_share(each):.1%} of a core" for each in folders])


def _empty_sessions(folder: Path, files: int) -> Path:
    for number in range(files):
        (folder / str(number % 30)).mkdir(parents=True, exist_ok=True)
        (folder / str(number % 30) / f"{number}.jsonl").write_text('{"type": "session", "id": "a", "cwd": "/"}\n')
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--archive", type=Path, help="only compare with ccusage, on this folder that holds projects/")
    parser.add_argument("--strict", action="store_true", help="exit 1 if a floor is missed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.rounds)
        large = arguments.archive or bench.archive(arguments.megabytes)
        met = against_ccusage(bench, large.resolve())
        if not arguments.archive:
            print(f"\nThe usual archive has {arguments.megabytes // 10} MB.")
            at_two_sizes(bench, bench.archive(arguments.megabytes // 10), large)
    sys.exit(arguments.strict and not met)


if __name__ == "__main__":
    main()
