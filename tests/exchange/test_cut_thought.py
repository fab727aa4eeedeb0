"""A thought that the cap cuts: resumed, closed, handed back or given up, within the bounds."""

import json
import re

import pytest

from midthought.core.policy import words
from midthought.core.record import Outcome
from midthought.testing import Failure, Reply, prose, sequence
from midthought.testing.sentences import tokens
from tests.support.requests import CAP_FIELDS, WRITE, each_wire, request
from tests.support.table import Table

THOUGHT = prose(3000)
WORK = Reply(THOUGHT, calls=(WRITE,))
UNCUT = 3000 + len(tokens(json.dumps(WRITE.arguments)))


@each_wire
@pytest.mark.parametrize("stream", [True, False])
def test_a_resumed_thought_has_no_gap_and_no_repeat_and_costs_what_an_uncut_one_does(wire, stream):
    guard = Table(WORK, "llama.cpp", raise_cap=False)

    played = guard.play(wire, request(wire, cap=1024, stream=stream))

    assert played.story == ["cut_draft resume", "cut_draft resume", "answered deliver"]
    assert (played.seen.thought, played.seen.calls) == (THOUGHT, [("write", WRITE.arguments)])
    assert guard.model.generated == UNCUT
    assert played.record.kept_tokens == 2048


@each_wire
def test_the_client_is_told_its_own_prompt_and_the_journal_everything_billed(wire):
    played = Table(WORK, "llama.cpp", raise_cap=False).play(wire, request(wire))

    first, second = played.record.attempts
    assert second.input_tokens == first.input_tokens + 2048
    assert (first.output_tokens, second.output_tokens) == (2048, UNCUT - 2048)
    assert played.seen.usage == (first.input_tokens, UNCUT)


@each_wire
def test_a_server_with_no_prefill_is_handed_the_whole_thought_for_that_turn_only(wire):
    guard = Table(sequence(Reply(prose(90, 1), end="cap"), Reply(prose(90, 2), end="cap"), Reply(calls=(WRITE,))))

    played = guard.play(wire, request(wire))

    assert played.story == ["cut_draft hand_back", "cut_draft hand_back", "answered deliver"]
    assert prose(90, 1) + prose(90, 2) in guard.model.prompts[2].text
    assert played.seen.thought == prose(90, 1) + prose(90, 2)
    assert words.ASK_FOR_ACTION.encode() not in played.body


def test_a_second_hand_back_lowers_the_effort_and_the_next_turn_is_as_the_client_sent_it():
    guard = Table(sequence(*[Reply(prose(90, n), end="cap") for n in (1, 2)], Reply(calls=(WRITE,))), raise_cap=False)
    body = request("chat", reasoning_effort="high")

    asked = guard.play("chat", body).asked

    assert [each["reasoning_effort"] for each in asked] == ["high", "high", "low"]
    assert guard.play("chat", body).asked == [body]


@each_wire
def test_at_the_ceiling_the_thought_is_closed_in_words_that_the_client_never_sees(wire):
    guard = Table(
        Reply(prose(9000), calls=(WRITE,)), "llama.cpp", raise_cap=False, max_thinking=5000, wrap_up="Enough."
    )

    played = guard.play(wire, request(wire))

    assert played.story[-2:] == ["cut_draft close", "answered deliver"]
    assert guard.model.prompts[-1].prefill.thoughts[0][0] == prose(5000) + "\n\nEnough.\n"
    assert (played.seen.thought, played.seen.text, played.seen.stop) == (prose(5000), "", "calls")


@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_by_default_an_endless_thinker_gets_the_ceiling_and_the_answers_room_and_no_more(plays):
    seeds = iter(range(99))
    guard = Table(lambda _: Reply(prose(300, next(seeds)), end="cap"), plays)

    played = guard.play("chat", request("chat", cap=32_000))

    assert played.seen.gave_up
    assert guard.model.generated == 65_536 + 16_384


@pytest.mark.parametrize("wire", ["chat", "responses"])
@pytest.mark.parametrize("usage", ["always", "never"])
def test_with_no_cap_and_no_usage_the_ceiling_still_holds(wire, usage):
    guard = Table(Reply(prose(9000), calls=(WRITE,)), "llama.cpp", {"reports_usage": usage}, max_thinking=2000)

    played = guard.play(wire, request(wire, cap=None))

    assert CAP_FIELDS[wire] not in played.asked[0]
    assert played.story == ["cut_draft close", "answered deliver"]
    assert 2000 <= len(tokens(played.seen.thought)) < 2050
    assert played.record.attempts[0].estimated


def test_the_servers_own_default_cap_cuts_with_no_sign_on_responses():
    guard = Table(WORK, "llama.cpp", {"default_cap": 2048})

    played = guard.play("responses", request("responses", cap=None))

    assert played.story == ["cut_draft resume", "answered deliver"]
    assert played.seen.thought == THOUGHT


@each_wire
def test_a_thought_that_fills_a_small_window_is_cut_back_so_that_the_answer_fits(wire):
    guard = Table(Reply(prose(9000), calls=(WRITE,)), "llama.cpp", {"window": 4096})

    played = guard.play(wire, request(wire, cap=32_000))

    assert played.story == ["cut_draft close", "answered deliver"]
    assert 2600 <= len(tokens(guard.model.prompts[1].prefill.thoughts[0][0])) < 2800


