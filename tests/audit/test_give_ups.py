"""A turn that the guard gave up has the same cause in a harness's files as in the journal, and counts once."""

import json
from contextlib import closing

import pytest

from midthought.archives.journal.store import default_path
from midthought.archives.journal.writer import Journal
from midthought.archives.sessions import find_cut, read_sessions
from midthought.archives.sessions.following import Follower
from midthought.core.policy import words
from midthought.core.record import AttemptRecord, Outcome, TurnRecord
from midthought.core.verdict import Verdict
from midthought.guard.stall import StallAlarm
from midthought.guard.watch.watcher import Watcher
from tests.sessions.samples import DONE, DRAFT, LIST, LOOP, claude, lines, pi, put, run, scan, turn

NOW = 1_700_000_000
KEPT_THINKING = words.give_up(words.KEPT_THINKING, saved=True)["message"]
SAID_NOTHING = words.give_up(words.SAID_NOTHING)["message"]
THINKING = {"type": "thinking", "thinking": DRAFT}


def failed(error, thought=DRAFT, **more):
    return turn(thought, tokens=0, prompt=0, stop="error", errorMessage=error, **more)


def in_claude(error):
    text = {"type": "text", "text": f"API Error: {error}"}
    return lines(claude(1, THINKING), claude(2, text, "stop_sequence", model="<synthetic>", error="unknown"))


def in_codex(error):
    return lines(
        {"type": "session_meta", "payload": {"id": "s"}},
        {"type": "event_msg", "payload": {"type": "task_complete", "error": {"message": error}}},
    )


def in_opencode(error):
    return lines({"type": "error", "sessionID": "s", "error": {"name": "APIError", "data": {"message": error}}})


def in_cline(error):
    shown = {"role": "assistant", "content": error, "metadata": {"displayOnly": True, "displayRole": "error"}}
    return lines({"agent": "lead", "sessionId": "s", "messages": [{"role": "assistant", "content": [THINKING]}, shown]})


def in_mini(error):
    ending = {"role": "exit", "extra": {"exception_str": f"litellm.NotFoundError: OpenAIException - {error}"}}
    return lines({"trajectory_format": "mini-swe-agent-1.1", "messages": [ending]})


def in_inspect(error):
    event = {"event": "model", "error": repr(ValueError(f"Error code: 400 - { ({'message': error}) }"))}
    return lines({"id": 1, "epoch": 1, "target": "", "events": [event]})


def qwen_prompt(second):
    record = {"type": "user", "parentUuid": None, "sessionId": "s", "timestamp": f"2026-01-01T00:00:0{second}Z"}
    return lines(record | {"message": {"parts": [{"text": "Go."}]}})


def qwen_error(error):
    event = {"event.name": "qwen-code.api_error", "prompt_id": "s########0", "error_message": error}
    record = {"type": "system", "sessionId": "s", "timestamp": "2026-01-01T00:00:02Z"}
    return lines(record | {"systemPayload": {"uiEvent": event}})


FORMATS = {
    "pi": lambda error: pi(failed(error)),
    "claude-code": in_claude,
    "codex": in_codex,
    "opencode": in_opencode,
    "cline": in_cline,
    "mini-swe-agent": in_mini,
    "inspect": in_inspect,
    "qwen-code": lambda error: qwen_prompt(1) + qwen_error(error),
}
CAUSES = {
    words.KEPT_THINKING: ("cut_draft", 1),
    words.SMALL_CAP: ("cut_draft", 1),
    words.OUT_OF_TIME: ("cut_draft", 1),
    words.KEPT_REPEATING: ("loop", 0),
    words.CALL_CUT: ("cut_call", None),
    words.CALL_AS_TEXT: ("leaked_call", 0),
    words.SAID_NOTHING: ("silent", 0),
    words.NO_ROOM: ("context_full", 0),
}


@pytest.mark.parametrize("harness", FORMATS)
def test_each_cause_is_read_from_each_format(tmp_path, harness):
    for cause, (verdict, cap_hits) in CAUSES.items():
        path = put(tmp_path / "s", FORMATS[harness](words.give_up(cause, saved=True)["message"]))

        (session,) = scan(path)["sessions"]

        assert (session["harness"], session["cause"], session["cap_hits"]) == (harness, verdict, cap_hits)
        assert (session["turns"], session["tokens_lost"], session["inexact_turns"]) == (1, None, 1)
        assert json.loads(run("check", "--json", path).stdout)["verdict"] == verdict


