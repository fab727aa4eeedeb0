"""However a file is packed, saved or damaged, it gives the clean result or a reason."""

import bz2
import gzip
import json
import lzma
import sqlite3
from compression import zstd
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midthought.archives.sessions import is_session_file, read_sessions
from midthought.base.errors import UsageError
from tests.sessions.samples import DONE, cut, lines, pi, put, recorded, scan, tar, turn

LOOPED = ["answered", "loop"]
TEXT_FILES = ["claude-code/cut-call.jsonl", "codex/loop.jsonl", "pi/loop.jsonl", "opencode/loop.json"]
TEXT_FILES += ["qwen-code/cut-call.jsonl", "cline/cut-call.json", "mini-swe-agent/cut-call.json"]
TEXT_FILES += ["mini-swe-agent/responses.json", "inspect/cut-call.json"]


def read(path):
    unread = []
    sessions = list(read_sessions(path, on_unread=unread.append))
    return [reply.verdict for session in sessions for reply in session.replies], [file.reason for file in unread]


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["pi/loop.jsonl", "opencode/loop.db"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress, bz2.compress, zstd.compress])
def test_packed_files_are_known_by_their_content(tmp_path, name, pack):
    content = pack(recorded(name))

    assert read(put(tmp_path / "a", content)) == (LOOPED, [])
    assert read(put(tmp_path / "b", pack(tar({"run/x": content})))) == (LOOPED, [])
    assert scan("-", stdin=content)["totals"]["loops"] == 1


def records(content):
    return [json.loads(line) for line in content.splitlines()]


@pytest.mark.parametrize(
    "save",
    [
        lambda content: content.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda content: b"\xef\xbb\xbf" + content,
        lambda content: "\n".join(json.dumps(record, indent=2) for record in records(content)).encode(),
        lambda content: json.dumps(records(content)).encode(),
        lambda content: content.replace(b"I will write", b"I \\ud83d will \xff write"),
        lambda content: content + lines({"type": "future", "message": 5, "id": {}}),
        lambda content: content.replace(b'"cacheRead":0', b'"cacheRead":null'),
    ],
    ids=["powershell", "bom", "indented", "array", "half-characters", "unknown-record", "null"],
)
def test_other_ways_of_saving_a_file(tmp_path, save):
    (session,) = read_sessions(put(tmp_path / "a", save(recorded("pi/loop.jsonl"))))
    assert ([reply.verdict for reply in session.replies], session.damage.records) == (LOOPED, 0)


def test_a_torn_last_line_is_named_and_means_a_kill(tmp_path):
    (session,) = read_sessions(put(tmp_path / "a", pi(DONE, cut()[:200])))
    assert (len(session.replies), session.killed, session.damage.first_reason) == (
        1,
        True,
        "the last line is cut short",
    )


def test_a_truncated_archive_gives_what_it_can_and_the_reason(tmp_path):
    packed = gzip.compress(tar({"a": pi(DONE), "b": recorded("claude-code/loop.jsonl")}))

    verdicts, reasons = read(put(tmp_path / "a", packed[:-2_000]))

    assert verdicts[0] == "answered"
    assert "cut short" in reasons[0]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: pi(DONE) + b"x" * (65 << 20), "longer than the limit of 64 MB"),
        (lambda: gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(pi(DONE)))))), "4 layers"),
        (lambda: pi(DONE[:-2] + b',"deep":' + b"[" * 10**7 + b"]" * 10**7 + b"}\n"), "nested too deeply"),
        (lambda: zstd.compress(pi(DONE)) + zstd.compress(b"x" * 2**20 + b"\n") * 400, "500 times its size"),
        (lambda: pi(DONE) + b"\n" * 10**7, "200,000 of its lines are not records"),
    ],
    ids=["line", "layers", "nesting", "bomb", "noise"],
)
def test_limits_refuse_with_a_reason(tmp_path, make, reason):
    assert reason in read(put(tmp_path / "a", make()))[1][0]


