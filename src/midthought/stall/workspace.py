"""Notices that files changed, from their sizes and times. Only a file that has been written is read."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from cachetools import LRUCache

MOST_FILES = 20_000
_MOST_BYTES_READ = 16 * 2**20

# A test run or a harness's transcript changes these, and neither is progress.
_BY_PRODUCT_FOLDERS = {"node_modules", "__pycache__", "target", "build", "dist", "venv"}
_TRANSCRIPTS = (".jsonl", ".traj.json", ".eval", ".aider.chat.history.md", ".aider.input.history")
_BY_PRODUCT_FILES = (".log", ".out", ".pyc", ".coverage", ".db-wal", ".db-shm", *_TRANSCRIPTS)
_HIDDEN_WORK = {".github"}

Stamps = dict[str, tuple[int, int]]


class Workspace:
    def __init__(self, folder: Path, ignore: Iterable[Path] = ()) -> None:
        """`ignore` names files and folders that change by themselves, such as the journal's."""
        self._folder = str(folder.resolve())
        self._ignored = {str(path.resolve()) for path in ignore}
        self._first = self._latest = self._look()
        self._contents: LRUCache[tuple[str, bytes], bool] = LRUCache(MOST_FILES)

    @property
    def visible(self) -> bool:
        """False for a folder that is missing, or has too many files to look at often. Then calls must tell."""
        return self._latest is not None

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
        return len({path for path, _ in self._first.items() ^ self._latest.items()})

    def _has_new_contents(self, path: str) -> bool:
        """Bytes that the file has been seen to hold before are not new."""
        with suppress(OSError):
            if stat.S_ISREG(os.lstat(path).st_mode):  # reading a pipe would block
                contents = path, hashlib.sha256(Path(path).read_bytes()).digest()
                is_new, self._contents[contents] = contents not in self._contents, True
                return is_new
        return True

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
                    elif entry.name in _HIDDEN_WORK or not (entry.name[0] == "." or entry.name in _BY_PRODUCT_FOLDERS):
                        folders.append(entry.path)

    def _entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        with suppress(OSError), os.scandir(folder) as entries:
            yield from (e for e in entries if e.path not in self._ignored and not e.name.endswith(_BY_PRODUCT_FILES))


def output_files(pid: int | None = None) -> list[Path]:
    """The files that a process, its parent or its pipeline is writing, as after `> out.txt` or `| tee out.txt`."""
    import psutil

    paths: list[Path] = []
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        parent = process.parent()
        for each in [process, parent, *parent.children()] if parent else [process]:
            with suppress(psutil.Error):
                paths += [Path(file.path) for file in each.open_files() if getattr(file, "mode", "w") != "r"]
    return paths
