"""`midthought watch`, as a process that follows growing files."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.session_files import FORMATS, write_session
from midthought.archives.sessions import read_sessions
from midthought.archives.sessions.following import Follower
from midthought.guard.stall import StallAlarm
from midthought.guard.watch.watcher import Watcher
from tests.sessions import samples
from tests.sessions.samples import DONE, DRAFT, LIST, LOOP, WRITE, claude, lines, pi, put, recorded, run

LATER = "2100-01-01T00:00:00Z"
cut, turn = partial(samples.cut, ended=LATER), partial(samples.turn, ended=LATER)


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


@pytest.mark.slow
def test_new_cuts_are_reported_from_old_and_new_files_and_can_be_opened(tmp_path, watch):
    old = put(tmp_path / "old.jsonl", pi(samples.cut(LOOP)))
    watching = watch(tmp_path)

    append(old, DONE + cut())
    first = watching.next()
    put(tmp_path / "later/new.jsonl", re.sub(rb'"20\d\d-', b'"2100-', recorded("codex/loop.jsonl")))

    assert (first["event"], first["verdict"], first["file"]) == ("cut", "cut_draft", str(old))
    assert watching.next()["verdict"] == "loop"
    assert DRAFT in run("show", first["id"]).stdout


@pytest.mark.slow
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


@pytest.mark.slow
def test_with_a_workspace_a_write_that_changes_nothing_is_no_progress(tmp_path, watch):
    source, session = put(tmp_path / "work/a.py", b""), put(tmp_path / "work/runs/s", pi())
    watching = watch(session.parent, "--workspace", source.parent, "--stall-tokens", 250)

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
    follower, watcher = Follower([str(folder)], since=0), Watcher(StallAlarm(), 0, from_start=True)
    return lambda now=0: [event for update in follower.poll(thorough=True) for event in watcher.update(update, now)]


def test_the_stalled_team_replayed_through_its_files(tmp_path):
    poll, events = follow(tmp_path), []
    put(tmp_path / "coder", pi(turn(call=WRITE)))
    talkers = [put(tmp_path / name, pi(name=name)) for name in ("lead", "planner", "reviewer", "tester")]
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


UNTIMED_LOOPS = lines(*(claude(n, {"type": "thinking", "thinking": LOOP}, "max_tokens", 1_024) for n in (1, 2)))
OLD_LOOPS = pi(samples.cut(LOOP), samples.cut(LOOP))
MOVES = {
    "copied": lambda path: put(path.with_name("copy"), path.read_bytes()),
    "renamed": lambda path: path.rename(path.with_name("renamed")),
    "rewritten": lambda path: path.write_bytes(b"starting\n" + path.read_bytes()),
    "replaced": lambda path: put(path.with_name("new"), path.read_bytes()).replace(path),
}


def watcher_after(path, steps, from_start=False):
    began = time.time() + 1
    follower, watcher = (
        Follower([str(path.parent)], 0 if from_start else began),
        Watcher(StallAlarm(), began, from_start),
    )
    events = []
    for step in (lambda _: None, *steps):
        step(path)
        events += [event for _ in range(2) for update in follower.poll(True) for event in watcher.update(update, 0)]
    return watcher, events


@pytest.mark.parametrize("from_start", [False, True])
@pytest.mark.parametrize("content", [OLD_LOOPS, UNTIMED_LOOPS], ids=["timed", "untimed"])
@pytest.mark.parametrize("move", MOVES)
def test_loops_from_before_the_run_never_count(tmp_path, move, content, from_start):
    watcher, events = watcher_after(put(tmp_path / "s", content), [MOVES[move]], from_start)

    assert watcher.loops == 0
    if from_start or content is OLD_LOOPS or move == "renamed":
        assert len(events) == 2 * from_start


@pytest.mark.parametrize("move", MOVES)
def test_a_live_loop_counts_once(tmp_path, move):
    watcher, events = watcher_after(put(tmp_path / "s", pi()), [partial(append, content=cut(LOOP)), MOVES[move]])
    assert (watcher.loops, len(events)) == (1, 1)


def test_records_saved_as_one_array_are_followed(tmp_path):
    array = json.dumps([json.loads(line) for line in pi(cut()).splitlines()]).encode()
    _, events = watcher_after(put(tmp_path / "s", b""), [partial(put, content=array)])
    assert [event.details["verdict"] for event in events] == ["cut_draft"]


def test_a_file_that_is_overwritten_with_a_longer_run_is_read_from_its_start(tmp_path):
    runs = [pi(cut()), pi(*[cut(LOOP)] * 3, name="s2")]
    _, events = watcher_after(put(tmp_path / "s", b""), [partial(put, content=each) for each in runs])
    assert [event.details["verdict"] for event in events] == ["cut_draft", "loop", "loop", "loop"]


@pytest.mark.parametrize("depth", [2_000, 45_000, 100_000])
def test_deeply_nested_arguments_cost_at_most_their_own_record(tmp_path, depth):
    deep = turn(call=("bash", {"command": "ls", "deep": 0})).replace(b":0}", b":%b%b}" % (b"[" * depth, b"]" * depth))
    _, events = watcher_after(put(tmp_path / "s", pi(deep, cut())), [], from_start=True)
    assert [event.details["verdict"] for event in events] == ["cut_draft"]


@pytest.mark.parametrize("harness", FORMATS)
def test_each_added_turn_is_reported_once_in_any_format(tmp_path, harness):
    poll, events = follow(tmp_path), []
    for cuts in range(4):
        file = write_session(tmp_path, harness, 12, cuts)
        events += poll() + poll()

    expected = [session.cut_id(each) for session in read_sessions(file) for each in session.replies if each.is_cut]
    assert [event.details["id"] for event in events] == expected and len(expected) == 3


@pytest.mark.parametrize(("harness", "replies"), [("Kilo", 2), ("Inspect", 1)])
def test_an_added_turn_does_not_cost_a_reading_of_the_others(tmp_path, harness, replies):
    follower = Follower([str(write_session(tmp_path, harness, 30, 0))], since=0)
    before = [reply for update in follower.poll(True) for reply in update.session.replies]
    write_session(tmp_path, harness, 30, 1)

    after = [reply for update in follower.poll(True) for reply in update.session.replies]

    assert len(set(map(id, after)) - set(map(id, before))) == replies


def test_a_large_file_is_followed_in_bounded_memory(tmp_path):
    path = put(tmp_path / "s", pi(*(turn(f"{n} {DRAFT * 12}", "Done.") for n in range(1_500)), cut(LOOP)))
    tracemalloc.start()
    try:
        watcher, _ = watcher_after(path, [], from_start=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert watcher.loops == 1
    assert peak < 15e6 < path.stat().st_size / 3


@pytest.mark.parametrize(
    ("name", "cuts"),
    [
        ("opencode/loop.json", 1),
        ("cline/cut-thought.json", 4),
        ("mini-swe-agent/cut-thought.json", 3),
        ("inspect/quiz.eval", 5),
    ],
)
def test_a_document_that_is_written_anew_gives_each_cut_once(tmp_path, name, cuts):
    content = recorded(name)
    poll, events = follow(tmp_path), []
    for version in (content[:500], content, content[:900], content + b"\n"):
        put(tmp_path / "s", version)
        events += poll()

    assert [event.event for event in events + poll()] == ["cut"] * cuts
