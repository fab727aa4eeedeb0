"""Opens SQLite files without a write of any kind: a plain read-only connection still creates and changes side files."""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from midthought.archives.sessions.reader import DatabaseReader, NotASessionError, UnreadableError, database_readers

LARGEST_IN_MEMORY = 2**30

_BUSY_SECONDS = 1
_WAL_HEADER, _FRAME_HEADER = 32, 24
_FORMAT_VERSIONS = slice(18, 20)


@contextmanager
def open_file(path: Path) -> Iterator[sqlite3.Connection]:
    path = path.resolve()
    log, index = Path(f"{path}-wal"), Path(f"{path}-shm")
    if log.exists() and not index.exists():  # a copy of a live database
        with path.open("rb") as database, log.open("rb") as changes:
            image = load(database), load(changes)
        with open_image(*image) as connection:
            yield connection
        return
    if log.exists():
        options = "mode=ro&readonly_shm=1"
    else:
        with path.open("rb") as database:
            options = "immutable=1" if database.read(20)[_FORMAT_VERSIONS] == b"\2\2" else "mode=ro"
    with _connect(f"{path.as_uri()}?{options}") as connection:
        yield connection


@contextmanager
def open_image(database: bytes, log: bytes = b"") -> Iterator[sqlite3.Connection]:
    """A database from an archive or a pipe, with its write-ahead log."""
    image = bytearray(database)
    _replay(log, image)
    image[_FORMAT_VERSIONS] = b"\1\1"  # SQLite opens no WAL database in memory
    with _connect("file::memory:") as connection:
        connection.deserialize(image)
        yield connection


def load(stream: IO[bytes]) -> bytes:
    pieces: list[bytes] = []
    while piece := stream.read(2**20):
        pieces.append(piece)
        if len(pieces) << 20 > LARGEST_IN_MEMORY:
            raise UnreadableError(f"a database or zip held in memory is over the limit of {LARGEST_IN_MEMORY >> 30} GB")
    return b"".join(pieces)


def recognise(connection: sqlite3.Connection) -> type[DatabaseReader]:
    for reader in database_readers():
        if reader.recognises(connection):
            return reader
    raise NotASessionError("an SQLite database that is not OpenCode's, Kilo's or a journal")


@contextmanager
def _connect(uri: str) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS)) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")
            yield connection
    except sqlite3.Error as error:
        raise UnreadableError(f"SQLite: {error}") from None


def _replay(log: bytes, image: bytearray) -> None:
    """Applies the committed frames of a write-ahead log (sqlite.org/fileformat.html, section 4)."""
    if len(log) < _WAL_HEADER:
        return
    page_size, _, salt = struct.unpack_from(">II8s", log, 8)
    frame_size, most_bytes = _FRAME_HEADER + page_size, len(image) + len(log)
    pages: dict[int, int] = {}
    for frame in range(_WAL_HEADER, len(log) - frame_size + 1, frame_size):
        page, size_after_commit, frame_salt = struct.unpack_from(">II8s", log, frame)
        if frame_salt != salt or not 0 < page * page_size <= most_bytes:
            return  # left over from before the last checkpoint
        pages[page] = frame + _FRAME_HEADER
        if size_after_commit:
            image.extend(bytes(max(min(size_after_commit * page_size, most_bytes) - len(image), 0)))
            for number, start in pages.items():
                image[(number - 1) * page_size : number * page_size] = log[start : start + page_size]
            pages.clear()
