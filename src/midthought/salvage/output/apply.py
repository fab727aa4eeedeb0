"""Writes changes to a folder: all of them or none."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from midthought.base.errors import UsageError
from midthought.salvage.code.repository import Repository
from midthought.salvage.errors import CannotPlace
from midthought.salvage.result import Change


def apply(changes: Sequence[Change], root: Path) -> None:
    """Each step registers its own undoing, which runs if a later one fails."""
    repository = Repository(root)
    try:
        with ExitStack() as undo:
            for change in changes:
                repository.require_safe(change.path)
                _write(change, repository.root / change.path, undo)
            undo.pop_all()
    except (OSError, CannotPlace) as error:
        raise UsageError(f"Nothing was written: {error}.") from None


def _write(change: Change, file: Path, undo: ExitStack) -> None:
    if (file.read_bytes() if file.exists() else None) != change.before:
        raise CannotPlace(f"{change.path} changed while salvage ran")
    for folder in reversed([each for each in file.parents if not each.exists()]):
        folder.mkdir()
        undo.callback(folder.rmdir)
    # Opening it first means that a read-only file fails before there is anything to undo.
    file.open("ab").close()
    if change.before is None:
        undo.callback(file.unlink)
    else:
        undo.callback(_overwrite, file, change.before)
    _overwrite(file, change.after)


def _overwrite(file: Path, data: bytes) -> None:
    """In place, so the file keeps its owner, mode and links, and on a full disk the room for its old text."""
    with file.open("r+b") as stream:
        stream.write(data)
        stream.truncate()
