"""Opens a cut by its id, by its file, or as the latest."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from midthought.archives.journal.store import default_path
from midthought.archives.sessions import databases, index
from midthought.archives.sessions.cut import Cut, cut_of
from midthought.archives.sessions.files import STDIN, read_file, walk
from midthought.archives.sessions.formats import journal
from midthought.archives.sessions.model import Session, Unread
from midthought.archives.sessions.reader import UnreadableError
from midthought.base.errors import UsageError
from midthought.core.record import TurnRecord

_ID = re.compile(r"[0-9a-f]{1,16}")
_NO_CUTS = "No cut is on record yet: run a harness with `midthought run`, or audit its files with `midthought scan`."


def find_cut(source: str | None = None, cap: int | None = None, window: int | None = None) -> Cut:
    """`source` is an id or its start, a session file or folder, `FILE#ID`, or None for the latest cut."""
    if source and (source == STDIN or Path(source).exists()):
        return _best_in(source, cap, window)
    file, _, cut_id = (source or "").rpartition("#")
    if file and _ID.fullmatch(cut_id):
        return _in_file(file, cut_id, cap, window)
    if source and not _ID.fullmatch(source.lower()):
        raise UsageError(f"{source} is neither a file nor a cut's id: `midthought show --list` prints the ids.")
    found = recent_cuts(10 if source else 1, (source or "").lower())
    if not found:
        raise UsageError(
            f"No cut has the id {source}: `midthought show --list` prints the ids." if source else _NO_CUTS
        )
    if len(found) > 1:
        raise UsageError(f"Several ids start with {source}: choose from {', '.join(entry.id for entry in found)}.")
    return _open(found[0])


def recent_cuts(count: int = 20, prefix: str = "") -> list[index.Entry]:
    """From the journal and from scans, by when midthought last saw them."""
    path = _journal_path()
    clause = "WHERE id >= ? AND id < ? || '~'" if prefix else "WHERE troubled"
    records = _records(path, f"{clause} ORDER BY rowid DESC LIMIT ?", *([prefix] * 2 if prefix else []), count)
    entries = {entry.id: entry for entry in index.recall(prefix, count)}
    noted = 0.0
    for record in reversed(records):
        reply = journal.reply_of(record)
        # Later in the file is later, whatever the clock said.
        noted = max(record.started + record.seconds, noted + 1e-6)
        entries[record.id] = index.Entry(
            id=record.id,
            file=str(path),
            verdict="running" if record.is_running else reply.verdict,
            model=record.model,
            time=record.started,
            tokens=reply.output_tokens,
            inexact=reply.inexact,
            noted=noted,
        )
    return sorted(entries.values(), key=lambda entry: -entry.noted)[:count]


def is_session_file(path: str | Path) -> bool:
    """Whether the file holds at least one session, by its content."""
    return Path(path).is_file() and any(isinstance(found, Session) for found in read_file(str(path)))


def _journal_path() -> Path:
    return default_path().resolve()


def _records(path: Path, clause: str, *values: object) -> list[TurnRecord]:
    if not path.is_file():
        return []
    try:
        with databases.open_file(path) as connection:
            return list(journal.records(connection, clause, *values)) if journal.Journal.recognises(connection) else []
    except (UnreadableError, OSError) as error:
        raise UsageError(f"Cannot read the journal {path}: {error}.") from None


def _open(entry: index.Entry) -> Cut:
    if not entry.file:
        return msgspec.convert(entry.copy, Cut)
    if entry.file == str(_journal_path()) and (cut := _from_journal(Path(entry.file), entry.id)):
        return cut
    return _in_file(entry.file, entry.id, entry.cap, entry.window)


def _in_file(file: str, cut_id: str, cap: int | None, window: int | None) -> Cut:
    for session, position in _cuts_in(file, cap, window):
        if session.cut_id(session.replies[position]) == cut_id:
            return _whole(session, position)
    raise UsageError(f"The cut {cut_id} is no longer in {file}: scan the file where it is now.")


def _from_journal(path: Path, turn_id: str) -> Cut | None:
    for record in _records(path, "WHERE id = ?", turn_id):
        session = journal.session_of(record, record.session)
        session.source, session.replies = str(path), [journal.reply_of(record)]
        return msgspec.structs.replace(cut_of(session, 0), record=record, number=0, afterwards="")
    return None


def _whole(session: Session, position: int) -> Cut:
    cut = _from_journal(Path(session.source), session.replies[position].id) if session.judged else None
    return cut or cut_of(session, position)


def _best_in(path: str, cap: int | None, window: int | None) -> Cut:
    """The latest cut that left a thought and was not recovered, or else the nearest thing to it."""

    def rank(candidate: tuple[Session, int]) -> tuple[bool, bool, float, int]:
        session, position = candidate
        reply = session.replies[position]
        return bool(reply.thought), not session.recovered_from(position), reply.ended or reply.started or 0, position

    best = max(_cuts_in(path, cap, window), key=rank, default=None)
    if best is None:
        raise UsageError(f"No turn in {path} was cut: `midthought scan {path}` shows what it holds.")
    return _whole(*best)


def _cuts_in(path: str, cap: int | None, window: int | None) -> Iterator[tuple[Session, int]]:
    reason: str | None = "it holds no session"
    for file in walk(path):
        for found in [file] if isinstance(file, Unread) else read_file(file, cap, window):
            if isinstance(found, Session):
                reason = None
                yield from ((found, position) for position, reply in enumerate(found.replies) if reply.is_cut)
            elif reason:
                reason = found.reason
    if reason:
        raise UsageError(f"Cannot read {path}: {reason}. Name a session file, or scan it where it is now.")
