"""The journal as files on disk, which can be deleted, replaced or damaged under a running guard."""

import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

_SIDE_FILES = ("-wal", "-shm")


def create(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    path.chmod(0o600)  # SQLite gives its side files the same mode


def identity(path: Path) -> tuple[int, int] | None:
    """Which file has this name now, if any has."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def state(path: Path) -> object:
    """Changes if the journal or its log is deleted, replaced or emptied. Writes would then reach no reader."""
    with suppress(OSError):
        return identity(path), identity(Path(f"{path}-wal")), path.stat().st_size > 0
    return "gone"


def is_damage(error: Exception) -> bool:
    """Whether the error is the file's own fault, unlike a lock or a full disk."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    wrong_schema = code == sqlite3.SQLITE_ERROR and any(words in str(error) for words in ("no such", "unsupported"))
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or wrong_schema or isinstance(error, UnicodeError)


def set_aside(path: Path, damaged: tuple[int, int] | None) -> Path | None:
    """Renames the damaged file, and returns its new name. None if another guard already has."""
    if identity(path) != damaged:
        return None
    aside = path.with_stem(f"{path.stem}-damaged-{time.strftime('%Y%m%d')}-{os.urandom(2).hex()}")
    for suffix in (*_SIDE_FILES, ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def remove_orphans(path: Path) -> None:
    """Removes side files that have no journal.

    The side files of a deleted journal would be taken for those of the next.
    """
    for suffix in () if path.exists() else _SIDE_FILES:
        Path(f"{path}{suffix}").unlink(missing_ok=True)
