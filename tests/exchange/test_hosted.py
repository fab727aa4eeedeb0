"""The contracts of hosted services: whose thought may be quoted, how effort is lowered, and how replies end."""

import json

import pytest

from midthought.core.wire import sse
from midthought.testing import Failure, Reply, prose, sequence
from tests.support.requests import WRITE, next_request, request
from tests.support.table import Table

WORK, ACT, CALLED = Reply(prose(3000), calls=(WRITE,)), Reply(calls=(WRITE,)), [("write", WRITE.arguments)]
SIGNS = {"signs": "checked", "wires": ("chat", "messages", "responses")}


def was_quoted(played):
    return prose(30) in json.dumps(played.asked[1:]).replace("\\n", "\n")


def ending_in(error):
    """Replaces the first attempt's ending with an error event."""
    return lambda number, frames: frames if number > 1 else [*list(frames)[:-3], sse.data_frame({"error": error})]


@pytest.mark.parametrize("wire", ["messages", "responses"])
@pytest.mark.parametrize(("plays", "model"), [("z.ai", "claude-opus"), ("unknown", "glm"), ("deepseek", "claude")])
def test_a_signed_thought_that_streams_whole_is_handed_back_and_the_reply_can_be_replayed(wire, plays, model):
    guard, body = Table(WORK, plays, SIGNS), request(wire, model=model)

    played = guard.play(wire, body)
    guard.model.script = lambda _: Reply(text="Done.")

    assert (played.story[0], played.seen.calls, was_quoted(played)) == ("cut_draft hand_back", CALLED, True)
    assert guard.play(wire, next_request(wire, body, played.seen)).seen.text == "Done."


@pytest.mark.parametrize("wire", ["chat", "messages", "responses"])
@pytest.mark.parametrize("end", ["cap", "drop"])
@pytest.mark.parametrize("model", ["anthropic/claude-opus-5", "gpt-5.4", "Gemini-3-Pro"])
def test_behind_a_gateway_a_summary_is_never_quoted_though_no_signature_has_come(wire, end, model):
    played = Table(sequence(Reply(prose(200), end=end), ACT)).play(wire, request(wire, model=model))

    assert (played.seen.calls, was_quoted(played)) == (CALLED, False)


@pytest.mark.parametrize(
    ("plays", "wire", "own", "sent"),
    [
        ("qwen", "chat", {}, {"thinking_budget": 1024}),
        ("qwen", "chat", {"reasoning_effort": "high"}, {"reasoning_effort": "low"}),
        ("openrouter", "chat", {"reasoning_effort": "high"}, {"reasoning_effort": "low"}),
        ("openrouter", "chat", {"reasoning": {"max_tokens": 1500}}, {"reasoning": {"max_tokens": 1024}}),
        ("anthropic", "messages", {}, {"output_config": {"effort": "low"}}),
        ("z.ai", "chat", {}, {"reasoning_effort": "low", "thinking": {"type": "disabled"}}),
        ("z.ai", "messages", {"thinking": {"budget_tokens": 1024}}, {"thinking": {"type": "disabled"}}),
    ],
)
def test_the_effort_is_lowered_by_the_clients_own_switch_and_by_no_second_one(plays, wire, own, sent):
    guard = Table(Reply(prose(50), end="cap"), plays, {"wires": (wire,)}, max_thinking=8192)

    last = guard.play(wire, request(wire, 4096, **own)).asked[-1]

    switches = ("thinking", "thinking_budget", "reasoning", "reasoning_effort", "output_config")
    assert {name: last[name] for name in switches if name in last} == sent


def test_one_long_thought_that_streams_whole_does_not_let_claudes_be_quoted():
    guard = Table(sequence(WORK, Reply(prose(200), end="drop"), ACT))

    _, played = (guard.play("chat", request("chat", 8000, model="claude-opus-5")) for _ in range(2))

    assert (played.seen.calls, was_quoted(played)) == (CALLED, False)


def test_geminis_own_switch_is_the_one_that_is_lowered():
    def switch(level):
        return {"extra_body": {"google": {"thinking_config": {"thinking_level": level}}}}

    guard = Table(Reply(prose(50), end="cap"), server="gemini", max_thinking=8192)

    last = guard.play("chat", request("chat", 4096, **switch("high"))).asked[-1]

    assert last["extra_body"] == switch("low")["extra_body"] and "reasoning_effort" not in last


def test_an_edit_that_was_not_what_a_hand_back_was_refused_for_is_made_again():
    def script(prompt):
        return Failure(400, "No.") if len(prompt.messages) > 1 else WORK

    assert Table(script).play("chat", request("chat")).seen.calls == CALLED


def test_a_model_that_cannot_stop_thinking_is_still_asked_for_low_effort():
    def script(prompt):
        if "thinking" in prompt.body:
            return Failure(400, "This model always engages in thinking and cannot be disabled")
        return ACT if prompt.body.get("reasoning_effort") == "low" else Reply(prose(50), end="cap")

    assert Table(script, "z.ai").play("chat", request("chat")).seen.calls == CALLED


def test_a_redo_has_room_for_any_thought_under_the_ceiling():
    guard = Table(Reply(prose(7900), calls=(WRITE,)), "anthropic", max_thinking=8000, answer_room=1000)

    played = guard.play("messages", request("messages", 4000))

    assert (played.story, played.seen.calls) == (["cut_draft redo", "answered deliver"], CALLED)


