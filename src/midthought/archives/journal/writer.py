"""Writes the journal from a thread of its own, so that a slow, full or locked disk never holds up a stream."""

import logging
import sqlite3
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import msgspec

from midthought.archives.journal import files
from midthought.archives.journal.live import TurnStatus
from midthought.archives.journal.runs import RunRecord
from midthought.archives.journal.store import JournalError, Store
from midthought.archives.journal.unfinished import Row, Unfinished
from midthought.base import jsonio
from midthought.base.system import around_fork
from midthought.core.record import TurnRecord

log = logging.getLogger("midthought")

_GATHER_SECONDS = 0.2
"""How long a write that nobody waits for may wait for others, to share their commit."""
_PRUNE_SECONDS = 60
_RETRY_SECONDS = 1
_MOST_WAITING = 20_000


class Entry(msgspec.Struct):
    """One change to the store."""

    apply: Callable[[Store], None]
    erases_text: bool = False
    written: Future[bool] | None = None


class Journal:
    """Writes records in the background.

    Its thread runs only while there is something to write, so a process that exits or forks loses nothing.
    """

    def __init__(self, path: Path, days: float = 30, megabytes: float = 500) -> None:
        self.path = path
        self.failures = 0
        self.files = 0
        """How often it has had to start a new file. What was written before is not in that one."""
        self._days, self._megabytes = days, megabytes
        self._store: Store | None = None
        self._state: object = None
        self._file: tuple[int, int] | None = None
        self._closing = self._failing = False
        self._pruned_at = float("-inf")
        self._clock_offset = time.time() - time.monotonic()
        self._start_afresh()
        _OPEN.add(self)
        self._wake()  # an unusable journal is reported at the start, and not at the first cut

    def write(self, record: TurnRecord, thought: str = "", erase: bool = False) -> None:
        """Stores the record and its thought. `erase` removes a checkpoint."""
        self._add(_entry(record, thought, erase))

    def write_now(self, record: TurnRecord, thought: str) -> Future[bool]:
        return self._add_now(_entry(record, thought, erase=False))

    def extend(self, record: TurnRecord, thought: str, start: int) -> None:
        """Adds to a checkpoint whose record is already there."""
        self._add(Entry(lambda store: store.add_thought(record.id, start, thought)))

    def write_unfinished(self, row: Row) -> Future[bool]:
        return self._add_now(Entry(lambda store: store.put_unfinished(msgspec.structs.astuple(row))))

    def erase_unfinished(self, turn_id: str) -> None:
        self._add(Entry(lambda store: store.erase_unfinished(turn_id)))

    def write_run(self, run: RunRecord) -> None:
        """At once, so that a kill just afterwards does not lose it."""
        record = jsonio.dumps(run)
        self._add_now(Entry(lambda store: store.put_row("runs", run.id, run.started, record)))

    def write_live(self, turn: TurnStatus) -> None:
        self._add(Entry(lambda store: store.put_row("live", turn.id, turn.started, jsonio.dumps(turn))))

    def erase_live(self, turn_id: str) -> None:
        self._add(Entry(lambda store: store.erase_live(turn_id)))

    def close(self) -> None:
        self._closing = True
        self._urgent.set()
        if (thread := self._thread) and thread is not threading.current_thread():
            thread.join(timeout=10)
        with self.unfinished.lock:
            self.unfinished.close()
        if self._thread is None:
            with self._store_lock:
                self._close_store()

    def _start_afresh(self) -> None:
        self._waiting: deque[Entry] = deque(maxlen=_MOST_WAITING)
        self.unfinished = Unfinished(self.path)
        self._urgent = threading.Event()
        self._thread: threading.Thread | None = None
        self._thread_lock, self._store_lock = threading.Lock(), threading.Lock()

    def _add(self, entry: Entry) -> None:
        self._waiting.append(entry)
        self._wake()

    def _add_now(self, entry: Entry) -> Future[bool]:
        """Once the write has been tried, the future says whether it worked. It never raises."""
        written = entry.written = Future()
        written.set_running_or_notify_cancel()
        self._add(entry)
        self._urgent.set()
        return written

    def _wake(self) -> None:
        with self._thread_lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="midthought-journal", daemon=False)
                self._thread.start()

    def _run(self) -> None:
        while True:
            if self._waiting and not self._closing:
                self._urgent.wait(_RETRY_SECONDS if self._failing else _GATHER_SECONDS)
            self._urgent.clear()
            self._flush()
            is_ending = self._closing or not threading.main_thread().is_alive()
            with self._thread_lock:
                if not self._waiting or (self._failing and is_ending):
                    self._thread = None
                    return

    def _flush(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            with self._store_lock:
                self._commit_somewhere(batch)
            self._failing = False
        except (OSError, sqlite3.Error, JournalError) as error:
            self._report(error)
            self._waiting.extendleft(reversed(batch[-(_MOST_WAITING // 2) :]))  # a lock or a full disk may pass
        for entry in batch:
            if entry.written and not entry.written.done():
                entry.written.set_result(not self._failing)

    def _commit_somewhere(self, batch: list[Entry]) -> None:
        """In a new file, if the one that we had is gone or damaged."""
        if self._state and files.state(self.path) != self._state:
            self._close_store()
            files.remove_orphans(self.path)
            self.files += 1
        try:
            self._commit(batch)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if not files.is_damage(error):
                raise
            aside = files.set_aside(self.path, self._file)
            self._close_store()
            self.files += 1
            if aside:
                log.warning("The journal was damaged, so a new one has been started. The old one is now %s.", aside)
            self._commit(batch)

    def _commit(self, batch: list[Entry]) -> None:
        if self._store is None:
            files.create(self.path)
            self._file = files.identity(self.path)
            self._store = Store.for_writing(self.path)
        store = self._store
        with store.connection:
            store.connection.execute("BEGIN IMMEDIATE")
            for entry in batch:
                entry.apply(store)
        self._state = self._state or files.state(self.path)
        if time.monotonic() - self._pruned_at > _PRUNE_SECONDS:
            self._pruned_at = time.monotonic()
            now = min(time.time(), time.monotonic() + self._clock_offset)  # a clock that jumps ahead ages nothing
            store.prune(now - self._days * 86_400, self._megabytes * 2**20)
        if any(entry.erases_text for entry in batch):
            store.scrub()

    def _close_store(self) -> None:
        if self._store:
            self._store.close()
        self._store = self._state = None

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


_OPEN: weakref.WeakSet[Journal] = weakref.WeakSet()
_FORKING: list[Journal] = []


def _before_fork() -> None:
    """SQLite's locks do not pass to a child, so no connection may be open."""
    for journal in list(_OPEN):
        journal._store_lock.acquire()
        journal._close_store()
        journal.unfinished.lock.acquire()
        journal.unfinished.close()
        _FORKING.append(journal)


def _after_fork(in_child: bool) -> None:
    while _FORKING:
        journal = _FORKING.pop()
        journal._store_lock.release()
        journal.unfinished.lock.release()
        if in_child:  # what is waiting is the parent's to write
            journal._start_afresh()


around_fork(_before_fork, _after_fork)


def _entry(record: TurnRecord, thought: str, erase: bool) -> Entry:
    row = (record.id, record.started, record.troubled, jsonio.dumps(msgspec.structs.replace(record, thought="")))

    def apply(store: Store) -> None:
        store.put(*row)
        if erase:
            store.erase_thought(row[0])
        elif thought:
            store.add_thought(row[0], 0, thought)

    return Entry(apply, erases_text=erase)
