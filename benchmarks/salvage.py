"""Times `midthought salvage` on a 140,000-character thought, against 500 files and against 5,000.

The thought is synthetic: it quotes, redrafts and extends functions in 40 files and seldom names one, so nearly every
block has to be found by its content. A second one redrafts a third of the functions of one long file. Exits 1 if
a change is missed, or if the time grows faster than the job.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from midthought.testing import prose

THOUGHT_CHARACTERS = 140_000
FILES_CHANGED = 40
RUNS = 3
WORDS = sorted({word for word in prose(20_000, 1).lower().split() if word.isalpha() and len(word) > 3})


def function(file: int, number: int, extra: str = "") -> str:
    chooser = random.Random(f"{file}/{number}")
    first, second = chooser.sample(WORDS, 2)
    steps = [f"    total += weigh(item.{chooser.choice(WORDS)}_cost, {chooser.randrange(999)})\n" for _ in range(8)]
    body = "".join([*steps[:4], extra, *steps[4:]])
    return f"def {first}_{second}_{file}_{number}(item):\n    total = 0\n{body}    return total\n"


def write_repository(root: Path, files: int) -> None:
    for file in range(files):
        path = root / f"package_{file % 50}" / f"module_{file}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("from scales import weigh\n\n\n" + "\n\n".join(function(file, number) for number in range(12)))
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)


def thought() -> str:
    blocks = []
    for file in range(0, FILES_CHANGED * 10, 10):
        blocks += [
            f"The current code:\n\n```python\n{function(file, 3)}```",
            f"A first try:\n\n```python\n{function(file, 3, '    total -= draft' + chr(10))}```",
            f"Better:\n\n```python\n{function(file, 3, '    total -= final' + chr(10))}```",
        ]
    between = (THOUGHT_CHARACTERS - sum(map(len, blocks))) // len(blocks)
    return "".join(f"Now, {prose(between, seed)[: between - 9]}\n\n{block}\n\n" for seed, block in enumerate(blocks))


def write_long_job(root: Path, blocks: int) -> Path:
    root.mkdir()
    (root / "long.py").write_text("\n\n".join(function(0, number) for number in range(3 * blocks)))
    drafts = (function(0, 3 * number, "    total -= final\n") for number in range(blocks))
    (source := root.with_suffix(".txt")).write_text("".join(f"Better:\n\n```python\n{each}```\n\n" for each in drafts))
    return source


def cpu_seconds(source: Path, root: Path, changes: int = FILES_CHANGED) -> float:
    before = os.times()
    command = [sys.executable, "-m", "midthought", "salvage", str(source), "--repo", str(root)]
    patch = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    after = os.times()
    if patch.count("+    total -= final") != changes or "draft" in patch:
        sys.exit("The patch is not the expected one.")
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "thought.txt")
        characters = source.write_text(thought())
        for files in (500, 5_000):
            write_repository(root := Path(scratch, str(files)), files)
            megabytes = sum(path.stat().st_size for path in root.rglob("*.py")) / 1e6
            seconds[files] = min(cpu_seconds(source, root) for _ in range(RUNS))
            print(f"{characters:,} characters, {files:,} files ({megabytes:.0f} MB): {seconds[files]:.2f} s of CPU")
        for blocks in (40, 400):
            source = write_long_job(root := Path(scratch, f"long-{blocks}"), blocks)
            seconds[blocks] = min(cpu_seconds(source, root, blocks) for _ in range(RUNS))
            lines = (root / "long.py").read_text().count("\n")
            print(f"{blocks} blocks, one file of {lines:,} lines: {seconds[blocks]:.2f} s of CPU")
    ratios = seconds[5_000] / seconds[500], seconds[400] / seconds[40]
    print("ten times the files cost {:.1f} times the time; ten times the blocks and lines, {:.1f}".format(*ratios))
    sys.exit(max(ratios) > 10)


if __name__ == "__main__":
    main()
