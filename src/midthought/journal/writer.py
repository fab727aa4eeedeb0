"""Writes the journal from a thread of its own, so that a slow, full or locked disk never holds up a stream."""

import logging
import sqlite3
import threading
import time
from collections import deque
from concurrent.futures import Future
from pathlib import Path

import msgspec

from midthought import jsonio
from midthought.journal.store import JournalError, Store
from midthought.record import TurnRecord

log = logging.getLogger("midthought")

_GATHER_SECONDS = 0.2
"""How long a write that nobody waits for may wait for others, to share their commit."""
_PRUNE_SECONDS = 60
_RETRY_SECONDS = 1
_MOST_WAITING = 20_000


class Entry(msgspec.Struct):
    turn_id: str
    started: float
    troubled: bool
    record: bytes | None
    thought: str = ""
    start: int = 0
    erase: bool = False
    written: Future[None] | None = None


class Journal:
    def __init__(self, path: Path, days: float = 30, megabytes: float = 500) -> None:
        self.path = path
        self.failures = 0
        self._days, self._megabytes = days, megabytes
        self._waiting: deque[Entry] = deque(maxlen=_MOST_WAITING)
        self._any, self._urgent = threading.Event(), threading.Event()
        self._store: Store | None = None
        self._closing = self._failing = False
        self._pruned_at = float("-inf")
        self._thread = threading.Thread(target=self._run, name="midthought-journal", daemon=True)
        self._thread.start()

    def write(self, record: TurnRecord, thought: str = "", start: int = 0, erase: bool = False) -> None:
        """Stores the record, and `thought` from the offset `start` on. `erase` removes a checkpoint."""
        self._add(_entry(record, thought, start, erase))

    def write_now(self, record: TurnRecord, thought: str, start: int) -> Future[None]:
        """The future is done once the write has been tried. It never raises."""
        entry = _entry(record, thought, start, erase=False)
        written = entry.written = Future()
        written.set_running_or_notify_cancel()
        self._add(entry)
        self._urgent.set()
        return written

    def extend(self, record: TurnRecord, thought: str, start: int) -> None:
        """Adds to a checkpoint whose record is already there."""
        self._add(Entry(record.id, record.started, True, None, thought, start))

    def close(self) -> None:
        self._closing = True
        self._any.set()
        self._urgent.set()
        self._thread.join(timeout=10)

    def _add(self, entry: Entry) -> None:
        self._waiting.append(entry)
        if not self._any.is_set():
            self._any.set()

    def _run(self) -> None:
        self._flush()  # an unusable journal is reported at the start, and not at the first cut
        while not self._closing:
            self._any.wait()
            self._urgent.wait(_RETRY_SECONDS if self._failing else _GATHER_SECONDS)
            self._any.clear()
            self._urgent.clear()
            self._flush()
        if self._waiting and not self._failing:
            self._flush()
        if self._store:
            self._store.close()

    def _flush(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            self._commit(batch)
            self._failing = False
        except (OSError, sqlite3.Error, JournalError) as error:
            self._report(error)
            if batch:  # a lock or a full disk may pass
                self._waiting.extendleft(reversed(batch[-(_MOST_WAITING // 2) :]))
                self._any.set()
        for entry in batch:
            if entry.written and not entry.written.done():
                entry.written.set_result(None)

    def _commit(self, batch: list[Entry]) -> None:
        store = self._store = self._store or Store.for_writing(self.path)
        with store.connection:
            store.connection.execute("BEGIN IMMEDIATE")
            for entry in batch:
                if entry.record:
                    store.put(entry.turn_id, entry.started, entry.troubled, entry.record)
                if entry.erase:
                    store.erase_thought(entry.turn_id)
                elif entry.thought:
                    store.add_thought(entry.turn_id, entry.start, entry.thought)
        if time.monotonic() - self._pruned_at > _PRUNE_SECONDS:
            self._pruned_at = time.monotonic()
            store.prune(time.time() - self._days * 86_400, self._megabytes * 2**20)
        if any(entry.erase for entry in batch):
            store.scrub()

    def _report(self, error: Exception) -> None:
        self.failures += 1
        if not self._failing:
            reason = error.strerror if isinstance(error, OSError) else error
            log.warning(
                "Cannot write the journal %s (%s). Turns are still guarded, but thoughts are not being saved: "
                "set MIDTHOUGHT_HOME to a folder with room that you can write.",
                self.path,
                reason,
            )
        self._failing = True


def _entry(record: TurnRecord, thought: str, start: int, erase: bool) -> Entry:
    row = msgspec.structs.replace(record, thought="")
    return Entry(record.id, record.started, record.troubled, jsonio.dumps(row), thought, start, erase)