@pytest.mark.parametrize("harness", FORMATS)
def test_watch_names_the_cause_and_its_cut_opens(tmp_path, harness):
    path = put(tmp_path / "s", FORMATS[harness](SAID_NOTHING))
    follower, watcher = Follower([str(tmp_path)], since=0), Watcher(StallAlarm(), 0, from_start=True)

    (event,) = [event for _ in range(2) for update in follower.poll(True) for event in watcher.update(update, 0)]

    assert "silent, ? tokens" in event.message
    assert find_cut(f"{path}#{event.details['id']}").verdict == "silent"


def test_the_wording_of_the_first_release_fails_the_gates():
    error = "midthought: the model kept thinking and gave no answer. Its thought is saved: run `midthought show`."

    result = run("scan", "-", "--fail-on", "cap-hits,reasoning-only", stdin=pi(failed(error)))

    assert (result.exit_code, result.stderr) == (3, "midthought: failing on cap-hits (1), reasoning-only (1)\n")
    assert scan("-", stdin=pi(failed(error, LOOP)))["sessions"][0]["cause"] == "loop"


def test_only_the_guards_own_error_counts(tmp_path):
    quoting = words.retryable(f"cannot parse: {KEPT_THINKING}")["message"]
    session = pi(turn(KEPT_THINKING, call=LIST, result=KEPT_THINKING), turn(text=KEPT_THINKING), failed(quoting))
    put(tmp_path / "a", session)
    put(tmp_path / "b", lines(claude(1, {"type": "text", "text": f"API Error: {KEPT_THINKING}"}, "end_turn", 9)))

    verdicts = [reply.verdict for session in read_sessions(tmp_path) for reply in session.replies]

    assert verdicts == ["answered", "answered", "dropped", "answered"]


def test_a_give_up_does_not_take_the_reply_to_an_earlier_request(tmp_path):
    answer, error = in_claude(KEPT_THINKING).splitlines(keepends=True)
    prompt = lines({"type": "user", "message": {"role": "user", "content": "Go on."}, "sessionId": "main"})

    (session,) = read_sessions(put(tmp_path / "s", answer + prompt + error))

    assert [reply.verdict for reply in session.replies] == ["unknown", "cut_draft"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_qwen_codes_telemetry_is_read_in_order_from_beside_its_chat(tmp_path, encoding):
    put(tmp_path / "s.telemetry.json", qwen_error(SAID_NOTHING).decode().encode(encoding))
    for chat, is_waiting in ((qwen_prompt(1), False), (qwen_prompt(1) + qwen_prompt(3), True)):
        put(tmp_path / "s.jsonl", chat)

        (session,) = scan(tmp_path)["sessions"]

        assert (session["cause"], session["killed"]) == ("silent", is_waiting)


def test_an_estimate_is_marked():
    table = run("scan", "-", stdin=pi(failed("socket closed", "abc " * 500))).stdout

    assert "gave nothing: ~500 tokens" in table


def write_turns(*turns):
    with closing(Journal(default_path())) as journal:
        for number, fields in enumerate(turns):
            same = {"wire": "chat", "model": "m", "server": "unknown", "session": "s"}
            journal.write(TurnRecord(id=f"{number:08x}", started=NOW + number, **same, **fields), "")


SILENCE = AttemptRecord(verdict=Verdict.SILENT, output_tokens=100)
GAVE_UP = {"outcome": Outcome.GAVE_UP, "attempts": [SILENCE] * 4}
RESCUED = {"outcome": Outcome.RESCUED, "attempts": [SILENCE], "delivered_tokens": 160}


@pytest.mark.parametrize(
    ("guarded", "saved", "runs", "causes"),
    [
        (GAVE_UP, failed(SAID_NOTHING), 2, {"silent": 1}),
        (RESCUED, turn(text="Done.", tokens=160), 2, {}),
        (GAVE_UP, failed(SAID_NOTHING, model="another"), 3, {"silent": 2}),
    ],
    ids=["given-up", "rescued", "another-model"],
)
def test_a_troubled_run_counts_once_beside_its_journal(tmp_path, guarded, saved, runs, causes):
    write_turns(guarded)
    put(tmp_path / "a", pi(saved, name="a"))
    put(tmp_path / "neighbour", pi(DONE, name="b"))

    totals = scan(tmp_path, default_path())["totals"]["runs"]

    assert (totals["total"], totals["causes"]) == (runs, causes)


def test_a_retry_that_was_failed_at_once_keeps_the_cause():
    write_turns(GAVE_UP, {"outcome": Outcome.GAVE_UP, "repeated": True})

    assert scan(default_path())["totals"]["runs"]["causes"] == {"silent": 1}
