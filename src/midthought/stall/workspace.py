"""Notices that files changed, from their sizes and times alone."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

MOST_FILES = 20_000

# A test run or a runner's transcript changes these, and neither is progress.
_BY_PRODUCT_FOLDERS = {"node_modules", "__pycache__", "target", "build", "dist", "venv"}
_BY_PRODUCT_FILES = (".log", ".jsonl", ".out", ".pyc", ".coverage", ".db-wal", ".db-shm")
_HIDDEN_WORK = {".github"}


class Workspace:
    def __init__(self, folder: Path, ignore: Iterable[Path] = ()) -> None:
        """`ignore` names files and folders that change by themselves, such as the journal's."""
        self._folder = str(folder.resolve())
        self._ignored = {str(path.resolve()) for path in ignore}
        self._state = self._look()

    @property
    def visible(self) -> bool:
        """False for a folder that is missing, or has too many files to look at often. Then calls must tell."""
        return self._state is not None

    def changed(self) -> bool:
        """Whether a file was added, removed or written since the last call."""
        if self._state is None:
            return False
        before, self._state = self._state, self._look()
        return self._state != before

    def _look(self) -> int | None:
        files = frozenset(islice(self._files(), MOST_FILES + 1))
        return hash(files) if len(files) <= MOST_FILES and Path(self._folder).is_dir() else None

    def _files(self) -> Iterator[tuple[str, int, int]]:
        folders = [self._folder]
        while folders:
            for entry in self._entries(folders.pop()):
                with suppress(OSError):  # it was removed meanwhile
                    if not entry.is_dir(follow_symlinks=False):
                        status = entry.stat(follow_symlinks=False)
                        yield entry.path, status.st_size, status.st_mtime_ns
                    elif entry.name in _HIDDEN_WORK or not (entry.name[0] == "." or entry.name in _BY_PRODUCT_FOLDERS):
                        folders.append(entry.path)

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from (e for e in entries if e.path not in self._ignored and not e.name.endswith(_BY_PRODUCT_FILES))