@pytest.fixture
def live(tmp_path):
    """OpenCode's database with its last reply only in the write-ahead log."""
    path = put(tmp_path / "live" / "opencode.db", recorded("opencode/loop.db"))
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(
            "CREATE TEMP TABLE later AS SELECT * FROM message ORDER BY time_created DESC LIMIT 1;"
            "DELETE FROM message WHERE id IN (SELECT id FROM later);"
            "PRAGMA journal_mode = WAL; INSERT INTO message SELECT * FROM later"
        )
        yield path, connection


@pytest.mark.parametrize("kept", [("", "-wal", "-shm"), ("", "-wal")])
def test_a_killed_runs_database_is_read_with_its_log_and_left_as_it_was(tmp_path, live, kept):
    files = {f"opencode.db{suffix}": snapshot(live[0].parent)[f"opencode.db{suffix}"] for suffix in kept}
    for name, content in files.items():
        put(tmp_path / "copy" / name, content)

    assert read(tmp_path / "copy") == (LOOPED, [])
    assert snapshot(tmp_path / "copy") == files
    for members in (files, dict(reversed(files.items()))):
        assert read(put(tmp_path / "runs.tar", tar(members))) == (LOOPED, [])


def test_a_closed_database_gets_no_side_files(live):
    path, connection = live
    connection.close()
    before = snapshot(path.parent)

    assert read(path) == (LOOPED, [])
    assert snapshot(path.parent) == before


@pytest.mark.slow
def test_a_locked_database_does_not_end_the_scan(tmp_path):
    put(tmp_path / "b.jsonl", pi(DONE))
    with closing(sqlite3.connect(put(tmp_path / "a.db", recorded("opencode/loop.db")))) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        assert read(tmp_path) == (["answered"], ["SQLite: database is locked"])


def test_the_library_raises_for_a_bad_session_and_passes_over_other_files(tmp_path):
    put(tmp_path / "run.jsonl", pi(DONE))
    notes = put(tmp_path / "notes.md", b"# Notes\n")
    (tmp_path / "again").symlink_to(tmp_path)

    assert len(list(read_sessions(tmp_path))) == 1
    assert (is_session_file(tmp_path / "run.jsonl"), is_session_file(notes)) == (True, False)
    for path in (notes, tmp_path / "missing"):
        with pytest.raises(UsageError, match=path.name):
            list(read_sessions(path))


JSON_VALUES = st.sampled_from([None, True, -1, 2**70, 1e300, "", "\ud83d", "9999-99", [], [[]], [{}], {}, {"type": 1}])


def places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(child)


@settings(max_examples=200)
@given(st.sampled_from(TEXT_FILES), st.lists(st.tuples(st.integers(0, 10**6), JSON_VALUES), max_size=30))
def test_no_value_in_any_field_ends_a_scan(name, changes):
    content = recorded(name)
    document = [json.loads(content)] if name.endswith(".json") else records(content)
    everywhere = list(places(document))
    for number, value in changes:
        parent, key = everywhere[number * 7919 % len(everywhere)]
        parent[key] = value

    result = scan("-", stdin=lines(*document))

    assert result["sessions"] or result["unread"]


@settings(max_examples=60)
@given(st.sampled_from([*TEXT_FILES, "opencode/loop.db", "llama-server/b9222-serve.log"]), st.data())
def test_no_damage_to_the_bytes_ends_a_scan(name, data):
    content = bytearray(recorded(name))
    for _ in range(3):
        start = data.draw(st.integers(0, len(content)))
        content[start : start + data.draw(st.sampled_from([1, 50, 10**6]))] = data.draw(st.binary(max_size=3))

    result = scan("-", stdin=bytes(content))

    assert result["sessions"] or result["unread"]


@settings(max_examples=50)
@given(st.text(), st.text(min_size=1).filter(lambda text: text.strip() and "<think>" not in text))
def test_any_thought_and_text_come_back_exactly(tmp_path_factory, thought, text):
    (session,) = read_sessions(put(tmp_path_factory.getbasetemp() / "any", pi(turn(thought, text))))
    assert [(reply.thought, reply.text) for reply in session.replies] == [(thought, text)]