@each_wire
def test_a_thought_that_nearly_fills_it_is_left_alone(wire):
    played = Table(Reply(prose(3900), calls=(WRITE,)), "llama.cpp", {"window": 4096}).play(
        wire, request(wire, cap=32_000)
    )

    assert played.body == played.upstream[0]


@pytest.mark.parametrize("status", [400, 402, 413])
def test_an_error_that_does_not_name_the_prefill_leaves_it_on_for_the_next_turn(status):
    guard = Table(sequence(WORK, Failure(status, "No."), WORK), "llama.cpp", raise_cap=False)

    first, second = (guard.play("chat", request("chat", ask=ask)) for ask in ("one", "two"))

    assert first.seen.stop == "calls" and second.story == ["cut_draft resume", "answered deliver"]


@each_wire
@pytest.mark.parametrize(("plays", "step"), [("llama.cpp", "close"), ("unknown", "hand_back")])
def test_a_small_cap_is_never_raised_and_gets_one_more_try_for_the_answer(wire, plays, step):
    body = request(wire, cap=2000, tools=False)

    played = Table(Reply(THOUGHT, "The summary."), plays).play(wire, body)
    stubborn = Table(Reply(prose(50), end="cap", reads_notes=False), plays).play(wire, body)

    assert (played.story, played.seen.text) == ([f"cut_draft {step}", "answered deliver"], "The summary.")
    assert [each[CAP_FIELDS[wire]] for each in played.asked] == [2000, 2000]
    assert stubborn.seen.gave_up and len(stubborn.asked) == 2


@each_wire
def test_an_echoed_prefill_is_not_repeated_to_the_client(wire):
    played = Table(WORK, "llama.cpp", {"prefill": "echoes"}, raise_cap=False).play(wire, request(wire))

    assert played.story == ["cut_draft resume", "answered deliver"]
    assert played.seen.thought == THOUGHT


@each_wire
@pytest.mark.parametrize("prefill", ["ignores", "refuses"])
def test_a_prefill_that_fails_leads_down_the_list_and_is_remembered(wire, prefill):
    guard = Table(WORK, "llama.cpp", raise_cap=False)
    assert guard.profile.prefill
    guard.model.dialect = Table(WORK, "llama.cpp", {"prefill": prefill}).model.dialect

    first, second = guard.play(wire, request(wire)), guard.play(wire, request(wire, ask="Again"))

    assert first.story == ["cut_draft resume", "unknown close", "unknown hand_back", "answered deliver"]
    assert first.seen.thought == prose(2048) + "My notes above settle it."
    if wire == "chat":  # there each prefill is rendered first, and nothing is generated for one that would fail
        assert (len(first.asked), len(second.asked)) == (2, 2)
    else:
        assert second.story == ["cut_draft hand_back", "answered deliver"]


@each_wire
@pytest.mark.parametrize("inline", ["tags", "closing_tag"])
@pytest.mark.parametrize("ceiling", [None, 2048], ids=["resumed", "closed"])
def test_an_inline_thought_is_carried_on_and_its_tag_is_closed_once(wire, inline, ceiling):
    guard = Table(Reply(THOUGHT, "Done."), "llama.cpp", {"inline": inline}, raise_cap=False, max_thinking=ceiling)

    played = guard.play(wire, request(wire))

    thought, answer = played.seen.text.removeprefix("<think>").split("</think>")
    assert (thought, answer.strip()) == (prose(ceiling or 3000), "Done.")
    assert played.record.verdict == "cut_draft"


@each_wire
def test_a_busy_server_is_waited_for_and_the_thought_survives(wire):
    script = sequence(WORK, Failure(503), Failure(429, headers={"Retry-After": "30"}), WORK)

    played = Table(script, "llama.cpp", raise_cap=False).play(wire, request(wire))

    assert (played.waits, played.seen.thought, played.seen.stop) == ([2, 30], THOUGHT, "calls")


@each_wire
@pytest.mark.parametrize(("status", "retryable"), [(503, True), (401, False)])
def test_an_error_that_outlasts_recovery_is_no_give_up(wire, status, retryable):
    guard = Table(sequence(WORK, Failure(status, "No.")), "llama.cpp", raise_cap=False)

    played = guard.play(wire, request(wire))

    assert (played.record.outcome, played.seen.may_retry) == (Outcome.FAILED, retryable)
    assert played.seen.error["message"].endswith("No.")
    assert guard.play(wire, request(wire)).status == status


def test_a_prefill_that_keeps_ending_in_a_500_is_left_out_for_that_turn():
    guard = Table(lambda prompt: Failure(500) if prompt.prefill else WORK, "llama.cpp", raise_cap=False)

    first, second = (guard.play("chat", request("chat", ask=ask)) for ask in ("one", "two"))

    assert first.story[-2:] == ["unknown hand_back", "answered deliver"]
    assert second.story[0] == "cut_draft resume"


def test_usage_that_is_plainly_too_low_does_not_stretch_the_bounds():
    def one_token(_, frames):
        return (re.sub(rb'"completion_tokens": \d+', b'"completion_tokens": 1', frame) for frame in frames)

    endless = Reply(prose(9000), reads_notes=False)
    guard = Table(endless, meddle=one_token, max_thinking=2100, answer_room=500)

    assert guard.play("chat", request("chat")).seen.gave_up
    assert guard.model.generated <= 2600
