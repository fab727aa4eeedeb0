"""Removing the cause: a larger cap, and a budget that leaves room."""

import pytest

from midthought.testing import Failure, Reply, prose, sequence
from midthought.testing.dialects import DIALECTS
from tests.support.requests import CAP_FIELDS, WRITE, each_wire, request
from tests.support.table import Table

SHORT, LONG = Reply(prose(30), calls=(WRITE,)), Reply(prose(3000), calls=(WRITE,))


def caps(played):
    return [each.get(CAP_FIELDS[played.wire]) for each in played.asked]


@each_wire
@pytest.mark.parametrize("plays", ["llama.cpp", "vllm", "sglang", "ollama", "lm-studio"])
def test_a_self_hosted_server_gets_the_larger_cap_up_front(wire, plays):
    played = Table(LONG, plays).play(wire, request(wire))

    assert (caps(played), played.story) == ([65_536], ["answered deliver"])


def test_a_hosted_model_gets_it_after_its_first_cut_and_for_an_hour():
    guard = Table(SHORT, "deepseek")
    before = guard.play("chat", request("chat"))
    guard.model.script = lambda _: LONG
    guard.play("chat", request("chat"))
    guard.model.script = lambda _: SHORT

    assert caps(before) == caps(guard.play("chat", request("chat", model="another"))) == [2048]
    assert caps(guard.play("chat", request("chat"))) == [65_536]
    guard.now += 3601
    assert caps(guard.play("chat", request("chat"))) == [2048]


@pytest.mark.parametrize("plays", ["unknown", "openai", "openrouter", "kimi", "qwen"])
def test_where_the_cap_may_count_against_a_limit_a_first_attempt_keeps_the_clients(plays):
    guard = Table(LONG, plays)

    assert [caps(guard.play("chat", request("chat")))[0] for _ in range(2)] == [2048, 2048]


@pytest.mark.parametrize("cap", [None, 100_000, 1000])
def test_a_cap_is_never_added_or_lowered_and_a_small_one_never_raised(cap):
    assert caps(Table(SHORT, "llama.cpp").play("chat", request("chat", cap=cap))) == [cap]


def test_the_raised_cap_stays_within_the_window():
    (cap,) = caps(Table(SHORT, "sglang", {"window": 16_384}).play("chat", request("chat", ask=prose(4000))))

    assert 2048 < cap < 16_384 - 4000


@pytest.mark.parametrize("plays", ["anthropic", "openai", "deepseek", "z.ai", "qwen"])
def test_a_refused_cap_goes_back_to_what_the_server_allows_and_is_remembered(plays):
    guard, wire = Table(LONG, plays, {"max_cap": 8192}), DIALECTS[plays].wires[0]

    first, second = guard.play(wire, request(wire)), guard.play(wire, request(wire))

    assert (caps(first)[::2], first.seen.stop) == ([2048, 8192], "calls")
    assert caps(second) == ([2048, 8192] if plays in ("openai", "qwen") else [8192])


@each_wire
@pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 408, 413, 422, 429, 500, 502, 503, 529])
def test_whatever_the_status_the_clients_own_request_goes_before_the_client_hears_of_it(wire, status):
    body = request(wire)

    played = Table(lambda prompt: Failure(status, "No.") if prompt.cap > 2048 else SHORT, "vllm").play(wire, body)

    assert (played.asked[1:], played.waits, played.body) == ([body], [], played.upstream[1])


@each_wire
@pytest.mark.parametrize("end", ["error", "drop", "eof"])
@pytest.mark.parametrize("thought", ["", prose(20)])
def test_so_it_does_after_a_failure_inside_the_stream(wire, end, thought):
    guard = Table(lambda prompt: Reply(thought, end=end) if prompt.cap > 2048 else SHORT, "lm-studio")

    assert guard.play(wire, request(wire)).seen.calls == [("write", WRITE.arguments)]


@pytest.mark.parametrize("status", [400, 403, 429, 500, 503])
def test_a_follow_up_falls_back_to_the_clients_cap(status):
    played = Table(lambda prompt: Failure(status, "No.") if prompt.cap > 2048 else LONG).play("chat", request("chat"))

    assert (caps(played)[-1], played.seen.stop) == (2048, "calls")


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (429, "Request too large on tokens per min (TPM): Limit 9000, Requested {cap}."),
        (413, "Request too large on tokens per minute (TPM): Limit 9500, Requested {total}."),
        (402, "You requested up to {cap} tokens, but can only afford 9000."),
    ],
)
def test_a_redo_takes_the_largest_cap_that_the_error_allows(status, message):
    def script(prompt):
        return Failure(status, message.format(cap=prompt.cap, total=prompt.cap + 500)) if prompt.cap > 9000 else LONG

    played = Table(script, "openai").play("chat", request("chat"))

    assert (caps(played)[-1], played.seen.stop, played.waits) == (9000, "calls", [])


def test_follow_ups_that_the_server_will_not_take_end_in_the_clients_own_conversation():
    replies = sequence(LONG, SHORT)
    guard = Table(lambda prompt: Failure(400, "Roles must alternate.") if len(prompt.messages) > 1 else replies(prompt))

    assert guard.play("chat", request("chat")).seen.stop == "calls"


