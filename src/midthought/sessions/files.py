"""Finds files, opens them by their content, and hands each to its reader."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from midthought.sessions import packing
from midthought.sessions.judging import judge_session
from midthought.sessions.lines import lines_of, sniff
from midthought.sessions.model import Session, Unread
from midthought.sessions.reader import NotASessionError, UnreadableError, formats

if TYPE_CHECKING:
    from sqlite3 import Connection

STDIN = "-"
SQLITE = b"SQLite format 3\0"
Found = Iterator[Session | Unread]

_WAL = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_SIDE_FILES = ("-wal", "-shm", "-journal")
_NEVER_SESSIONS = {".git", "node_modules", "__pycache__", ".venv"}
_SUSPECT_SUFFIXES = (".jsonl", ".ndjson", ".zip")
_HEAD = 512


def usual_places() -> list[Path]:
    """Where the harnesses keep their sessions, whether or not anything is there."""
    lines, databases = formats()
    return [place for reader in (*lines, *databases) for place in reader.usual_places()]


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
) -> Found:
    """Each judged session in a file or an archive, and each part that could not be read. It never raises."""
    for found in _guarded(path, _open(path, packing.Meter(on_progress))):
        if isinstance(found, Session):
            found.file = path
            judge_session(found, cap, window)
        yield found


def _guarded(name: str, reading: Found, passing: type[Exception] | tuple[()] = ()) -> Found:
    try:
        yield from reading
    except passing:
        raise
    except NotASessionError as error:
        named_like_one = any(suffix in _SUSPECT_SUFFIXES for suffix in Path(name).suffixes)
        yield Unread(name, str(error), suspect=named_like_one and not error.harmless)
    except UnreadableError as error:
        yield Unread(name, str(error))
    except OSError as error:
        yield Unread(name, error.strerror or str(error))
    except MemoryError:
        yield Unread(name, "there is not enough memory to read it")


def _open(path: str, meter: packing.Meter) -> Found:
    with nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as file:
        stream = packing.counted(file, meter.count_stored)
        if stream.peek(_HEAD).startswith(SQLITE) and path != STDIN and Path(path).is_file():
            from midthought.sessions import databases

            yield from _database(path, databases.open_file(Path(path)))
        else:
            yield from _stream(path, stream, meter, 0)


def _stream(name: str, stream: io.BufferedReader, meter: packing.Meter, depth: int) -> Found:
    head = stream.peek(_HEAD)[:_HEAD]
    if depth > packing.DEEPEST_NESTING:
        raise UnreadableError(f"it is packed more than {packing.DEEPEST_NESTING} layers deep")
    if codec := packing.codec_of(head):
        with packing.decompressed(stream, codec, meter) as inner:
            yield from _stream(name, inner, meter, depth + 1)
    elif packing.is_tar(head):
        yield from _archive(name, packing.tar_members(stream, meter), meter, depth + 1)
    elif packing.is_zip(head):
        raise NotASessionError("a zip archive: unzip it, or pack it with tar")
    elif head.startswith(SQLITE):
        from midthought.sessions import databases

        yield from _database(name, databases.open_image(databases.load(stream)))
    else:
        yield from _text(name, lines_of(stream, head))


def _text(name: str, lines: Iterator[bytes]) -> Found:
    kind, lines = sniff(lines)
    reader, failure = kind(), None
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


def _database(name: str, opened: AbstractContextManager["Connection"]) -> Found:
    from midthought.sessions import databases

    with opened as connection:
        yield from _named(name, databases.recognise(connection)().sessions(connection))


def _named(name: str, sessions: Iterable[Session]) -> Found:
    for session in sessions:
        session.source = name
        yield session


def _archive(name: str, members: Iterator[tuple[str, io.BufferedReader]], meter: packing.Meter, depth: int) -> Found:
    """A database waits for its write-ahead log, which may come before or after it in the same folder."""
    from midthought.sessions.databases import load, open_image

    held: dict[str, bytes] = {}

    def release(current: str) -> Found:
        for source in [s for s in held if not s.endswith("-wal") and not current.startswith(s.rpartition("/")[0])]:
            yield from _guarded(source, _database(source, open_image(held.pop(source), held.pop(f"{source}-wal", b""))))

    def read(source: str, stream: io.BufferedReader) -> Found:
        if stream.peek(_HEAD).startswith((SQLITE, *_WAL)):
            held[source] = load(stream)
        elif not source.endswith(_SIDE_FILES):
            yield from _stream(source, stream, meter, depth)

    try:
        for member, stream in members:
            parts = [part for part in PurePosixPath(member).parts if part != "/"]
            if _NEVER_SESSIONS.isdisjoint(parts) and not PurePosixPath(member).name.startswith("._"):
                source = "/".join([name, *parts])
                yield from release(source)
                yield from _guarded(source, read(source, stream), passing=packing.TooLargeError)
    except UnreadableError:
        yield from release("")
        raise
    yield from release("")
