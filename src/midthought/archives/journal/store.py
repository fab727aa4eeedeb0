"""The journal's file: its place, its schema, and the statements that read and write it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec

from midthought.archives.journal import files
from midthought.base import jsonio
from midthought.base.errors import MidthoughtError, UsageError
from midthought.base.system import state_folder
lazy from midthought.core.record import TurnRecord

APPLICATION_ID = 0x6D696474
"""`midt`, in the file's header, so that a journal can be recognised by its content."""

# Only ever append to this. The file's `user_version` counts the ones that have run.
MIGRATIONS = {
    "turns and their thoughts": (
        f"PRAGMA application_id = {APPLICATION_ID}",
        "CREATE TABLE turns (id TEXT PRIMARY KEY, started REAL NOT NULL, troubled INTEGER, record TEXT NOT NULL)",
        "CREATE INDEX turns_by_time ON turns (started)",
        "CREATE INDEX troubled_turns ON turns (started) WHERE troubled",
        # A thought is a series of pieces, so that a checkpoint writes only what is new.
        "CREATE TABLE thoughts (turn TEXT, start INTEGER, text BLOB NOT NULL, PRIMARY KEY (turn, start))",
    ),
    "unfinished turns, runs and live turns": (
        "CREATE TABLE unfinished (turn TEXT PRIMARY KEY, caller TEXT NOT NULL, said TEXT NOT NULL,"
        " last_length INTEGER NOT NULL, owner TEXT NOT NULL, start INTEGER NOT NULL, progress BLOB NOT NULL)",
        "CREATE INDEX unfinished_by_caller ON unfinished (caller)",
        "CREATE TABLE runs (id TEXT PRIMARY KEY, started REAL NOT NULL, record TEXT NOT NULL)",
        "CREATE TABLE live (id TEXT PRIMARY KEY, started REAL NOT NULL, record TEXT NOT NULL)",
    ),
}
_BUSY_SECONDS = 5
_PRUNE_BATCH = 50

Table = Literal["runs", "live"]
"""Those whose rows are whole records, with no thought."""


class JournalError(MidthoughtError):
    pass


def default_path() -> Path:
    return state_folder() / "journal.db"


def read_table[Record](path: Path, table: Table, kind: type[Record]) -> list[Record]:
    """Its records, oldest first. There are none in a journal that is missing, or older than the table."""
    if not path.exists():
        return []
    try:
        with closing(Store.for_reading(path)) as store:
            if not store.connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone():
                return []
            rows = store.connection.execute(f"SELECT record FROM {table} ORDER BY started")
            return [msgspec.convert(jsonio.loads(row), kind) for (row,) in rows]
    except (sqlite3.Error, JournalError, ValueError) as error:
        raise UsageError(f"Cannot read the journal {path}: {error}.") from None


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        if self._version() > len(MIGRATIONS):
            connection.close()
            raise JournalError("the journal was written by a newer midthought: upgrade, or set MIDTHOUGHT_HOME")

    @classmethod
    def for_writing(cls, path: Path) -> Store:
        files.create(path)
        store = cls(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False))
        try:
            for pragma in (
                "auto_vacuum = INCREMENTAL",
                "journal_mode = WAL",
                "synchronous = NORMAL",
                "secure_delete = ON",
            ):
                store.connection.execute(f"PRAGMA {pragma}")
            store._migrate()
        except sqlite3.Error:
            store.close()
            raise
        return store

    @classmethod
    def for_reading(cls, path: Path) -> Store:
        return cls(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=_BUSY_SECONDS))

    def close(self) -> None:
        self.connection.close()

    def put(self, turn_id: str, started: float, troubled: bool, record: bytes) -> None:
        self.connection.execute("REPLACE INTO turns VALUES (?, ?, ?, ?)", (turn_id, started, troubled, record.decode()))

    def add_thought(self, turn_id: str, start: int, text: str) -> None:
        """Replaces whatever was stored from `start` on."""
        self.erase_thought(turn_id, start)
        self.connection.execute(
            "INSERT INTO thoughts VALUES (?, ?, ?)", (turn_id, start, text.encode(errors="surrogatepass"))
        )

    def erase_thought(self, turn_id: str, start: int = 0) -> None:
        self.connection.execute("DELETE FROM thoughts WHERE turn = ? AND start >= ?", (turn_id, start))

    def put_unfinished(self, row: tuple[object, ...]) -> None:
        self.connection.execute("REPLACE INTO unfinished VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def erase_unfinished(self, turn_id: str) -> None:
        self.connection.execute("DELETE FROM unfinished WHERE turn = ?", (turn_id,))

    def put_row(self, table: Table, row_id: str, started: float, record: bytes) -> None:
        self.connection.execute(f"REPLACE INTO {table} VALUES (?, ?, ?)", (row_id, started, record.decode()))

    def erase_live(self, turn_id: str) -> None:
        self.connection.execute("DELETE FROM live WHERE id = ?", (turn_id,))

    def scrub(self) -> None:
        """Empties the write-ahead log, where erased text lingers."""
        self.connection.execute("PRAGMA busy_timeout = 50")
        self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def prune(self, oldest: float, most_bytes: float) -> None:
        self._delete("SELECT id FROM turns WHERE started < ?", oldest)
        for table in ("runs", "live"):
            self.connection.execute(f"DELETE FROM {table} WHERE started < ?", (oldest,))
        while self._bytes_used() > most_bytes and (spare := self._one("SELECT count(*) - 1 FROM turns")) > 0:
            self._delete("SELECT id FROM turns ORDER BY rowid LIMIT ?", max(spare // _PRUNE_BATCH, 1))
        self.connection.executescript("PRAGMA incremental_vacuum")

    def records(self, clause: str = "ORDER BY started", *values: object) -> Iterator[TurnRecord]:
        """The turns that an SQL clause selects, with their thoughts."""

        rows = (
            self.connection.execute(f"SELECT record, troubled FROM turns {clause}", values) if self._version() else ()
        )
        for row, troubled in rows:
            try:
                record = msgspec.convert(jsonio.loads(row), TurnRecord)
            except ValueError as error:
                raise JournalError(f"a turn is damaged, or was written by a newer midthought ({error})") from None
            record.thought = self.thought(record.id) if troubled else ""
            yield record

    def thought(self, turn_id: str) -> str:
        rows = self.connection.execute("SELECT text FROM thoughts WHERE turn = ? ORDER BY start", (turn_id,))
        return b"".join(text for (text,) in rows).decode(errors="surrogatepass")

    def _delete(self, ids: str, value: float) -> None:
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            self.connection.execute(f"DELETE FROM thoughts WHERE turn IN ({ids})", (value,))
            self.connection.execute(f"DELETE FROM unfinished WHERE turn IN ({ids})", (value,))
            self.connection.execute(f"DELETE FROM turns WHERE id IN ({ids})", (value,))

    def _migrate(self) -> None:
        if self._version() == len(MIGRATIONS):
            return
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")  # another process may be doing the same
            for statements in list(MIGRATIONS.values())[self._version() :]:
                for statement in statements:
                    self.connection.execute(statement)
            self.connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self) -> int:
        return self._one("PRAGMA user_version")

    def _bytes_used(self) -> int:
        return (self._one("PRAGMA page_count") - self._one("PRAGMA freelist_count")) * self._one("PRAGMA page_size")

    def _one(self, query: str) -> int:
        return int(self.connection.execute(query).fetchone()[0])