def test_thinking_that_shows_only_in_the_total_is_counted():
    def apart(_, frames):
        return [frame.replace(b'"completion_tokens": 2048', b'"completion_tokens": 0') for frame in frames]

    played = Table(sequence(Reply(prose(9), end="cap"), ACT), "openai", meddle=apart).play("chat", request("chat"))

    assert b'"completion_tokens": 0' in played.upstream[0] and played.record.attempts[0].output_tokens == 2048


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        ({"code": 400, "message": "Provider error", "metadata": {"error_type": "max_tokens_exceeded"}}, "cut_draft"),
        ({"code": "tool_use_failed", "type": "invalid_request_error", "message": "Validation failed"}, "cut_call"),
    ],
)
def test_an_error_that_only_says_how_the_reply_ended_is_recovered_from(error, verdict):
    played = Table(sequence(Reply(prose(50)), ACT), meddle=ending_in(error)).play("chat", request("chat"))

    assert (played.record.verdict, played.seen.calls) == (verdict, CALLED)


@pytest.mark.parametrize(
    "error",
    [
        {"code": "data_inspection_failed", "type": "data_inspection_failed", "message": "Inappropriate content."},
        {"code": 403, "type": "moderation", "message": "Flagged.", "metadata": {"reasons": ["a"]}},
    ],
)
def test_a_final_error_in_the_stream_keeps_every_field(error):
    played = Table(Reply(prose(50)), meddle=ending_in(error)).play("chat", request("chat"))

    assert len(played.asked) == 1 and json.loads(played.body.split(b"data: ")[-2]) == {"error": error}


@pytest.mark.parametrize(
    ("plays", "quirks"),
    [("anthropic", {"max_cap": 9000}), ("anthropic", {"window": 20_000}), ("kimi", {"window": 9000})],
)
def test_the_clients_own_cap_is_lowered_once_it_has_been_refused(plays, quirks):
    guard = Table(ACT, plays, quirks)
    (wire,) = guard.model.dialect.wires

    played = guard.play(wire, request(wire, 32_000))

    assert (played.asked[0]["max_tokens"], played.seen.calls) == (32_000, CALLED)


def test_its_budget_goes_down_with_it():
    body = request("messages", 32_000, thinking={"type": "enabled", "budget_tokens": 31_999})

    assert Table(ACT, "anthropic", {"window": 20_000}).play("messages", body).seen.calls == CALLED


def test_if_that_fails_in_another_way_the_client_gets_the_error_of_its_own_request():
    played = Table(lambda _: Failure(403, "No."), "anthropic", {"max_cap": 9000}).play(
        "messages", request("messages", 32_000)
    )

    assert (played.status, played.asked[-1]["max_tokens"]) == (400, 32_000) and b"> 9000" in played.body


@pytest.mark.parametrize(("plays", "wire"), [("anthropic", "messages"), ("deepseek", "chat")])
def test_a_thought_that_outgrows_such_a_cap_never_ends_in_a_give_up(plays, wire):
    guard = Table(Reply(prose(7000), calls=(WRITE,), reads_notes=False), plays, {"window": 40_000})

    assert guard.play(wire, request(wire, 20_000, ask=prose(32_000))).record.outcome == "overflow"


def test_but_with_little_room_left_the_harness_is_told_to_compact():
    played = Table(ACT, "kimi", {"window": 20_000}).play("chat", request("chat", 32_000, ask=prose(17_000)))

    assert (played.status, played.record.outcome) == (400, "overflow")


class TestResumption:
    """The service cuts its thought at the cap, and sends it again with the rest if it is given the token."""

    BODY = request("messages", resumption={"type": "enabled"})

    @staticmethod
    def with_tokens(number, frames):
        frames = [sse.payload(frame) for frame in frames]
        if frames[-2]["delta"]["stop_reason"] == "max_tokens":
            frames = [frame for frame in frames if frame.get("delta", {}).get("type") != "signature_delta"]
            frames[-3]["incomplete"] = True
            frames[-2]["delta"]["stop_details"] = {"resumption": {"type": "available", "token": f"after-{number}"}}
        if number > 1:
            old = {"type": "thinking_delta", "thinking": "First."}
            frames.insert(2, {"type": "content_block_delta", "index": 0, "delta": old, "replayed": True})
        return [sse.named_frame(frame) for frame in frames]

    def play(self, *replies, **settings):
        guard = Table(sequence(*replies), "anthropic", {"hides_thought": False}, self.with_tokens, **settings)
        return guard.play("messages", self.BODY)

    def test_the_token_is_used_and_the_client_gets_one_signed_thought(self):
        played = self.play(Reply("First.", end="cap"), Reply(" Then.", calls=(WRITE,)))

        assert played.asked[1] == self.BODY | {"resumption": {"type": "enabled", "token": "after-1"}}
        assert (played.seen.thought, len(played.seen.signatures), played.seen.calls) == ("First. Then.", 1, CALLED)
        assert played.seen.signatures[0][1] and b"incomplete" not in played.body

    def test_a_cut_in_the_text_is_left_to_the_client(self):
        played = self.play(Reply("First.", "I will", end="cap"))

        assert played.body == played.upstream[0]

    def test_and_so_is_a_thought_that_reaches_the_ceiling(self):
        played = self.play(Reply("First.", end="cap"), Reply(" Then.", end="cap"), max_thinking=4096)

        assert len(played.asked) == 2 and b'"token":"after-2"' in played.body and b'"incomplete":true' in played.body
