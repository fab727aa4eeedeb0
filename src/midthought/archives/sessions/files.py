"""Finds files, opens them by their content, and hands each to its reader."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path, PurePosixPath
from sqlite3 import Connection
from typing import IO

from midthought.archives.sessions import databases, packing
from midthought.archives.sessions.judging import judge_session
from midthought.archives.sessions.lines import lines_of, sniff
from midthought.archives.sessions.model import OwnReport, Session, Unread
from midthought.archives.sessions.reader import (
    Detail,
    NotASessionError,
    OwnReportError,
    UnreadableError,
    database_readers,
    line_readers,
)
lazy from midthought.harnesses import known_harnesses

STDIN = "-"
SQLITE = b"SQLite format 3\0"
Found = Iterator[Session | Unread]
Member = tuple[str, int]
"""A file in a zip: its name and its checksum."""

_WAL = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_SIDE_FILES = ("-wal", "-shm", "-journal")
_NEVER_SESSIONS = {".git", "node_modules", "__pycache__", ".venv"}
_SUSPECT_SUFFIXES = (".jsonl", ".ndjson", ".zip", ".eval", ".traj", ".messages")
_HEAD = 512


def usual_places() -> list[Path]:
    """Where the harnesses keep their sessions, whether or not anything is there."""
    declared = (place.expanduser() for harness in known_harnesses() for place in harness.session_places(os.environ))
    return [*(place for reader in (*line_readers(), *database_readers()) for place in reader.usual_places()), *declared]


def walk(path: str) -> Iterator[str | Unread]:
    """The files in a folder, in order, or the path itself. Links to folders are followed, once each."""
    if path == STDIN or not Path(path).is_dir():
        yield path
        return
    folders, seen = [path], set()
    while folders:
        folder = folders.pop()
        try:
            status = os.stat(folder)  # noqa: PTH116
            if (identity := (status.st_dev, status.st_ino)) in seen:
                continue
            seen.add(identity)
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
            folders += [
                entry.path for entry in reversed(entries) if entry.name not in _NEVER_SESSIONS and entry.is_dir()
            ]
            yield from (entry.path for entry in entries if entry.is_file() and not entry.name.endswith(_SIDE_FILES))
        except OSError as error:
            yield Unread(folder, error.strerror or str(error))


def read_file(
    path: str,
    cap: int | None = None,
    window: int | None = None,
    on_progress: Callable[[int], None] | None = None,
    detail: Detail = Detail.TEXT,
) -> Found:
    """Each judged session in a file or an archive, and each part that could not be read. It never raises."""
    for found in read_unjudged(path, detail, on_progress):
        if isinstance(found, Session):
            judge_session(found, cap, window)
        yield found


def read_unjudged(
    path: str, detail: Detail, on_progress: Callable[[int], None] | None = None, done: set[Member] | None = None
) -> Found:
    """The members of a zip that are in `done` are skipped, and each that is read whole is added to it."""
    for found in _guarded(path, _Reading(packing.Meter(on_progress), detail, done).file(path)):
        if isinstance(found, Session):
            found.file = path
        yield found


def _guarded(name: str, reading: Found, passing: type[Exception] | tuple[()] = ()) -> Found:
    try:
        yield from reading
    except passing:
        raise
    except OwnReportError as error:
        yield OwnReport(name, str(error), suspect=False)
    except NotASessionError as error:
        named_like_one = any(suffix in _SUSPECT_SUFFIXES for suffix in Path(name).suffixes)
        yield Unread(name, str(error), suspect=named_like_one and not error.harmless)
    except UnreadableError as error:
        yield Unread(name, str(error))
    except OSError as error:
        yield Unread(name, error.strerror or str(error))
    except MemoryError:
        yield Unread(name, "there is not enough memory to read it")


class _Reading:
    """One file, through every layer that it is packed in."""

    def __init__(self, meter: packing.Meter, detail: Detail, done: set[Member] | None) -> None:
        self._meter, self._detail, self._done = meter, detail, done

    def file(self, path: str) -> Found:
        with nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as file:
            stream = packing.counted(file, self._meter.count_stored)
            head = stream.peek(_HEAD)
            if head.startswith(SQLITE) and path != STDIN and Path(path).is_file():
                yield from self._database(path, databases.open_file(Path(path)))
            elif packing.is_zip(head) and file.seekable():
                self._meter.count_stored(file.seek(0, os.SEEK_END) - len(head))
                yield from self._zip(path, file)
            else:
                yield from self._stream(path, stream, 0)

    def _stream(self, name: str, stream: io.BufferedReader, depth: int) -> Found:
        head = stream.peek(_HEAD)[:_HEAD]
        if depth > packing.DEEPEST_NESTING:
            raise UnreadableError(f"it is packed more than {packing.DEEPEST_NESTING} layers deep")
        if codec := packing.codec_of(head):
            with packing.decompressed(stream, codec, self._meter) as inner:
                yield from self._stream(name, inner, depth + 1)
        elif packing.is_tar(head):
            yield from self._archive(name, stream, depth + 1)
        elif packing.is_zip(head):
            yield from self._zip(name, io.BytesIO(databases.load(stream)))
        elif head.startswith(SQLITE):
            yield from self._database(name, databases.open_image(databases.load(stream)))
        else:
            yield from self._text(name, lines_of(stream, head), is_on_disk=not depth and name != STDIN)

    def _text(self, name: str, lines: Iterator[bytes], is_on_disk: bool = False) -> Found:
        kind, lines = sniff(lines)
        if is_on_disk:
            lines = kind.with_side_file(name, lines)
        reader, failure = kind(self._detail), None
        try:
            reader.feed(lines)
        except UnreadableError as error:
            failure = error  # what came before it still counts
        sessions, damage = reader.sessions(), reader.damage
        if damage.records and not any(session.replies for session in sessions):
            raise failure or UnreadableError(f"no reply in this {kind.format} file can be read: {damage.first_reason}")
        yield from _named(name, sessions)
        if failure or not sessions:
            raise failure or NotASessionError(f"a {kind.format} file with no conversation in it", harmless=True)

    def _zip(self, name: str, file: IO[bytes]) -> Found:
        with packing.opened_zip(file) as archive:
            names = list(dict.fromkeys(archive.namelist()))  # a member that was written again is listed twice
            members = next((found for kind in line_readers() if (found := kind.members(names)) is not None), None)
            if members is None:
                raise NotASessionError("a zip archive: unzip it, or pack it with tar")
            if not members:
                raise UnreadableError("a log with no samples in it")
            done = set() if self._done is None else self._done
            for entry in map(archive.getinfo, members):
                if (entry.filename, entry.CRC) not in done:
                    with archive.open(entry) as content:
                        sessions = self._zip_member(f"{name}/{entry.filename}", content)
                    if all(isinstance(found, Session) for found in sessions):
                        done.add((entry.filename, entry.CRC))
                    yield from sessions

    def _zip_member(self, source: str, content: IO[bytes]) -> list[Session | Unread]:
        stream = packing.counted(content, self._meter.count_unpacked)
        return list(_guarded(source, self._text(source, lines_of(stream, stream.peek(_HEAD))), packing.TooLargeError))

    def _database(self, name: str, opened: AbstractContextManager[Connection]) -> Found:
        with opened as connection:
            yield from _named(name, databases.recognise(connection)(self._detail).sessions(connection))

    def _archive(self, name: str, stream: io.BufferedReader, depth: int) -> Found:
        held: dict[str, bytes] = {}
        try:
            for member, content in packing.tar_members(stream, self._meter):
                parts = [part for part in PurePosixPath(member).parts if part != "/"]
                if _NEVER_SESSIONS.isdisjoint(parts) and not PurePosixPath(member).name.startswith("._"):
                    source = "/".join([name, *parts])
                    yield from self._release(held, source)
                    yield from _guarded(source, self._member(source, content, held, depth), packing.TooLargeError)
        except UnreadableError:
            yield from self._release(held)
            raise
        yield from self._release(held)

    def _member(self, source: str, stream: io.BufferedReader, held: dict[str, bytes], depth: int) -> Found:
        if stream.peek(_HEAD).startswith((SQLITE, *_WAL)):
            held[source] = databases.load(stream)
        elif not source.endswith(_SIDE_FILES):
            yield from self._stream(source, stream, depth)

    def _release(self, held: dict[str, bytes], current: str = "") -> Found:
        """A database is held until the archive leaves its folder, since its write-ahead log may come after it."""
        for source in list(held):
            if not source.endswith("-wal") and not current.startswith(source.rpartition("/")[0] + "/"):
                image = databases.open_image(held.pop(source), held.pop(f"{source}-wal", b""))
                yield from _guarded(source, self._database(source, image))


def _named(name: str, sessions: Iterable[Session]) -> Found:
    for session in sessions:
        session.source = name
        yield session
