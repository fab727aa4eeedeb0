"""Notices that files changed, from their sizes and times, and then from their contents."""

import hashlib
import os
import re
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cachetools import LRUCache
lazy import psutil

from midthought.harnesses import known_harnesses

MOST_FILES = 20_000
"""In a folder that is looked at after every turn."""
_MOST_FILES_COMPARED = 200_000
"""In one that is looked at only as a run starts and ends."""
_MOST_BYTES_READ = 16 * 2**20
_MOST_BYTES_REMEMBERED = 2**30

# A test run or a harness's transcript changes these, and neither is progress.
_BY_PRODUCT_FOLDERS = {"node_modules", "__pycache__", "target", "build", "dist", "venv"}
_TRANSCRIPTS = [ending for harness in known_harnesses() for ending in harness.transcripts]
_BY_PRODUCT_FILES = (".log", ".out", ".eval", ".pyc", ".git", ".coverage", ".db-wal", ".db-shm", *_TRANSCRIPTS)
_HIDDEN_WORK = {".github", ".worktrees"}
_HAVE_WORKTREES = {name for harness in known_harnesses() for name in harness.hidden_worktrees}
_WORKTREE = re.compile(r"\.(?:\w+[/\\])?worktrees[/\\][^/\\]+[/\\]")

Stamp = tuple[int, int]
"""A file's size, and when it was last written."""
Stamps = dict[str, Stamp]


class Workspace:
    def __init__(self, folder: Path, ignore: Iterable[Path] = (), jsonl_is_work: bool = False) -> None:
        """`ignore` names files and folders that change by themselves, such as the journal's."""
        self._folder = str(folder.resolve())
        self._ignored = {str(path.resolve()) for path in ignore}
        self._by_products = _BY_PRODUCT_FILES if jsonl_is_work else (*_BY_PRODUCT_FILES, ".jsonl")
        self._originals: dict[str, bytes | None] = {}
        self._first = self._latest = self._look()
        self._listed = threading.Event()
        """Clear while the first look at a large folder is still being taken."""
        self._listed.set()
        self._contents: LRUCache[tuple[str, bytes], bool] = LRUCache(MOST_FILES)

    @property
    def visible(self) -> bool:
        """False for a folder that is missing, or has too many files to look at often. Then calls must tell."""
        return self._latest is not None

    def remember_contents(self, even_if_large: bool = False, seconds: float = 0.2) -> None:
        """Reads the files, so that `changed_files` can tell a rewrite of the same bytes from work.

        It waits for `seconds`, and reads on in the background. `even_if_large` takes in a folder that is not visible.
        """
        reader = threading.Thread(target=self._remember, args=(even_if_large, time.time_ns()), daemon=True)
        self._listed.clear()
        reader.start()
        reader.join(seconds)

    def _remember(self, even_if_large: bool, began: int) -> None:
        try:
            if self._first is None and even_if_large:
                self._first = self._look_as_of(began)
        finally:
            self._listed.set()
        room = _MOST_BYTES_REMEMBERED
        for path, (size, _) in sorted((self._first or {}).items(), key=lambda item: item[1]):
            room -= size
            if room < 0:
                return
            self._original(path)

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
        is_new = [self._has_new_contents(path) for path, _ in written]  # every one is noted
        return any(is_new)

    def changed_files(self) -> int | None:
        """How many files are known to differ from the first look. None if there are too many to compare."""
        self._listed.wait()
        first = self._first
        if first is None or (last := self._look(_MOST_FILES_COMPARED)) is None:
            return None
        written = [path for path, stamp in last.items() - first.items() if self._differs(path, stamp, first)]
        return len(written) + len(first.keys() - last.keys())

    def _differs(self, path: str, stamp: Stamp, first: Stamps) -> bool:
        """Whether a file that was written is shown to be new. One in a new worktree is held against its source."""
        source = path
        if source not in first:
            source = self._folder + _WORKTREE.sub("", path.removeprefix(self._folder), 1)
        if source not in first or first[source][0] != stamp[0]:
            return True
        original = self._original(source)
        return original is not None and original != _digest(path)

    def _original(self, path: str) -> bytes | None:
        """The digest of a file as it was at the first look. None if it was written before it could be read."""
        if path not in self._originals and self._first:
            digest = _digest(path)
            with suppress(OSError):
                if _stamp(os.lstat(path)) == self._first[path]:
                    self._originals[path] = digest
        return self._originals.get(path)

    def _has_new_contents(self, path: str) -> bool:
        """Whether a file holds bytes that it has not been seen to hold before."""
        if (digest := _digest(path)) is None:
            return True
        is_new = (path, digest) not in self._contents
        self._contents[path, digest] = True
        return is_new

    def _look_as_of(self, began: int) -> Stamps | None:
        """A large folder, less what was written while it was being listed: that is the run's work."""
        files, ended = self._look(_MOST_FILES_COMPARED), time.time_ns()
        return files and {path: stamp for path, stamp in files.items() if not began < stamp[1] <= ended}

    def _look(self, most: int = MOST_FILES) -> Stamps | None:
        files = dict(islice(self._files(), most + 1))
        return files if len(files) <= most and Path(self._folder).is_dir() else None

    def _files(self) -> Iterator[tuple[str, Stamp]]:
        folders = [self._folder]
        while folders:
            for entry in self._entries(folders.pop()):
                with suppress(OSError):  # it was removed meanwhile
                    if not entry.is_dir(follow_symlinks=False):
                        yield entry.path, _stamp(entry.stat(follow_symlinks=False))
                    elif entry.name in _HAVE_WORKTREES:
                        folders.append(str(Path(entry.path, "worktrees")))
                    elif entry.name in _HIDDEN_WORK or not (entry.name[0] == "." or entry.name in _BY_PRODUCT_FOLDERS):
                        folders.append(entry.path)

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from (e for e in entries if e.path not in self._ignored and not e.name.endswith(self._by_products))


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns


def _digest(path: str) -> bytes | None:
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return bytes(Path(path).readlink())
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MOST_BYTES_REMEMBERED:  # reading a pipe would block
            with Path(path).open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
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
