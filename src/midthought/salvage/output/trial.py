"""Runs a command in a patched copy of the repository, and ends whatever it started."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from midthought.base.errors import UsageError
from midthought.base.system import end_process_tree, killed_with_us
from midthought.salvage.output.apply import apply
from midthought.salvage.result import Change

_KEPT_OUTPUT = 2_000


def run_in_copy(command: str, root: Path, changes: Sequence[Change], seconds: float) -> tuple[int | None, str]:
    """The exit code, or None if the time ran out, and the end of the output."""
    with (
        tempfile.TemporaryDirectory(prefix="midthought-", ignore_cleanup_errors=True) as scratch,
        tempfile.TemporaryFile() as output,
    ):
        copy = _copy(root, Path(scratch).resolve())
        apply(changes, copy)
        process = subprocess.Popen(
            _redirected(command, root, copy),
            shell=True,
            cwd=copy,
            env={name: _redirected(value, root, copy) for name, value in os.environ.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        exit_code = _wait(process, seconds, copy)
        output.seek(max(0, output.seek(0, 2) - _KEPT_OUTPUT))
        return exit_code, output.read().decode(errors="replace")


def _copy(root: Path, scratch: Path) -> Path:
    """Ignored files come along, since tests need what is installed in them. `.git` may point back at the original."""
    copy = scratch / (root.name or "repo")
    links: list[Path] = []

    def left_behind(folder: str, names: list[str]) -> list[str]:
        entries = [each for name in names if (each := Path(folder, name)) != scratch and name != ".git"]
        links.extend(each for each in entries if each.is_symlink())
        kept = {each.name for each in entries if each.is_symlink() or each.is_file() or each.is_dir()}
        return [name for name in names if name not in kept]

    try:
        shutil.copytree(root, copy, symlinks=True, ignore=left_behind)
        for link in links:
            target, twin = Path(os.path.realpath(link)), copy / link.relative_to(root)
            if target.is_relative_to(root):
                twin.unlink()
                twin.symlink_to(copy / target.relative_to(root))
            elif not twin.exists():
                twin.unlink()
                twin.symlink_to(target)
    except OSError as error:
        raise UsageError(f"Cannot copy {root} for the check: {str(error)[:300]}") from None
    return copy


def _redirected(text: str, root: Path, copy: Path) -> str:
    """`PYTHONPATH`, `PATH` or a `cd` may name the original."""
    return re.sub(rf"(?<![\w.-]){re.escape(str(root))}(?![^/\\\s:;&|)'\"])", lambda _: str(copy), text)


def _wait(process: subprocess.Popen[bytes], seconds: float, copy: Path) -> int | None:
    try:
        with killed_with_us(-process.pid):
            return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        for each in psutil.process_iter():
            if _was_started(each, process.pid, copy):
                end_process_tree(each.pid, grace_seconds=2)
        process.wait()


def _was_started(process: psutil.Process, leader: int, copy: Path) -> bool:
    """A server in the background outlives its parent, but keeps the session or else the working directory."""
    with suppress(psutil.Error, OSError):
        session = process.pid if sys.platform == "win32" else os.getsid(process.pid)
        return session == leader or Path(process.cwd()).is_relative_to(copy)
    return False
