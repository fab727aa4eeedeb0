"""Silence, stalls and deadlines. Time is an input, so nothing here sleeps."""

import pytest

from midthought.testing import Failure, Reply, prose, sequence
from midthought.testing.prose import tokens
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
def test_a_long_prompt_is_waited_out_in_an_open_thought(wire):
    assert fillers(Table(HEALTHY, "llama.cpp", meddle=pause(0, 125)).play(wire, request(wire))) == 2


def test_where_signatures_are_checked_no_block_is_opened_for_filler():
    played = Table(HEALTHY, "anthropic", meddle=pause(0, 125)).play("messages", request("messages"))

    assert played.body.count(b"event: ping") == 2
    assert len(played.seen.replay[0]["content"]) == 3 and len(played.seen.signatures) == 1


@each_wire
def test_a_held_call_does_not_leave_the_client_in_silence(wire):
    def slowly(_, frames):
        return [step for frame in frames for step in (frame, 20)]

    played = Table(Reply("Go.", calls=(WRITE,)), meddle=slowly).play(wire, request(wire))

    assert fillers(played) >= 2 and played.seen.calls


@each_wire
@pytest.mark.parametrize(("status", "retryable"), [(503, True), (401, False)])
def test_once_filler_has_sent_a_200_an_upstream_error_goes_in_the_stream(wire, status, retryable):
    guard = Table(sequence(Failure(status)), "llama.cpp")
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
