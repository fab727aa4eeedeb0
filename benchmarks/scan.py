"""Times `scan` beside ccusage on synthetic archives, then `scan`, `show`, `check` and `watch` at two sizes.

The programs take turns, and each figure is the median of its rounds. Wall times need idle cores. Needs npm, once, and
4.5 GB of disk and of free memory, so that the files are read from the cache.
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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import psutil

from benchmarks.session_files import FORMATS, write_session

CCUSAGE = "ccusage@20.0.24"
MIDTHOUGHT = (sys.executable, "-m", "midthought")
THOUGHT_CHARACTERS = 124_000
USUAL_TURNS = 200
ADDED_TURNS = 5

type Command = tuple[str | Path, ...]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    """Of the process and its children, in seconds."""


class Bench:
    def __init__(self, scratch: Path, rounds: int) -> None:
        self.scratch, self._rounds = scratch, rounds
        # An installed package has its bytecode, so the first run is allowed to write that, and is not counted.
        self.env = {"HOME": str(scratch), "PATH": os.defpath, "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}

    def output(self, *command: str | Path) -> str:
        return subprocess.run(command, env=self.env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def costs(self, *commands: Command, code: int = 0) -> list[Cost]:
        rounds = [[self._once(command, code) for command in commands] for _ in range(self._rounds + 1)][1:]
        return [
            Cost(statistics.median(cost.wall for cost in costs), statistics.median(cost.cpu for cost in costs))
            for costs in zip(*rounds, strict=True)
        ]

    def _once(self, command: Command, code: int) -> Cost:
        began = time.perf_counter()
        process = subprocess.Popen(command, env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != code:
            sys.exit(f"{' '.join(map(str, command))} exited {process.returncode}")
        return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime)

    def peak_megabytes(self, command: Command) -> float:
        """Of the process and its children together, sampled. Where the system can tell, a shared page counts once."""
        peak = 0
        with psutil.Popen(command, env=self.env, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    tree = [each.memory_full_info() for each in (process, *process.children())]
                    peak = max(peak, sum(getattr(memory, "pss", memory.rss) for memory in tree))
                time.sleep(0.005)
        return peak / 2**20

    def archive(self, megabytes: int) -> Path:
        """Writes one, and checks that `scan` gets its totals right: a wrong answer is not worth timing."""
        folder = self.scratch / f"archive-{megabytes}"
        if folder.exists():
            return folder
        script = Path(__file__).with_name("archive.py")
        true = json.loads(self.output(sys.executable, script, folder, f"--megabytes={megabytes}"))
        os.sync()  # or the writing to disk would be timed too
        found = json.loads(self.output(*MIDTHOUGHT, "scan", folder, "--json"))["totals"]
        if wrong := {name: (found[name], true[name]) for name in true.keys() & found if found[name] != true[name]}:
            sys.exit(f"scan is wrong (found, true): {wrong}")
        return folder

    @contextmanager
    def watching(self, *arguments: str | Path) -> Iterator[psutil.Popen]:
        """`watch`, once it has read what was there."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with psutil.Popen((*MIDTHOUGHT, "watch", *arguments), env=self.env, **pipes) as watch:
            try:
                watch.stderr.readline()
                yield watch
            finally:
                watch.terminate()

    def idle_share(self, folder: Path, seconds: float = 10) -> float:
        with self.watching(folder) as watch:
            before = _cpu(watch)
            time.sleep(seconds)
            return (_cpu(watch) - before) / seconds


def _cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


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


def against_ccusage(bench: Bench, archive: Path, title: str) -> float:
    """Prints both, and returns the ratio of their wall times."""
    bench.env["CLAUDE_CONFIG_DIR"] = str(archive)
    ours = (*MIDTHOUGHT, "scan", archive, "--json")
    commands = {
        "midthought scan --json": ours,
        "ccusage": (install_ccusage(), "claude", "session", "--json", "--offline"),
        "midthought, on one core": (sys.executable, "-X", "cpu_count=1", *ours[1:]),
    }
    costs = bench.costs(*commands.values())
    print(f"{title:28}{'wall':>9}{'CPU':>9}{'memory':>10}")
    for (name, command), cost in zip(commands.items(), costs, strict=True):
        print(f"{name:28}{cost.wall:7.2f} s{cost.cpu:7.2f} s{bench.peak_megabytes(command):7.0f} MB")
    ratio = costs[0].wall / costs[1].wall
    print(f"scan takes {ratio:.2f} times the wall time of ccusage, on {os.process_cpu_count()} cores.\n")
    return ratio