@pytest.mark.parametrize("plays", ["anthropic", "deepseek", "kimi", "openrouter"])
def test_an_overflow_that_our_own_cap_caused_is_not_a_full_context(plays):
    guard, wire = Table(LONG, plays, {"window": 16_384}), DIALECTS[plays].wires[0]

    first, second = guard.play(wire, request(wire)), guard.play(wire, request(wire))

    assert first.seen.stop == "calls"
    assert second.seen.stop == "calls" and all(attempt.status == 200 for attempt in second.record.attempts)


def test_a_window_that_our_own_cap_let_the_thought_fill_still_ends_in_the_call():
    guard = Table(LONG, "z.ai", {"window": 8192})
    guard.play("chat", request("chat"))
    guard.model.script = lambda _: Reply(prose(9000), calls=(WRITE,))

    assert guard.play("chat", request("chat")).story == ["cut_draft hand_back", "answered deliver"]


def test_a_refusal_of_the_clients_own_request_is_passed_on_and_teaches_nothing():
    guard = Table(lambda prompt: Failure(400, "No such tool.") if "bad" in prompt.text else SHORT, "vllm")

    refused = guard.play("chat", request("chat", ask="bad"))

    assert (refused.status, refused.body) == (400, refused.upstream[-1])
    assert caps(guard.play("chat", request("chat"))) == [65_536]


@pytest.mark.parametrize(
    ("settings", "cap", "budget"),
    [
        ({}, 32_768, 16_384),
        ({"raise_cap": False}, 16_384, 12_288),
        ({"raise_cap": False, "fit_budget": False}, 16_384, 16_384),
    ],
)
def test_a_budget_as_large_as_the_cap_leaves_room_for_the_answer(settings, cap, budget):
    body = request("messages", cap=16_384, thinking={"type": "enabled", "budget_tokens": 16_384})

    (asked,) = Table(SHORT, **settings).play("messages", body).asked

    assert (asked["max_tokens"], asked["thinking"]) == (cap, {"type": "enabled", "budget_tokens": budget})


def test_if_the_cap_cannot_grow_the_budget_stays_as_the_client_set_it():
    body = request("messages", cap=16_384, thinking={"type": "enabled", "budget_tokens": 16_383})

    played = Table(SHORT, "anthropic", {"max_cap": 16_384}).play("messages", body)

    assert (played.asked[-1], played.seen.stop) == (body, "calls")


@pytest.mark.parametrize("message", ["maximum context length is {window} tokens", "prompt is too long"])
def test_a_hand_back_that_overflows_is_asked_again_with_a_cap_that_fits(message):
    guard = Table(Reply(prose(17_000), calls=(WRITE,)), quirks={"window": 32_768, "window_error": message})

    played = guard.play("chat", request("chat", cap=16_384))

    assert played.seen.stop == "calls" and caps(played)[-1] < 16_384


def test_a_refusal_that_names_nothing_teaches_only_the_second_time_and_not_for_long():
    guard = Table(lambda prompt: Failure(400, "Provider returned error") if prompt.cap > 2048 else SHORT, "vllm")

    turns = [caps(guard.play("chat", request("chat"))) for _ in range(3)]
    guard.now += 601

    assert turns == [[65_536, 2048], [65_536, 2048], [2048]]
    assert caps(guard.play("chat", request("chat"))) == [65_536, 2048]


def test_a_refusal_that_names_the_cap_is_learnt_at_once_and_forgotten_after_an_hour():
    guard = Table(lambda prompt: Failure(400, "max_tokens is too large.") if prompt.cap > 2048 else SHORT, "vllm")

    turns = [caps(guard.play("chat", request("chat"))) for _ in range(2)]
    guard.now += 3601

    assert [*turns, caps(guard.play("chat", request("chat")))] == [[65_536, 2048], [2048], [65_536, 2048]]


@pytest.mark.parametrize("end", ["stop", "limit"])
def test_an_empty_reply_to_an_edited_request_takes_the_edits_back(end):
    guard = Table(lambda prompt: Reply(end=end) if prompt.cap > 2048 else SHORT, "vllm")

    assert guard.play("chat", request("chat")).seen.stop == "calls"


def test_text_that_breaks_off_only_under_an_edit_works_when_the_client_retries():
    guard = Table(lambda prompt: Reply(text="Half", end="error" if prompt.cap > 2048 else "stop"), "lm-studio")

    first, retry = (guard.play("chat", request("chat")) for _ in range(2))

    assert first.seen.may_retry and retry.body == retry.upstream[0] and retry.seen.text == "Half"


@pytest.mark.parametrize(
    "error", [Failure(402, "You can only afford 2100 tokens."), Failure(400, "maximum context length is 1024 tokens")]
)
def test_one_keys_limit_does_not_hold_back_anothers_rescue(error):
    guard = Table(sequence(LONG, error, SHORT), "openrouter")
    guard.play("chat", request("chat"))
    guard.model.script = lambda _: LONG

    played = guard.play("chat", request("chat"))

    assert played.seen.stop == "calls" and caps(played)[1] > 10_000
