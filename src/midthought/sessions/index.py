"""Remembers where `scan` and `watch` saw each cut, so that its id opens it later."""

import logging
import os
import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import msgspec

from midthought import jsonio
from midthought.errors import UsageError

log = logging.getLogger("midthought")

_KEEP_SECONDS = 30 * 86_400
_SCHEMA = "CREATE TABLE IF NOT EXISTS cuts (id TEXT PRIMARY KEY, noted REAL, time REAL, entry BLOB)"


class Entry(msgspec.Struct, kw_only=True):
    id: str
    file: str
    """An absolute path. Empty for a pipe."""
    verdict: str
    model: str
    time: float | None
    tokens: int | None
    cap: int | None = None
    """The user's `--cap`, as `window` is their `--window`: the verdict may rest on them."""
    window: int | None = None
    copy: msgspec.Raw = msgspec.Raw(b"null")
    """The whole cut, only if it came through a pipe and so cannot be read again."""
    noted: float = 0


def state_folder() -> Path:
    if home := os.environ.get("MIDTHOUGHT_HOME"):
        return Path(home).expanduser()
    import platformdirs

    return platformdirs.user_state_path("midthought")


def remember(entries: Iterable[Entry]) -> None:
    """A folder that cannot be written costs only the ids, so it is a warning."""
    path, now = state_folder() / "cuts.db", time.time()
    rows = [(e.id, now, e.time or 0, jsonio.dumps(msgspec.structs.replace(e, noted=now))) for e in entries]
    if not rows:
        return
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(_SCHEMA)
            connection.execute("DELETE FROM cuts WHERE noted < ?", (now - _KEEP_SECONDS,))
            connection.executemany("REPLACE INTO cuts VALUES (?, ?, ?, ?)", rows)
    except (OSError, sqlite3.Error) as error:
        log.warning("Cannot write %s (%s), so `show` will need a file and not an id.", path, error)


def recall(prefix: str = "", count: int = 10) -> list[Entry]:
    """The latest scan's cuts first, and among those the latest."""
    path = state_folder() / "cuts.db"
    if not path.exists():
        return []
    query = "SELECT entry FROM cuts WHERE id >= ? AND id < ? || '~' ORDER BY noted DESC, time DESC, rowid DESC LIMIT ?"
    try:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(_SCHEMA)
            return [_entry(row) for (row,) in connection.execute(query, (prefix, prefix, count))]
    except (sqlite3.Error, ValueError) as error:
        raise UsageError(f"Cannot read {path} ({error}): delete it, and scan again.") from None


def _entry(row: bytes) -> Entry:
    fields = jsonio.loads(row)  # a file's name need not be valid Unicode
    copy = msgspec.Raw(jsonio.dumps(fields.pop("copy")))
    return Entry(**fields, copy=copy)
