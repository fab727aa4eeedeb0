"""Runs the user's tests on copies of the repository, and falls back to earlier drafts when they fail."""

import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from midthought.errors import UsageError
from midthought.salvage.output.apply import apply
from midthought.salvage.result import Change, Salvaged
from midthought.salvage.salvager import Salvager
from midthought.system import end_process_tree

MOST_PATCHES = 8
_KEPT_OUTPUT = 2_000


@dataclass(frozen=True, slots=True)
class Run:
    without: tuple[int, ...] | None
    """The blocks that were held back; None for the control, which has no patch."""
    exit_code: int | None
    """None if the time ran out."""
    output: str
    """The end of what the command printed."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


def check_patches(
    salvager: Salvager, first: Salvaged, command: str, seconds: float, tell: Callable[[Run], None]
) -> Salvaged | None:
    """The first patch that passes, or None. Each run is reported as it ends, starting with the control."""
    root = salvager.repository.root
    tell(Run(None, *_run(command, root, (), seconds)))
    waiting: deque[tuple[int, ...]] = deque([()])
    tried = {b""}
    while waiting and len(tried) <= MOST_PATCHES:
        without = waiting.popleft()
        result = salvager.without(without) if without else first
        if result.patch in tried:
            continue
        tried.add(result.patch)
        tell(run := Run(without, *_run(command, root, result.changes, seconds)))
        if run.passed:
            return result
        waiting.extend((*without, number) for number in result.redrafts[::-1][:MOST_PATCHES])
    return None


def _run(command: str, root: Path, changes: Sequence[Change], seconds: float) -> tuple[int | None, str]:
    with tempfile.TemporaryDirectory(prefix="midthought-", ignore_cleanup_errors=True) as scratch:
        copy = _copy(root, Path(scratch).resolve())
        apply(changes, copy)
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                command, shell=True, cwd=copy, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
            exit_code = _wait(process, seconds)
            output.seek(max(0, output.seek(0, 2) - _KEPT_OUTPUT))
            return exit_code, output.read().decode(errors="replace")


def _copy(root: Path, scratch: Path) -> Path:
    """Ignored files come along, since tests need what is installed in them. `.git` may point back at the original."""

    def left_behind(folder: str, names: list[str]) -> list[str]:
        entries = (Path(folder, name) for name in names)
        return [each.name for each in entries if each.name == ".git" or each == scratch or _is_special(each)]

    try:
        return Path(shutil.copytree(root, scratch / (root.name or "repo"), symlinks=True, ignore=left_behind))
    except OSError as error:
        raise UsageError(f"Cannot copy {root} for the check: {str(error)[:300]}") from None


def _is_special(path: Path) -> bool:
    return not (path.is_symlink() or path.is_file() or path.is_dir())


def _wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            end_process_tree(process.pid, grace_seconds=2)
            process.wait()
