"""One file that is being followed: where reading stopped, and whether the file is still the same one."""

import os
import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path

import msgspec

from midthought.archives.sessions import databases, packing
from midthought.archives.sessions.files import SQLITE, Member, read_unjudged
from midthought.archives.sessions.lines import (
    LONGEST_LINE,
    LONGEST_PREAMBLE,
    MOST_PREAMBLE_LINES,
    opens_document,
    sniff,
)
from midthought.archives.sessions.model import Session, Unread
from midthought.archives.sessions.reader import DatabaseReader, Detail, LineReader, NotASessionError, UnreadableError
from midthought.core.turn import Ending

_BATCH = 4 * 2**20
"""Bytes read between two updates. Whoever takes an update lets its text go."""
_MARK = 512
_COPY_SECONDS = 10
"""A new file that has not once stopped growing may be a copy in progress for this long."""

Stamp = tuple[int, int, int]


class Origin(Enum):
    """How an update's content came to be in its file."""

    OLD = auto()
    """It was there when following began."""
    FOUND = auto()
    """The file appeared with it, or was rewritten. It may be a copy of an old one."""
    ADDED = auto()


class Update(msgspec.Struct):
    session: Session
    """Not judged yet."""
    origin: Origin
    settled: bool = True
    """False while the rest of the last reply may still be on its way."""


class FollowedFile:
    def __init__(self, path: str, old_bytes: int = 0) -> None:
        self.path = path
        self.stamps: tuple[Stamp | None, ...] = ()
        self.active_until = 0.0
        self.unsettled = self.foreign = False
        self.inode = 0
        self._old_bytes = old_bytes
        self._origin = Origin.OLD if old_bytes else Origin.FOUND
        self._offset, self._opened_at = 0, 0.0
        self._marks = b""
        """The first and the last bytes that were read."""
        self._lines: LineReader | None = None
        self._tables: DatabaseReader | None = None
        self._members: set[Member] = set()
        self._problems: list[Unread] = []

    def is_database(self) -> bool:
        with Path(self.path).open("rb") as file:
            return file.read(len(SQLITE)) == SQLITE

    def look(self) -> tuple[Stamp | None, ...]:
        return (stamp_of(self.path), stamp_of(f"{self.path}-wal")) if self._tables else (stamp_of(self.path),)

    def read(self) -> Iterator[Update]:
        if self._lines and time.monotonic() > self._opened_at + _COPY_SECONDS:
            self._origin = Origin.ADDED
        if self._tables or (not self._lines and self.is_database()):
            yield from self._read_database()
            return
        self._start_again_if_replaced()
        self.unsettled = True
        if self._lines is None:
            is_document = self._starts_as_document()
            kind = None if is_document else self._recognise()
            if is_document or (kind and kind.is_document):
                yield from self._read_whole()
                return
            if kind is None:
                return
            self._lines, self._opened_at = kind(Detail.RESULTS), time.monotonic()
        if self._origin is Origin.OLD:
            yield from self._read_lines(self._lines, self._old_bytes)
            yield from self._updates(settled=True)
            self._origin = Origin.FOUND
        yield from self._read_lines(self._lines, None)

    def settle(self) -> Iterator[Update | Unread]:
        """The file has not changed since the last poll, so what it holds is not half written."""
        self.unsettled, problems, self._problems = False, self._problems, []
        yield from problems
        yield from self._updates(settled=True)
        if self._lines:
            self._origin = Origin.ADDED

    def _updates(self, settled: bool) -> Iterator[Update]:
        return (Update(session, self._origin, settled) for session in (self._lines.sessions() if self._lines else ()))

    def _start_again_if_replaced(self) -> None:
        status = Path(self.path).stat()
        replaced = self.inode not in (0, status.st_ino) or self._marks != self._read_marks()
        if (self._lines and replaced) or (self._origin is Origin.OLD and status.st_size < self._old_bytes):
            self._lines, self._offset, self._marks, self._origin = None, 0, b"", Origin.FOUND
        self.inode = status.st_ino

    def _read_marks(self) -> bytes:
        size = min(self._offset, _MARK)
        with Path(self.path).open("rb") as file:
            first = file.read(size)
            file.seek(self._offset - size)
            return first + file.read(size)

    def _starts_as_document(self) -> bool:
        with Path(self.path).open("rb") as file:
            head = file.read(64).removeprefix(BOM_UTF8).lstrip()
        return packing.is_zip(head) or (len(head) > 1 and opens_document(head.partition(b"\n")[0]))

    def _recognise(self) -> type[LineReader] | None:
        """None for a short file, which may yet become a session."""
        with Path(self.path).open("rb") as file:
            head = file.read(64)
            if b"\0" in head or packing.codec_of(head):
                self.foreign = True
                raise NotASessionError("a packed, binary or UTF-16 file cannot be followed: use `scan`")
            file.seek(0)
            start = file.read(LONGEST_PREAMBLE).removeprefix(BOM_UTF8).split(b"\n", MOST_PREAMBLE_LINES)
            is_long = len(start) > MOST_PREAMBLE_LINES or file.tell() >= LONGEST_PREAMBLE
        try:
            return sniff(iter(start))[0]
        except UnreadableError:
            self.foreign = is_long
            if is_long:
                raise NotASessionError from None
            return None

    def _read_lines(self, reader: LineReader, end: int | None) -> Iterator[Update]:
        while True:
            before = self._offset
            reader.feed(self._whole_lines(end))
            self._marks = self._read_marks()
            yield from self._updates(settled=False)
            if self._offset - before < _BATCH:
                return

    def _whole_lines(self, end: int | None) -> Iterator[bytes]:
        """One batch. A line that is still being written waits for its end."""
        with Path(self.path).open("rb") as file:
            enough = file.seek(self._offset) + _BATCH
            while self._offset < enough:
                line = file.readline(LONGEST_LINE)
                if not (line.endswith(b"\n") or len(line) == LONGEST_LINE) or (end and self._offset + len(line) > end):
                    return
                self._offset += len(line)
                yield line

    def _read_whole(self) -> Iterator[Update]:
        origin, self._problems = self._origin, []
        for found in read_unjudged(self.path, Detail.RESULTS, done=self._members):
            if isinstance(found, Unread):
                self._problems.append(found)
            else:
                self._origin = Origin.ADDED
                yield Update(found, origin, settled=not _awaits_results(found))

    def _read_database(self) -> Iterator[Update]:
        with databases.open_file(Path(self.path)) as connection:
            self._tables = self._tables or databases.recognise(connection)(Detail.RESULTS)
            yield from (Update(session, self._origin) for session in self._tables.sessions(connection))
        self._origin = Origin.ADDED


def _awaits_results(session: Session) -> bool:
    """The next reading makes new objects, so results would never reach a reply that is handed over before them."""
    last = session.replies[-1] if session.replies else None
    return bool(last and last.ending is not Ending.LENGTH and any(action.result is None for action in last.actions))


def stamp_of(path: str) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
