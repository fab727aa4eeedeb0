"""`midthought watch`, as a process that follows growing files."""

import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midthought.sessions import read_sessions
from midthought.sessions.following import Follower
from midthought.stall import StallAlarm
from midthought.watch.watcher import Watcher
from tests.sessions.samples import DONE, DRAFT, LIST, LOOP, WRITE, cut, pi, put, recorded, run, turn


class Watch:
    def __init__(self, process):
        self.process = process

    def next(self):
        """The limit only keeps a failure from hanging."""
        return json.loads(ThreadPoolExecutor(1).submit(self.process.stdout.readline).result(30))


@pytest.fixture
def start():
    def start(*command, **streams):
        process = running.enter_context(subprocess.Popen([sys.executable, *map(str, command)], text=True, **streams))
        running.callback(process.kill)
        return process

    with ExitStack() as running:
        yield start


@pytest.fixture
def watch(start):
    def watch(*arguments):
        process = start("-m", "midthought", "watch", *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert "watching" in process.stderr.readline()
        return Watch(process)

    return watch


@pytest.fixture
def harness(start):
    return start("-c", "import time; time.sleep(120)")


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


def test_new_cuts_are_reported_from_old_and_new_files_and_can_be_opened(tmp_path, watch):
    old = put(tmp_path / "old.jsonl", pi(cut(LOOP)))
    watching = watch(tmp_path)

    append(old, DONE + cut())
    first = watching.next()
    put(tmp_path / "later/new.jsonl", recorded("codex/loop.jsonl"))

    assert (first["event"], first["verdict"], first["file"]) == ("cut", "cut_draft", str(old))
    assert watching.next()["verdict"] == "loop"
    assert DRAFT in run("show", first["id"]).stdout


def test_two_loops_stop_the_process_and_the_command_hears_each_event(tmp_path, watch, harness):
    heard, trap = tmp_path / "heard", tmp_path / "trap"
    session = tmp_path / "runs/s.jsonl"
    watching = watch(session, "--pid", harness.pid, "--on-event", f"cat >> {heard}")

    put(session, pi(cut(), cut(LOOP, model=f"$(touch {trap})'; touch {trap}; '")))
    events = [watching.next(), watching.next()]
    assert harness.poll() is None
    append(session, cut(LOOP))
    events += [watching.next(), watching.next()]

    assert [event["event"] for event in events] == ["cut", "cut", "cut", "stop"]
    assert (watching.process.wait(30), harness.wait(30)) == (4, -15)
    assert [json.loads(line) for line in heard.read_text().splitlines()] == events
    assert not trap.exists()


def test_it_ends_with_the_process_after_reading_its_last_words(tmp_path, watch, harness):
    watching = watch(tmp_path, "--pid", harness.pid)

    put(tmp_path / "s.jsonl", pi(cut()))
    harness.kill()

    assert watching.next()["verdict"] == "cut_draft"
    assert watching.process.wait(30) == 0


def test_a_stall_warns_and_with_the_setting_stops_the_run(tmp_path, watch, harness):
    warning, stopping = watch(tmp_path), watch(tmp_path, "--pid", harness.pid, "--stop-on-stall")

    put(tmp_path / "coder.jsonl", pi(*[turn(call=LIST)] * 9))

    assert "coder.jsonl called bash 8 times with the same result" in warning.next()["message"]
    assert [stopping.next()["event"], stopping.next()["reason"]] == ["stall", "stall"]
    assert (stopping.process.wait(30), harness.wait(30), warning.process.poll()) == (4, -15, None)


def test_with_a_workspace_a_write_that_changes_nothing_is_no_progress(tmp_path, watch):
    source, session = put(tmp_path / "work/a.py", b""), put(tmp_path / "work/runs/s", pi())
    watching = watch(session.parent, "--workspace", source.parent, "--stall-tokens", 2_500)

    append(session, turn(call=WRITE) + cut(tokens=100))
    assert watching.next()["event"] == "cut"
    append(source, b"changed")
    append(session, b"".join(turn(call=("write", {"path": str(n)}), tokens=99) for n in range(3)))

    assert watching.next()["tokens"] == 3 * 1_100


def test_opencodes_live_database(tmp_path, watch):
    path = put(tmp_path / "opencode.db", recorded("opencode/loop.db"))
    with closing(sqlite3.connect(path, isolation_level=None)) as opencode:
        opencode.executescript(
            "PRAGMA journal_mode = WAL;"
            "CREATE TEMP TABLE later AS SELECT * FROM message ORDER BY time_created DESC LIMIT 1;"
            "DELETE FROM message WHERE id IN (SELECT id FROM later)"
        )
        watching = watch(path)

        opencode.execute("INSERT INTO message SELECT * FROM later")

        assert watching.next()["verdict"] == "loop"


def test_it_refuses_a_process_that_is_gone_or_is_its_own(tmp_path):
    assert "no process" in run("watch", tmp_path, "--pid", 2**30).stderr
    assert "stop this watch too" in run("watch", tmp_path, "--pid", os.getpid()).stderr


def follow(folder):
    follower, watcher = Follower([str(folder)], since=0), Watcher(StallAlarm(), since=0)
    return lambda now=0: [event for update in follower.poll(thorough=True) for event in watcher.update(update, now)]


def test_the_stalled_team_replayed_through_its_files(tmp_path):
    poll, events = follow(tmp_path), []
    put(tmp_path / "coder", pi(turn(call=WRITE)))
    talkers = [put(tmp_path / name, pi()) for name in ("lead", "planner", "reviewer", "tester")]
    for minute in range(25):
        append(tmp_path / "coder", cut(tokens=16_384) if minute < 4 else b"")
        for seat in talkers:
            append(seat, turn(text=f"Any news, at {minute}?", prompt=28_000, tokens=250))
        events += poll(60 * minute) + poll(60 * minute)

    stall = next(event.details for event in events if event.event == "stall")
    assert stall["seat"].endswith("coder")
    assert stall["tokens"] < 700_000


@settings(max_examples=40)
@given(st.sampled_from(["claude-code/loop", "claude-code/cut-call", "codex/cut-call", "pi/cut-call"]), st.data())
def test_a_file_written_in_any_pieces_gives_the_cuts_that_a_scan_finds(tmp_path_factory, name, data):
    content, folder = recorded(f"{name}.jsonl"), tmp_path_factory.mktemp("pieces")
    edges = sorted(data.draw(st.sets(st.integers(1, len(content) - 1), max_size=12)))
    poll, events = follow(folder), []
    for start, end in zip([0, *edges], [*edges, len(content)], strict=True):
        append(folder / "s", content[start:end])
        events += poll()
    events += poll()

    (session,) = read_sessions(folder)
    expected = [(session.cut_id(reply), reply.verdict) for reply in session.replies if reply.is_cut]
    assert [(event.details["id"], event.details["verdict"]) for event in events] == expected
