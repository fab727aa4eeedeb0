"""`scan` on several cores gives what it gives on one, whatever happens to its workers."""

import gzip
import multiprocessing
import os
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import psutil
import pytest

from midthought.archives.audit import exhibits, workers
from tests.sessions.samples import DONE, DRAFT, FIXTURES, LOOP, WRITE, cut, pi, put, run, tar, turn

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="patches reach only a forked worker")


@pytest.fixture
def cores(monkeypatch):
    monkeypatch.setattr(workers, "LEAST_COST_PER_WORKER", 1)
    return lambda count: monkeypatch.setattr(os, "process_cpu_count", lambda: count)


@pytest.fixture
def archive(tmp_path):
    """Its later files are larger, so they are read first."""
    for number in range(12):
        turns = [cut(DRAFT * (1 + number % 5)), cut(LOOP), *[turn(call=WRITE)] * (number % 3), *[DONE] * 40 * number]
        put(tmp_path / f"runs/{number:02}/.pi/s.jsonl", pi(*turns, name=str(number)))
    put(tmp_path / "runs/05/torn.jsonl", b'{"type": "session", "id')
    put(tmp_path / "runs/packed.tgz", gzip.compress(tar({f"{n}.jsonl": pi(cut(), name=f"p{n}") for n in range(3)})))
    return tmp_path / "runs"


def everything(archive, state, monkeypatch):
    monkeypatch.setenv("MIDTHOUGHT_HOME", str(state))
    page, piped = state.with_suffix(".html"), pi(cut(), name="piped")
    forms = (["--all"], ["--json", "--by", "folder"], ["--csv", "--html", page])
    printed = [run("scan", archive, "-", FIXTURES / "kilo", *form, stdin=piped).stdout for form in forms]
    with closing(sqlite3.connect(state / "cuts.db")) as database:
        cuts = [re.sub(rb'"noted":[\d.]+', b"", row) for (row,) in database.execute("SELECT entry FROM cuts")]
    return printed, re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "", page.read_text()), cuts


def test_every_output_is_the_same_on_one_core_and_on_three(archive, tmp_path, cores, monkeypatch):
    monkeypatch.setattr(exhibits, "MOST_CHARACTERS", 12 * len(DRAFT))
    cores(1)
    one = everything(archive, tmp_path / "one", monkeypatch)
    cores(3)

    assert everything(archive, tmp_path / "three", monkeypatch) == one
    assert "did not fit" in one[1] and "piped" in one[0][1]
    assert not multiprocessing.active_children()


def readers(costs, read=lambda file, on_progress: [os.getpid()]):
    return dict(workers.read_files(read, costs))


def test_workers_read_large_files_but_no_pipe_and_no_small_scan(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    large = readers({"a": 2**30, "b": 2**30, "-": None})

    assert large["-"] == os.getpid() and len(set(large.values())) == 3
    assert set(readers({"a": 2**20, "b": 2**20}).values()) == {os.getpid()}


def test_progress_counts_every_byte_once(cores):
    def read(file, on_progress):
        on_progress(int(file))
        return []

    cores(3)
    sizes = []
    list(workers.read_files(read, {str(size): size for size in range(1, 101)}, sizes.append))

    assert sum(sizes) == 5_050


@pytest.mark.parametrize("fatal", ["b", "abcd"], ids=["one", "all"])
def test_what_a_killed_worker_left_is_read_once(cores, monkeypatch, fatal):
    def read(file, on_progress):
        yield from range(2)
        if file in fatal and multiprocessing.parent_process():
            signal.raise_signal(signal.SIGKILL)
        yield 2

    cores(2)
    monkeypatch.setattr(workers, "_REPORT_SECONDS", -1)

    assert sorted(workers.read_files(read, dict.fromkeys("abcd", 1))) == [(f, n) for f in "abcd" for n in range(3)]


def test_a_workers_error_is_raised_here_and_only_here(cores, capfd):
    cores(2)
    with pytest.raises(ZeroDivisionError):
        readers({"a": 1, "b": 1}, lambda file, on_progress: [1 / 0])

    assert not capfd.readouterr().err and not multiprocessing.active_children()


def test_a_system_that_allows_no_more_processes_is_no_failure(cores, monkeypatch):
    def refuse():
        raise BlockingIOError

    cores(2)
    monkeypatch.setattr(os, "fork", refuse)

    assert readers({"a": 1, "b": 1}) == {"a": os.getpid(), "b": os.getpid()}


@pytest.mark.slow
def test_workers_that_are_not_forked_give_the_same(archive, tmp_path, cores, monkeypatch):
    scan = partial(run, "scan", archive, "--json", "--html", tmp_path / "page.html")
    cores(1)
    one = scan().stdout
    cores(2)
    monkeypatch.setattr(multiprocessing, "get_context", lambda _, get=multiprocessing.get_context: get("spawn"))
    monkeypatch.setattr(workers, "islice", None)  # so nothing may be left to this process

    assert scan().stdout == one


STUCK = """
import os, time
from midthought.archives.audit import scan, workers
from midthought.cli import main
workers.LEAST_COST_PER_WORKER = 1
scan.read_file = lambda *_: os.write(1, b"reading\\n") and time.sleep(60)
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("send", "number", "said"),
    [(os.killpg, signal.SIGINT, "Aborted!"), (os.kill, signal.SIGTERM, ""), (os.kill, signal.SIGKILL, "")],
    ids=["ctrl-c", "terminated", "killed"],
)
def test_no_worker_outlives_the_scan(archive, send, number, said):
    command = [sys.executable, "-X", "cpu_count=3", "-c", STUCK, "scan", archive]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        assert [process.stdout.readline() for _ in range(3)] == ["reading\n"] * 3
        assert len(psutil.Process(process.pid).children()) == 3
        send(process.pid, number)

        assert process.communicate(timeout=30)[1].strip() == said  # the pipes close once the last worker has gone
