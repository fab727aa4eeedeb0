"""Silence, stalls and deadlines. Time is an input, so nothing here sleeps."""

import pytest

from midthought.testing import Failure, Reply, prose, sequence
from midthought.testing.sentences import tokens
from tests.support import client
from tests.support.requests import WRITE, each_wire, request
from tests.support.table import Table

HEALTHY = Reply("one two three", "Writing it.", (WRITE,))


def pause(before, seconds):
    def meddle(attempt, frames):
        frames = list(frames)
        return [*frames[:before], seconds, *frames[before:]] if attempt == 1 else frames

    return meddle


def fillers(played):
    def is_empty(event):
        delta = event["choices"][0]["delta"] if event.get("choices") else event.get("delta")
        return delta in ("", {"reasoning_content": ""}, {"type": "thinking_delta", "thinking": ""})

    return sum(is_empty(event) for event in client.events(played.body) if event)


@each_wire
def test_a_pause_in_a_thought_gets_an_empty_delta_each_minute_and_nothing_else(wire):
    played = Table(HEALTHY, meddle=pause(4, 185)).play(wire, request(wire))

    theirs = played.upstream[0].split(b"\n\n")
    assert fillers(played) == 3
    assert [frame for frame in played.body.split(b"\n\n") if frame in theirs] == theirs
    assert played.seen.thought == "one two three"


@each_wire
@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_a_pause_at_any_point_leaves_a_valid_reply(wire, plays):
    for before in range(30):
        played = Table(HEALTHY, plays, meddle=pause(before, 130)).play(wire, request(wire))

        assert (played.seen.thought, played.seen.text, len(played.seen.calls)) == ("one two three", "Writing it.", 1)
        assert played.seen.usage[0] > 100


@each_wire
@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_a_long_prompt_is_waited_out_with_no_id_and_no_block_of_ours(wire, plays):
    played = Table(HEALTHY, plays, meddle=pause(0, 1000)).play(wire, request(wire))

    assert played.body == b": keep-alive\n\n" * 16 + played.upstream[0]


def test_codex_is_kept_waiting_by_events_since_comments_do_not_count_for_it():
    played = Table(HEALTHY, meddle=pause(0, 125)).play(
        "responses", request("responses"), {"user-agent": "codex_exec/1"}
    )

    assert played.body == b'event: ping\ndata: {"type":"ping"}\n\n' * 2 + played.upstream[0]


@pytest.mark.parametrize(
    ("plays", "seconds", "deltas"), [("llama.cpp", 400, 0), ("llama.cpp", 610, 3), ("anthropic", 610, 0)]
)
def test_claude_code_gets_an_empty_thought_only_when_it_would_otherwise_give_up(plays, seconds, deltas):
    guard = Table(HEALTHY, plays, meddle=pause(0, seconds))

    played = guard.play("messages", request("messages"), {"user-agent": "claude-cli/2.1"})

    assert (fillers(played), played.seen.thought, len(played.seen.calls)) == (deltas, "one two three", 1)


@each_wire
@pytest.mark.parametrize("thought", ["", "Go."])
def test_while_a_call_is_held_the_client_hears_something_every_two_seconds(wire, thought):
    guard = Table(Reply(thought, calls=(WRITE,)))
    exchange = guard.open(wire, request(wire))
    *frames, _ = guard.model.respond("POST", exchange.context.path, exchange.start().body).frames
    start = next(number for number, frame in enumerate(frames) if b'"write"' in frame)

    heard = [exchange.feed(frame) + exchange.tick(second) for second, frame in enumerate(frames, 1)]

    assert all(heard[start + 1 :])


def test_a_reply_that_does_not_stream_is_waited_for_as_long_as_the_client_waits():
    exchange = Table(HEALTHY).open("chat", request("chat", stream=False))
    exchange.start()

    assert exchange.tick(10**6).isspace()


@each_wire
def test_a_held_call_does_not_leave_the_client_in_silence(wire):
    def slowly(_, frames):
        return [step for frame in frames for step in (frame, 20)]

    played = Table(Reply("Go.", calls=(WRITE,)), meddle=slowly).play(wire, request(wire))

    assert fillers(played) >= 2 and played.seen.calls


@each_wire
@pytest.mark.parametrize(("status", "retryable"), [(503, True), (401, False)])
def test_once_filler_has_sent_a_200_an_upstream_error_goes_in_the_stream(wire, status, retryable):
    guard = Table(sequence(Failure(status)), "llama.cpp", raise_cap=False)
    exchange = guard.open(wire, request(wire))
    exchange.start()

    body = exchange.tick(61) + exchange.replied(status, b'{"error": {"message": "Busy."}}').send

    seen = client.read(wire, 200, body)
    assert seen.may_retry is retryable and seen.error["message"].endswith("Busy.")


@each_wire
def test_an_upstream_that_stalls_for_an_hour_counts_as_dropped(wire):
    played = Table(HEALTHY, "llama.cpp", meddle=pause(4, 10**5)).play(wire, request(wire))

    assert played.story == ["dropped resume", "answered deliver"]
    assert played.seen.thought == "one two three"


@each_wire
@pytest.mark.parametrize(("plays", "step"), [("llama.cpp", "close"), ("unknown", "hand_back")])
def test_a_deadline_closes_the_thought_early_enough_for_the_answer(wire, plays, step):
    def ten_a_second(_, frames):
        return (item for n, frame in enumerate(frames) for item in ((frame, 1) if n % 10 == 0 else (frame,)))

    guard = Table(Reply(prose(9000), calls=(WRITE,)), plays, meddle=ten_a_second, deadline=600)

    played = guard.play(wire, request(wire, cap=32_000))

    assert played.story == [f"cut_draft {step}", "answered deliver"]
    assert 400 < guard.now < 600
    assert len(tokens(played.seen.thought)) > 4000


@pytest.mark.parametrize(("thought", "verdict"), [(prose(2000), "cut_draft"), ("Is it so? It is. " * 400, "loop")])
def test_a_very_slow_model_is_stopped_as_early_as_a_quick_one(thought, verdict):
    def slowly(_, frames):
        return (step for frame in frames for step in (frame, 1))

    slow, quick = (
        Table(Reply(thought, calls=(WRITE,)), "llama.cpp", meddle=pace, max_thinking=900).play("chat", request("chat"))
        for pace in (slowly, None)
    )

    assert slow.record.verdict == verdict
    assert slow.record.attempts[0].output_tokens <= quick.record.attempts[0].output_tokens < 1000


def test_a_deadline_also_stops_a_hand_back_that_thinks_again():
    def ten_a_second(_, frames):
        return (item for n, frame in enumerate(frames) for item in ((frame, 1) if n % 10 == 0 else (frame,)))

    script = sequence(Reply(prose(50, seed=1), end="cap"), Reply(prose(9000)), Reply(calls=(WRITE,)))
    guard = Table(script, meddle=ten_a_second, deadline=600)

    assert guard.play("chat", request("chat")).seen.calls and guard.now < 600
