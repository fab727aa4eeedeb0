"""Remembers where `scan` and `watch` saw each cut, so that its id opens it later."""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import msgspec

from midthought.archives.sessions.model import Session
from midthought.base import jsonio
from midthought.base.errors import UsageError
from midthought.base.system import state_folder
lazy from midthought.archives.sessions.cut import cut_of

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
    inexact: bool = False
    cap: int | None = None
    """The user's `--cap`, as `window` is their `--window`: the verdict may rest on them."""
    window: int | None = None
    copy: jsonio.Json | None = None
    """The whole cut, only if it came through a pipe and so cannot be read again."""
    noted: float = 0


def entry_for(session: Session, position: int, cap: int | None, window: int | None) -> Entry:
    file, reply = session.file, session.replies[position]
    entry = Entry(
        id=session.cut_id(reply),
        file=str(Path(file).resolve()),
        verdict=reply.verdict,
        model=reply.model,
        time=reply.ended or reply.started,
        tokens=reply.output_tokens,
        inexact=reply.inexact,
        cap=cap,
        window=window,
    )
    if file == "-" or not Path(file).is_file():
        entry.file, entry.copy = "", msgspec.to_builtins(cut_of(session, position))
    return entry


def remember(entries: Iterable[Entry]) -> str | None:
    """A folder that cannot be written costs only the ids, so this returns a warning and does not raise."""
    path, now = state_folder() / "cuts.db", time.time()
    rows = [(e.id, now, e.time or 0, jsonio.dumps(msgspec.structs.replace(e, noted=now))) for e in entries]
    if not rows:
        return None
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(_SCHEMA)
            connection.execute("DELETE FROM cuts WHERE noted < ?", (now - _KEEP_SECONDS,))
            connection.executemany("REPLACE INTO cuts VALUES (?, ?, ?, ?)", rows)
    except (OSError, sqlite3.Error) as error:
        return f"Cannot write {path} ({error}), so `show` will need a file and not an id."
    return None


def recall(prefix: str = "", count: int = 10) -> list[Entry]:
    """The latest scan's cuts first, and among those the latest."""
    path = state_folder() / "cuts.db"
    if not path.exists():
        return []
    query = "SELECT entry FROM cuts WHERE id >= ? AND id < ? || '~' ORDER BY noted DESC, time DESC, rowid DESC LIMIT ?"
    try:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(_SCHEMA)
            return [Entry(**jsonio.loads(row)) for (row,) in connection.execute(query, (prefix, prefix, count))]
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise UsageError(f"Cannot read {path} ({error}): delete it, and scan again.") from None
