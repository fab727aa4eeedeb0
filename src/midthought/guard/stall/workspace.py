"""Notices that files changed, from their sizes and times, and then from their contents."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cachetools import LRUCache
lazy import psutil

MOST_FILES = 20_000
_MOST_BYTES_READ = 16 * 2**20
_SECONDS_TO_REMEMBER = 0.2

# A test run or a harness's transcript changes these, and neither is progress.
_BY_PRODUCT_FOLDERS = {"node_modules", "__pycache__", "target", "build", "dist", "venv"}
_TRANSCRIPTS = (".traj.json", ".eval", ".aider.chat.history.md", ".aider.input.history")
_BY_PRODUCT_FILES = (".log", ".out", ".pyc", ".git", ".coverage", ".db-wal", ".db-shm", *_TRANSCRIPTS)
_HIDDEN_WORK = {".github", ".worktrees"}
_HAVE_WORKTREES = {".claude", ".qwen"}
_WORKTREE = re.compile(r"\.(?:\w+[/\\])?worktrees[/\\][^/\\]+[/\\]")

Stamps = dict[str, tuple[int, int]]


class Workspace:
    def __init__(self, folder: Path, ignore: Iterable[Path] = (), jsonl_is_work: bool = False) -> None:
        """`ignore` names files and folders that change by themselves, such as the journal's."""
        self._folder = str(folder.resolve())
        self._ignored = {str(path.resolve()) for path in ignore}
        self._by_products = _BY_PRODUCT_FILES if jsonl_is_work else (*_BY_PRODUCT_FILES, ".jsonl")
        self._originals: dict[str, bytes | None] = {}
        self._first = self._latest = self._look()
        self._contents: LRUCache[tuple[str, bytes], bool] = LRUCache(MOST_FILES)

    @property
    def visible(self) -> bool:
        """False for a folder that is missing, or has too many files to look at often. Then calls must tell."""
        return self._latest is not None

    def remember_contents(self) -> None:
        """Lets `changed_files` see through a rewrite of the same bytes. Small files first, while there is time."""
        deadline = time.monotonic() + _SECONDS_TO_REMEMBER
        for path, _ in sorted((self._first or {}).items(), key=lambda item: item[1]):
            if time.monotonic() > deadline:
                break
            self._originals[path] = _digest(path)

    def changed(self) -> bool:
        """Whether a file was added, removed or given new contents since the last call."""
        if self._latest is None:
            return False
        before, self._latest = self._latest, self._look()
        if self._latest is None or before.keys() - self._latest.keys():
            return True
        written = [(path, size) for path, (size, _) in self._latest.items() - before.items()]
        if sum(size for _, size in written) > _MOST_BYTES_READ:
            return True
        return sum(self._has_new_contents(path) for path, _ in written) > 0

    def changed_files(self) -> int | None:
        """How many files differ from when it was first looked at. None if it is not visible."""
        self.changed()
        if self._first is None or self._latest is None:
            return None
        touched = {path for path, _ in self._first.items() ^ self._latest.items()}
        return sum(not self._is_as_it_was(path) for path in touched)

    def _is_as_it_was(self, path: str) -> bool:
        """A file in a new worktree is held against the one that it is a copy of."""
        original = self._originals.get(path) or self._originals.get(
            self._folder + _WORKTREE.sub("", path.removeprefix(self._folder), 1)
        )
        return original is not None and original == _digest(path)

    def _has_new_contents(self, path: str) -> bool:
        """Bytes that the file has been seen to hold before are not new."""
        if (digest := _digest(path)) is None:
            return True
        is_new, self._contents[path, digest] = (path, digest) not in self._contents, True
        return is_new

    def _look(self) -> Stamps | None:
        files = dict(islice(self._files(), MOST_FILES + 1))
        return files if len(files) <= MOST_FILES and Path(self._folder).is_dir() else None

    def _files(self) -> Iterator[tuple[str, tuple[int, int]]]:
        folders = [self._folder]
        while folders:
            for entry in self._entries(folders.pop()):
                with suppress(OSError):  # it was removed meanwhile
                    if not entry.is_dir(follow_symlinks=False):
                        status = entry.stat(follow_symlinks=False)
                        yield entry.path, (status.st_size, status.st_mtime_ns)
                    elif entry.name in _HAVE_WORKTREES:
                        folders.append(str(Path(entry.path, "worktrees")))
                    elif entry.name in _HIDDEN_WORK or not (entry.name[0] == "." or entry.name in _BY_PRODUCT_FOLDERS):
                        folders.append(entry.path)

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from (e for e in entries if e.path not in self._ignored and not e.name.endswith(self._by_products))


def _digest(path: str) -> bytes | None:
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MOST_BYTES_READ:  # reading a pipe would block
            return hashlib.sha256(Path(path).read_bytes()).digest()
    return None


def output_files(pid: int | None = None) -> list[Path]:
    """The files that a process, its parent or its pipeline is writing, as after `> out.txt` or `| tee out.txt`."""

    paths: list[Path] = []
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        parent = process.parent()
        for each in [process, parent, *parent.children()] if parent else [process]:
            with suppress(psutil.Error):
                paths += [Path(file.path) for file in each.open_files() if getattr(file, "mode", "w") != "r"]
    return paths