def each_format(bench: Bench) -> None:
    print(f"CPU ms for {USUAL_TURNS} turns and a cut, and for ten times the turns")
    print(
        f"{'':16}" + "".join(f"{name:>16}" for name in ("MB", "scan", "show", "check", "watch, start", "watch, a turn"))
    )
    for harness in FORMATS:
        sizes = (USUAL_TURNS, 10 * USUAL_TURNS)
        files = [write_session(bench.scratch / f"{harness}-{turns}", harness, turns, cuts=1) for turns in sizes]
        for file, turns in zip(files, sizes, strict=True):
            totals = json.loads(bench.output(*MIDTHOUGHT, "scan", file, "--json"))["totals"]
            if (totals["turns"], totals["drafts"]) != (turns + 1, 1):
                sys.exit(f"scan is wrong about {harness}: {totals}")
        cells = [", ".join(f"{file.stat().st_size / 1e6:.1f}" for file in files)]
        for command, code in (("scan", 0), ("show", 0), ("check", 3)):
            costs = bench.costs(*((*MIDTHOUGHT, command, file) for file in files), code=code)
            cells.append(", ".join(f"{cost.cpu * 1000:.0f}" for cost in costs))
        watched = [_watch_cost(bench, file, harness, turns) for file, turns in zip(files, sizes, strict=True)]
        cells += [", ".join(f"{seconds * 1000:.0f}" for seconds in pair) for pair in zip(*watched, strict=True)]
        print(f"{harness:16}" + "".join(f"{cell:>16}" for cell in cells))
    print()


def _watch_cost(bench: Bench, file: Path, harness: str, turns: int) -> tuple[float, float]:
    """The CPU seconds to report the cut that the file holds, and then each that is added."""
    with bench.watching(file, "--from-start") as watch:
        marks = []
        for cuts in range(1, ADDED_TURNS + 2):
            if cuts > 1:
                write_session(file.parent, harness, turns, cuts)
            next(line for line in watch.stdout if json.loads(line)["event"] == "cut")
            marks.append(_cpu(watch))
    return marks[0], (marks[-1] - marks[0]) / ADDED_TURNS


def session_with_a_thought(bench: Bench, characters: int) -> Path:
    text = f"import midthought.testing as t; print(t.prose({characters // 3})[:{characters}])"
    content = [{"type": "thinking", "thinking": bench.output(sys.executable, "-c", text)}]
    message = {"role": "assistant", "content": content, "stopReason": "length", "timestamp": 1}
    path = bench.scratch / f"thought-{characters}.jsonl"
    path.write_text(json.dumps({"type": "message", "message": message}))
    return path


def at_two_sizes(bench: Bench, small: Path, large: Path) -> None:
    def row(name: str, values: list[Cost] | list[str]) -> None:
        cells = [f"{value.cpu:.2f} s" if isinstance(value, Cost) else value for value in values]
        print(f"{name:38}{cells[0]:>17}{cells[1]:>17}")

    row("CPU", ["usual", "ten times"])
    row("scan of 40 MB, as a table", bench.costs(*((*MIDTHOUGHT, "scan", each) for each in (small, large))))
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
    parser.add_argument("parts", nargs="*", choices=("ccusage", "formats", "sizes"), help="default: all")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[400, 4_000], help="of the archives for ccusage")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--archive", type=Path, help="only compare with ccusage, on this folder that holds projects/")
    parser.add_argument("--strict", action="store_true", help="exit 1 if scan takes longer than ccusage")
    arguments = parser.parse_args()
    parts = ["ccusage"] if arguments.archive else arguments.parts or ["ccusage", "formats", "sizes"]
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.rounds)
        if arguments.archive:
            ratios = [against_ccusage(bench, arguments.archive.resolve(), arguments.archive.name)]
        elif "ccusage" in parts:
            ratios = [against_ccusage(bench, bench.archive(size), f"{size:,} MB") for size in arguments.megabytes]
        if "formats" in parts:
            each_format(bench)
        if "sizes" in parts:
            at_two_sizes(bench, bench.archive(40), bench.archive(400))
    sys.exit(arguments.strict and max(ratios, default=0) > 1)


if __name__ == "__main__":
    main()
