"""The promise, for every kind of failure on every protocol and server: once, and for ever."""

import itertools
import json

import pytest

from midthought.core.record import Outcome
from midthought.testing import Failure, Reply, ToolCall, prose
from midthought.testing.dialects import DIALECTS
from midthought.testing.scenarios import LOOP
from midthought.testing.streams import signature
from tests.support.requests import WRITE, next_request, request
from tests.support.table import Table

HALF = ToolCall("write", '{"path": "hello.txt", "content": "hel')
SHORTENED = ToolCall("write", {"path": "hello.txt"})
MARKUP = '\n<tool_call>\n{"name": "write", "arguments": {"path": "hello.txt"}}\n</tool_call>'

# Each makes a reply from a new thought, and names the verdict that it deserves.
FAILURES = {
    "cut thought": (lambda t: Reply(t, end="cap"), "cut_draft"),
    "cut below the cap": (lambda t: Reply(t, end="limit"), "cut_draft"),
    "cut labelled stop": (lambda t: Reply(t, end="cap", mislabelled=True), "cut_draft"),
    "cut copied into the text": (lambda t: Reply(t, end="cap", copies_thought=True), "cut_draft"),
    "clean stop": (lambda t: Reply(t), "silent"),
    "blank text": (lambda t: Reply(t, "\n\n"), "silent"),
    "nothing at all": (lambda t: Reply(), "silent"),
    "call in the thought": (lambda t: Reply(t + MARKUP), "silent"),
    "call as text": (lambda t: Reply(t, MARKUP), "leaked_call"),
    "call as text after a sentence": (lambda t: Reply(t, "I will write it." + MARKUP[:-12]), "leaked_call"),
    "cut call": (lambda t: Reply(t, calls=(HALF,), end="cap"), "cut_call"),
    "cut call labelled a call": (lambda t: Reply(t, calls=(HALF,), end="cap", mislabelled=True), "cut_call"),
    "cut call that parses": (lambda t: Reply(t, calls=(SHORTENED,), end="cap", mislabelled=True), "cut_call"),
    "cut call after text": (lambda t: Reply(t, "I will write it.", (HALF,), end="cap"), "cut_call"),
    "call that the server cannot parse": (lambda t: Failure(500, "Failed to parse tool call arguments"), "cut_call"),
    "loop": (lambda t: Reply(t + LOOP * 90, end="cap"), "loop"),
    "loop that the server found": (lambda t: Reply(t + " no" * 40, end="repetition"), "loop"),
    "connection dropped": (lambda t: Reply(t, end="drop"), "dropped"),
    "no last event": (lambda t: Reply(t, end="eof"), "dropped"),
    "error event": (lambda t: Reply(t, end="error"), "dropped"),
    "dropped in a call": (lambda t: Reply(t, calls=(HALF,), end="drop"), "dropped"),
}
SERVERS = [(name, wire) for name, dialect in DIALECTS.items() for wire in dialect.wires]

every_case = pytest.mark.parametrize(("plays", "wire"), SERVERS)


def table(kind, plays, times):
    numbers = itertools.count()

    def script(prompt):
        number = next(numbers)
        if prompt.results or (times is not None and number >= times):
            return Reply(prose(20, seed=99), calls=(WRITE,))
        return FAILURES[kind][0](prose(80, seed=number))

    return Table(script, plays, raise_cap=False, max_thinking=8192, answer_room=4096)


def assert_history_is_accepted(guard, wire, body, seen):
    guard.model.script = lambda _: Reply("Good.", "Done.")
    following = guard.play(wire, next_request(wire, body, seen))
    assert following.record.outcome is Outcome.PASSED
    assert len(following.asked) == 1
    return json.dumps(following.asked[0])


@every_case
@pytest.mark.parametrize("kind", FAILURES)
@pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])
def test_a_failure_that_happens_once_ends_in_the_call(kind, plays, wire, stream):
    guard, body = table(kind, plays, times=1), request(wire, stream=stream)
    dialect, verdict = guard.model.dialect, FAILURES[kind][1]

    played = guard.play(wire, body)

    if (kind, plays, wire) == ("error event", "openai", "chat"):  # nothing has come before it, so it is passed on
        assert played.seen.may_retry
        return
    can_continue = wire == "chat" and dialect.prefill != "ignores"
    if kind == "cut call after text" and dialect.drops_cut_call and not can_continue:  # it looks like cut text
        assert (played.seen.text, played.seen.stop) == ("I will write it.", "length")
        return
    assert played.seen.calls == [("write", WRITE.arguments)]
    if played.record.outcome is Outcome.PASSED:  # the stream that we asked for may have been the cause
        assert (kind, stream, played.asked[1:]) == ("call that the server cannot parse", False, [body])
        return
    assert (played.seen.stop, played.record.outcome) == ("calls", Outcome.RESCUED)
    assert len(played.asked) == 2
    can_tell = (
        not dialect.drops_cut_call and not (dialect.hides_thought and wire == "chat") and dialect.labels_responses
    )
    assert played.record.verdict == verdict or not can_tell
    if dialect.signs == "checked":
        assert all(signed == signature(thought) for thought, signed in played.seen.signatures)
        assert prose(80)[:60] not in json.dumps(played.asked), "a sealed thought was quoted"
    replayed = assert_history_is_accepted(guard, wire, body, played.seen)
    assert dialect.hides_thought or replayed.count(LOOP.strip()) <= 2


@every_case
@pytest.mark.parametrize("kind", FAILURES)
def test_a_failure_that_never_ends_is_bounded_and_never_an_empty_success(kind, plays, wire):
    guard, body = table(kind, plays, times=None), request(wire)
    verdict = FAILURES[kind][1]

    played = guard.play(wire, body)

    holds_call = kind == "call in the thought" and (wire, plays) != ("chat", "openai")
    if verdict == "silent" and guard.model.dialect.hides_thought and not holds_call:
        assert (played.story, played.record.outcome) == (["silent hand_back", "silent deliver"], Outcome.EMPTY)
        return
    assert played.seen.error or (played.seen.usable and played.seen.stop == "length")
    assert not played.seen.calls
    assert played.seen.may_retry if verdict == "dropped" else not played.seen.may_retry
    free = sum(attempt.step in ("resume", "continue") for attempt in played.record.attempts)
    assert len(played.asked) - free <= (6 if verdict == "dropped" else 4)
    redone = 2048 + 4096 if guard.model.dialect.hides_thought else 0  # the cut attempt, and a last one at low effort
    assert sum(attempt.output_tokens for attempt in played.record.attempts) <= 8192 + 4096 + redone
