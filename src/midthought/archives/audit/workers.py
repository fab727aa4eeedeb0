"""Reads files on every core, with the same results as on one.

Workers only save time. Whatever they leave undone, because one died or none could start, this process does itself.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from itertools import islice
lazy import multiprocessing
lazy import threading
lazy from multiprocessing.connection import Connection, wait

import msgspec

from midthought.base.system import start_worker

type OnProgress = Callable[[int], None]
type Read[T] = Callable[[str, OnProgress | None], Iterable[T]]

LEAST_COST_PER_WORKER = 12 * 2**20
"""With less to read, a worker takes longer to start than it saves."""
_BATCHES_PER_WORKER = 4
_REPORT_SECONDS = 0.1


class _Report[T](msgspec.Struct):
    """What a worker has read since its last report."""

    items: list[tuple[str, T]] = []
    bytes_read: int = 0
    ends_batch: bool = False


def read_files[T](
    read: Read[T], costs: Mapping[str, int | None], on_progress: OnProgress | None = None
) -> Generator[tuple[str, T]]:
    """Each file with each item that `read` finds in it. A file's items keep their order, and the files do not.

    A cost is about the bytes of plain text that take as long to read. It is None for a file that only this process
    can read, such as a pipe. `read` and its items are pickled.
    """
    shared = {file: cost for file, cost in costs.items() if cost is not None}
    count = min(os.process_cpu_count() or 1, len(shared), sum(shared.values()) // LEAST_COST_PER_WORKER)
    finished: set[str] = set()
    received: Counter[str] = Counter()
    with ExitStack() as stack:
        workers = _start(read, count, stack) if count > 1 else []
        reports: Iterator[_Report[T]] = _reports(workers, _batches(shared, len(workers)), finished)
        for report in reports:
            if on_progress:
                on_progress(report.bytes_read)
            received.update(file for file, _ in report.items)
            yield from report.items
    for file in costs:
        if file not in finished:
            yield from ((file, item) for item in islice(read(file, on_progress), received[file], None))


def _start[T](read: Read[T], count: int, stack: ExitStack) -> list[Connection]:
    workers = []
    with suppress(OSError):  # the system has no more processes or descriptors to give
        for _ in range(count):
            ours, theirs = multiprocessing.Pipe()
            stack.enter_context(ours)
            with theirs:
                start_worker(_work, (read, theirs), stack)
            workers.append(ours)
    return workers


def _batches(costs: Mapping[str, int], workers: int) -> Iterator[list[str]]:
    """The costliest files first, in batches that shrink, so that the workers end together."""
    batch, size, left = [], 0, sum(costs.values())
    for file in sorted(costs, key=costs.__getitem__, reverse=True):
        batch.append(file)
        size += costs[file]
        if size * workers * _BATCHES_PER_WORKER >= left:
            yield batch
            batch, size, left = [], 0, left - size


def _reports[T](workers: list[Connection], batches: Iterator[list[str]], finished: set[str]) -> Iterator[_Report[T]]:
    """Keeps each worker busy, and adds to `finished` the files that were read to their end."""
    busy: dict[object, list[str]] = {}

    def assign(worker: Connection) -> None:
        if batch := next(batches, None):
            with suppress(OSError):
                worker.send(batch)
                busy[worker] = batch

    for worker in workers:
        assign(worker)
    while busy:
        ready = wait([worker for worker in workers if worker in busy])
        for worker in (each for each in workers if each in ready):
            try:
                report: _Report[T] = worker.recv()
            except EOFError, OSError:
                del busy[worker]
                continue
            if report.ends_batch:
                finished.update(busy.pop(worker))
                assign(worker)
            yield report


def _work[T](read: Read[T], parent: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(BaseException):  # the parent reads that file again, and raises the error itself
        while True:
            _read_batch(read, parent.recv(), parent)


def _read_batch[T](read: Read[T], files: list[str], parent: Connection) -> None:
    report: _Report[T] = _Report()
    due = time.monotonic() + _REPORT_SECONDS

    def advance(size: int) -> None:
        nonlocal report, due
        report.bytes_read += size
        if time.monotonic() > due:
            parent.send(report)
            report, due = _Report(), time.monotonic() + _REPORT_SECONDS

    for file in files:
        for item in read(file, advance):
            report.items.append((file, item))
            advance(0)
    report.ends_batch = True
    parent.send(report)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
