"""Follows files as they grow. It polls, because change notices do not cross containers' or network mounts."""

import os
import time
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from midthought.sessions import databases, packing
from midthought.sessions.files import SQLITE, walk
from midthought.sessions.lines import LONGEST_LINE, LONGEST_PREAMBLE, MOST_PREAMBLE_LINES, sniff
from midthought.sessions.model import Session, Unread
from midthought.sessions.reader import DatabaseReader, Detail, LineReader, NotASessionError, UnreadableError

_HOT_SECONDS = 900
_WALK_SHARE = 0.005
"""Of one core. A large tree is searched for new files less often."""
_LONGEST_WALK_PAUSE = 30

Stamp = tuple[int, int, int]


class Update(msgspec.Struct):
    session: Session
    """Not judged yet."""
    history: bool = False
    """It shows the file as it was when following began."""
    settled: bool = True
    """False while the last reply's remaining lines may still be on their way."""


class _File:
    def __init__(self, path: str, history_bytes: int) -> None:
        self.path = path
        self.stamps: tuple[Stamp | None, ...] = ()
        self.hot_until = 0.0
        self.unsettled = self.foreign = False
        self._history_bytes = history_bytes
        self._offset = self._inode = 0
        self._lines: LineReader | None = None
        self._tables: DatabaseReader | None = None

    def is_database(self) -> bool:
        with Path(self.path).open("rb") as file:
            return file.read(len(SQLITE)) == SQLITE

    def look(self) -> tuple[Stamp | None, ...]:
        return (_stamp(self.path), _stamp(f"{self.path}-wal")) if self._tables else (_stamp(self.path),)

    def read(self) -> Iterator[Update]:
        if self._tables or (not self._lines and self.is_database()):
            yield from self._read_database()
            return
        self._start_again_if_replaced()
        if self._offset < self._history_bytes:
            self._read_lines(self._history_bytes)
            self._history_bytes = 0
            yield from self._updates(history=True)
        self._read_lines(None)
        self.unsettled = True
        yield from self._updates(settled=False)

    def settle(self) -> Iterator[Update]:
        self.unsettled = False
        return self._updates()

    def _updates(self, history: bool = False, settled: bool = True) -> Iterator[Update]:
        return (Update(session, history, settled) for session in (self._lines.sessions() if self._lines else ()))

    def _start_again_if_replaced(self) -> None:
        status = Path(self.path).stat()
        if status.st_size < max(self._offset, self._history_bytes) or self._inode not in (0, status.st_ino):
            self._lines, self._offset, self._history_bytes = None, 0, 0
        self._inode = status.st_ino

    def _read_lines(self, end: int | None) -> None:
        if self._lines is None:
            self._lines = self._recognise()
        if self._lines:
            self._lines.feed(self._whole_lines(end))

    def _recognise(self) -> LineReader | None:
        with Path(self.path).open("rb") as file:
            head = file.read(64)
            if b"\0" in head or packing.codec_of(head):
                self.foreign = True
                raise NotASessionError("a packed, binary or UTF-16 file cannot be followed: use `scan`")
            file.seek(len(BOM_UTF8) * head.startswith(BOM_UTF8))
            start = file.read(LONGEST_PREAMBLE).split(b"\n", MOST_PREAMBLE_LINES)[:-1]
            self.foreign = len(start) == MOST_PREAMBLE_LINES or file.tell() >= LONGEST_PREAMBLE
        try:
            kind, _ = sniff(iter(start))
        except UnreadableError:
            return None  # a short file may yet become a session
        self.foreign = False
        return kind(Detail.RESULTS)

    def _whole_lines(self, end: int | None) -> Iterator[bytes]:
        """A line that is still being written waits for its end."""
        with Path(self.path).open("rb") as file:
            file.seek(self._offset)
            while (line := file.readline(LONGEST_LINE)).endswith(b"\n") or len(line) == LONGEST_LINE:
                if end is not None and self._offset + len(line) > end:
                    return
                self._offset += len(line)
                yield line

    def _read_database(self) -> Iterator[Update]:
        with databases.open_file(Path(self.path)) as connection:
            self._tables = self._tables or databases.recognise(connection)(Detail.RESULTS)
            yield from (Update(session, self._history_bytes > 0) for session in self._tables.sessions(connection))
        self._history_bytes = 0


class Follower:
    def __init__(self, paths: Sequence[str], since: float) -> None:
        """A path need not exist yet. A text file that is older than `since` is not opened until it changes."""
        self._paths = paths
        self._files: dict[str, _File] = {}
        self._reported: set[Unread] = set()
        self._walk_at = 0.0
        for path in self._walk():
            if stamp := _stamp(path):
                file = self._files[path] = _File(path, history_bytes=stamp[1])
                if stamp[2] < since * 1e9 and not _is_database(file):
                    file.stamps = (stamp,)

    def poll(self, thorough: bool = False) -> Iterator[Update | Unread]:
        """What changed since the last poll. Recently active files are looked at each time, and the rest in turn."""
        now, began = time.monotonic(), time.process_time()
        if walking := thorough or now >= self._walk_at:
            self._files = {path: self._files.get(path) or _File(path, 0) for path in self._walk()}
        due = [file for file in self._files.values() if (walking or now < file.hot_until) and not file.foreign]
        changed = [(file, stamps) for file in due if (stamps := file.look()) != file.stamps or file.unsettled]
        if walking:
            self._walk_at = now + min((time.process_time() - began) / _WALK_SHARE, _LONGEST_WALK_PAUSE)
        for file, stamps in changed:
            file.hot_until = now + _HOT_SECONDS
            yield from self._read(file, stamps)

    def _read(self, file: _File, stamps: tuple[Stamp | None, ...]) -> Iterator[Update | Unread]:
        try:
            for update in file.settle() if stamps == file.stamps else file.read():
                update.session.file = update.session.source = file.path
                yield update
            file.stamps = stamps
        except FileNotFoundError:
            file.stamps = stamps
        except NotASessionError as error:
            file.stamps = () if Path(f"{file.path}-wal").exists() else stamps  # its tables may be on their way
            if file.foreign and file.path in self._paths:
                yield from self._once(Unread(file.path, str(error)))
        except UnreadableError as error:  # a lock may pass, so the next poll tries again
            yield from self._once(Unread(file.path, str(error)))
        except OSError as error:
            yield from self._once(Unread(file.path, error.strerror or str(error)))

    def _once(self, problem: Unread) -> Iterator[Unread]:
        if problem not in self._reported:
            self._reported.add(problem)
            yield problem

    def _walk(self) -> Iterator[str]:
        """Only regular files, since opening a pipe would block."""
        paths = [path for path in self._paths if Path(path).is_dir() or Path(path).is_file()]
        return (file for path in paths for file in walk(path) if isinstance(file, str))


def _is_database(file: _File) -> bool:
    try:
        return file.is_database()
    except OSError:
        return False


def _stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
