"""Writes changes to a folder: all of them or none."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from midthought.errors import UsageError
from midthought.salvage.code.repository import Repository
from midthought.salvage.errors import CannotPlace
from midthought.salvage.result import Change


def apply(changes: Sequence[Change], root: Path) -> None:
    """Each step registers its own undoing, which runs if a later one fails."""
    repository = Repository(root)
    try:
        with tempfile.TemporaryDirectory(prefix=".midthought-", dir=root) as staging, ExitStack() as undo:
            for number, change in enumerate(changes):
                repository.require_safe(change.path)
                _write(change, repository.root / change.path, Path(staging, str(number)), undo)
            undo.pop_all()
    except (OSError, CannotPlace) as error:
        raise UsageError(f"Nothing was written: {error}.") from None


def _write(change: Change, file: Path, staged: Path, undo: ExitStack) -> None:
    if (file.read_bytes() if file.exists() else None) != change.before:
        raise CannotPlace(f"{change.path} changed while salvage ran")
    staged.write_bytes(change.after)
    if change.before is None:
        for folder in reversed([each for each in file.parents if not each.exists()]):
            folder.mkdir()
            undo.callback(folder.rmdir)
        staged.replace(file)
        undo.callback(file.unlink)
    else:
        original = Path(shutil.copy2(file, staged.with_suffix(".old")))
        shutil.copymode(file, staged)
        staged.replace(file)
        undo.callback(original.replace, file)
