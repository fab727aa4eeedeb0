"""Qwen Code, Kilo, Cline, mini-swe-agent and Inspect, as recorded from the real programs."""

import gzip
import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midthought.archives.sessions import read_sessions
from midthought.archives.sessions.packing import opened_zip
from tests.sessions.samples import lines, put, recorded, run, scan, tar

A, CUT, SILENT = "answered", "cut_draft", "silent"
RECORDED = {
    "qwen-code/healthy.jsonl": ([A], 0),
    "qwen-code/cut-thought.jsonl": ([CUT] * 5, 3),
    "qwen-code/cut-call.jsonl": (["cut_call", A], 0),
    "qwen-code/cut-text.jsonl": (["cut_text"], 0),
    "qwen-code/clean-empty.jsonl": ([SILENT] * 5, 3),
    "qwen-code/error.jsonl": (["dropped"], 3),
    "kilo/healthy.db": ([A], 0),
    "kilo/cut-thought.db": ([CUT], 3),
    "cline/healthy.json": ([A], 0),
    "cline/cut-thought.json": (["unknown"] + [CUT] * 4, 3),
    "cline/cut-call.json": (["cut_call", A], 0),
    "cline/clean-empty.json": ([SILENT] * 3 + ["dropped"], 3),
    "cline/error.json": (["dropped"], 3),
    "mini-swe-agent/healthy.json": ([A], 0),
    "mini-swe-agent/cut-thought.json": ([CUT] * 3, 3),
    "mini-swe-agent/cut-call.json": (["cut_call", A], 0),
    "mini-swe-agent/clean-empty.json": ([SILENT] * 3, 3),
    "mini-swe-agent/error.json": (["dropped"], 3),
    "mini-swe-agent/responses.json": ([CUT, A], 0),
}
SAMPLES = {
    "healthy": [A],
    "tool": [A, A],
    "cut-thought": [CUT],
    "loop": ["loop"],
    "cut-text": ["cut_text"],
    "cut-call": ["cut_call", A],
    "clean-empty": [SILENT],
    "error": ["dropped"],
}
EVAL = recorded("inspect/quiz.eval")


def verdicts(session):
    return [reply.verdict for reply in session.replies]


def members():
    with opened_zip(io.BytesIO(EVAL)) as archive:
        return {name: json.loads(archive.read(name)) for name in archive.namelist()}


@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_session(tmp_path, name):
    path, (after_the_write, code) = put(tmp_path / "file", recorded(name)), RECORDED[name]

    (session,) = read_sessions(path)

    assert (session.harness, verdicts(session)) == (name.split("/")[0], [A, *after_the_write])
    assert "hello.txt" in session.writes()[0].arguments
    assert (session.killed, session.damage.records, run("check", path).exit_code) == (False, 0, code)


@pytest.mark.parametrize("name", ["kilo/cut-thought.db", "cline/cut-thought.json", "mini-swe-agent/cut-thought.json"])
def test_the_cut_thought_is_there(tmp_path, name):
    assert "def merge(pairs):" in run("show", put(tmp_path / "file", recorded(name)), "--thought").stdout


def test_what_these_files_cannot_tell_is_null():
    qwen = scan("-", stdin=recorded("qwen-code/cut-thought.jsonl"))["totals"]
    cline = scan("-", stdin=recorded("cline/cut-call.json"))["totals"]

    assert (qwen["cap_hits"], qwen["drafts"], qwen["loops"]) == (5, None, None)
    assert (cline["cap_hits"], cline["largest_reply_tokens"]) == (None, None)


def as_json_log():
    parts = members()
    samples = [sample for name, sample in parts.items() if name.startswith("samples/")]
    return json.dumps(parts["header.json"] | {"samples": samples}, indent=2).encode()


@pytest.mark.parametrize("content", [EVAL, gzip.compress(tar({"logs/a.eval": EVAL})), as_json_log()], ids=range(3))
def test_each_sample_of_an_eval_is_a_session_and_its_grader_is_left_out(tmp_path, content):
    sessions = {each.id.removesuffix("_epoch_1"): each for each in read_sessions(put(tmp_path / "file", content))}

    assert {name: verdicts(session) for name, session in sessions.items()} == SAMPLES
    (reply,) = sessions["cut-thought"].replies
    assert "def merge(pairs):" in reply.thought and (reply.cap, reply.output_tokens) == (1_024, 1_024)


def other_zip():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("samples/a.json", "{}")
    return packed.getvalue()


BARE_REPLY = {"type": "assistant", "session_id": "s", "message": {"role": "assistant", "content": "API Error"}}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (recorded("qwen-code/stream.jsonl"), "Qwen Code's JSON output"),
        (lines(BARE_REPLY), "Claude Code did not write it"),
        (lines({"sessionId": "s", "messages": [{"type": "gemini", "content": "Done."}]}), "not a session file"),
        (other_zip(), "unzip it"),
        (EVAL[:-200], "still being written"),
    ],
    ids=["qwen-stream", "claude-like", "cline-like", "zip", "torn-eval"],
)
def test_a_look_alike_is_refused(content, reason):
    answer = run("check", "-", stdin=content)
    assert answer.exit_code == 2 and reason in answer.stdout


def test_mini_swe_agent_that_rejected_every_answer_or_ran_out_of_steps_did_not_succeed():
    trajectory = json.loads(recorded("mini-swe-agent/clean-empty.json"))
    trajectory["messages"][-2]["extra"]["response"]["choices"][0]["message"]["content"] = "It is done."
    assert run("check", "-", stdin=json.dumps(trajectory)).exit_code == 3

    trajectory["info"]["exit_status"] = "LimitsExceeded"
    del trajectory["messages"][4:]
    assert run("check", "-", stdin=json.dumps(trajectory)).exit_code == 2


@settings(max_examples=40)
@given(st.integers(0, len(EVAL)), st.binary(min_size=1, max_size=4))
def test_no_damage_to_an_eval_ends_a_scan(at, noise):
    result = scan("-", stdin=EVAL[:at] + noise + EVAL[at + len(noise) :])
    assert result["sessions"] or result["unread"]
