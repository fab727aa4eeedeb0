"""Runs a command in a patched copy of the repository, and ends whatever it started."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from midthought.base.errors import UsageError
from midthought.base.system import end_process_tree, ending_orphans, killed_with_us, session_of
from midthought.salvage.output.apply import apply
from midthought.salvage.result import Change

_KEPT_OUTPUT = 2_000
_MARKER = "MIDTHOUGHT_CHECK_COPY"


def run_in_copy(command: str, root: Path, changes: Sequence[Change], seconds: float) -> tuple[int | None, str]:
    """The exit code, or None if the time ran out, and the end of the output."""
    with (
        tempfile.TemporaryDirectory(prefix="midthought-", ignore_cleanup_errors=True) as scratch,
        tempfile.TemporaryFile() as output,
    ):
        copy = _copy(root, Path(scratch).resolve() / "project")
        apply(changes, copy)
        hook = Path(scratch, "python")
        hook.mkdir()
        shutil.copy(Path(__file__).with_name("sitecustomize.py"), hook)
        # The command may set a `PYTHONPATH` of its own.
        command = re.sub(r"(?<![\w$])PYTHONPATH=", lambda found: f"{found[0]}{hook}{os.pathsep}", command)
        with ending_orphans():
            process = subprocess.Popen(
                _redirected(command, root, copy),
                shell=True,
                cwd=copy,
                env=_environment(root, copy, hook),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            exit_code = _wait(process, seconds, copy)
        output.seek(max(0, output.seek(0, 2) - _KEPT_OUTPUT))
        return exit_code, output.read().decode(errors="replace")


def _environment(root: Path, copy: Path, hook: Path) -> dict[str, str]:
    variables = {name: _redirected(value, root, copy) for name, value in os.environ.items()}
    python_path = os.pathsep.join(filter(None, (str(hook), variables.get("PYTHONPATH"))))
    return variables | {"PYTHONPATH": python_path, "MIDTHOUGHT_CHECK_ORIGINAL": str(root), _MARKER: str(copy)}


def _copy(root: Path, parent: Path) -> Path:
    """Ignored files come along, since tests need what is installed in them. `.git` may point back at the original."""
    copy = parent / (root.name or "repo")
    links: list[Path] = []

    def left_behind(folder: str, names: list[str]) -> list[str]:
        entries = [each for name in names if (each := Path(folder, name)) != parent.parent and name != ".git"]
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
        for settings in copy.glob("**/pyvenv.cfg"):
            _move_environment(settings.parent, root, copy)
    except OSError as error:
        raise UsageError(f"Cannot copy {root} for the check: {str(error)[:300]}") from None
    return copy


def _move_environment(folder: Path, root: Path, copy: Path) -> None:
    """The scripts and editable installs of a virtual environment name the place where it was made."""
    for pattern in ("bin/*", "Scripts/activate*", "**/site-packages/*.pth", "**/site-packages/*editable*.py"):
        for file in folder.glob(pattern):
            if file.is_file() and not file.is_symlink() and file.resolve().is_relative_to(copy):
                text = os.fsdecode(file.read_bytes())
                if "\0" not in text and str(root) in text:
                    file.write_bytes(os.fsencode(_redirected(text, root, copy)))


def _redirected(text: str, root: Path, copy: Path) -> str:
    """`PYTHONPATH`, `PATH` or a `cd` may name the original."""
    return re.sub(rf"(?<![\w.-]){re.escape(str(root))}(?![^/\\\s:;&|)'\"])", lambda _: str(copy), text)


def _wait(process: subprocess.Popen[bytes], seconds: float, copy: Path) -> int | None:
    end_the_rest = partial(_end_processes, process.pid, copy)
    try:
        with killed_with_us(-process.pid, tidy_up=end_the_rest):
            return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        end_the_rest()
        process.wait()


def _end_processes(leader: int, copy: Path) -> None:
    """A server in the background outlives its parent, but keeps the session or else the environment."""
    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if session_of(each.pid) == leader or each.environ().get(_MARKER) == str(copy):
                end_process_tree(each.pid, grace_seconds=2)
