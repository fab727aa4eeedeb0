"""Turns that were interrupted, as other processes find them. A row holds keyed hashes, and no prompt."""

import os
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from midthought.archives.journal import files
from midthought.archives.journal.store import JournalError, Store

_BUSY_SECONDS = 0.25
"""A turn waits on this connection, so it would rather think again than wait for a lock."""
_KEY_BYTES = 32


class Row(msgspec.Struct, frozen=True):
    turn: str
    caller: str
    said: str
    last_length: int
    """The length of the last saying that `said` is the hash of."""
    owner: str
    """The process in which the turn is still running. Empty once it has ended."""
    start: int
    """Where in the turn's thought the part begins that `progress` does not hold."""
    progress: bytes


def hash_key(journal: Path) -> bytes:
    """The key for the hashes of conversations.

    It has a file of its own, so that a copy of the journal is no way to test guesses at a prompt or a key.
    """
    path, key = journal.with_suffix(".key"), os.urandom(_KEY_BYTES)
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = path.with_suffix(f".{key[:4].hex()}")
            draft.touch(mode=0o600)
            draft.write_bytes(key)
            with suppress(FileExistsError):  # another guard was first
                path.hardlink_to(draft)
            draft.unlink()
        return path.read_bytes()[:_KEY_BYTES]
    return key


class Unfinished:
    """A connection of its own, for the thread that serves turns."""

    def __init__(self, path: Path) -> None:
        self.lock = threading.Lock()
        self._path = path
        self._store: Store | None = None
        self._file: tuple[int, int] | None = None

    def of(self, caller: str) -> list[Row]:
        """The newest first."""
        with self.lock, suppress(sqlite3.Error, JournalError, OSError):
            query = "SELECT * FROM unfinished WHERE caller = ? ORDER BY rowid DESC"
            return [Row(*row) for row in self._open().connection.execute(query, (caller,))]
        return []

    def claim(self, row: Row) -> str | None:
        """Takes the row for good, and returns the rest of its thought. None if another guard was first."""
        with self.lock, suppress(sqlite3.Error, JournalError, OSError, UnicodeError):
            store = self._open()
            if store.connection.execute("DELETE FROM unfinished WHERE turn = ?", (row.turn,)).rowcount:
                return store.thought(row.turn)[row.start :]
        return None

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    def _open(self) -> Store:
        file = files.identity(self._path)
        if self._store is None or file != self._file:
            self.close()
            address = f"{self._path.absolute().as_uri()}?mode=rw"
            connection = sqlite3.connect(
                address, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
            )
            self._store, self._file = Store(connection), file
            connection.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")
        return self._store
