"""Giving up, overflow, refusals, cut text and calls: what the client is left with."""

import json
import re

import pytest

from midthought.core.policy import words
from midthought.core.record import Outcome
from midthought.testing import Failure, Reply, ToolCall, prose, scenario, sequence
from tests.support.requests import WRITE, each_wire, request
from tests.support.table import Table

HALF = ToolCall("write", '{"path": "half')
SESSION = {"x-session-id": "one"}
TOO_LONG = Failure(400, "prompt is too long: 9000 tokens > 8192 maximum")


@each_wire
def test_a_give_up_is_inside_the_stream_and_repeats_at_once_for_thirty_seconds(wire):
    guard, body = Table(scenario("silent", times=None)), request(wire)

    first, again = guard.play(wire, body, SESSION), guard.play(wire, body, SESSION)
    someone_else = guard.play(wire, body, SESSION | {"authorization": "Bearer other"})
    guard.now += 31

    assert (first.status, first.seen.error, len(first.asked)) == (200, words.give_up(words.SAID_NOTHING, True), 4)
    assert (again.status, again.seen.error, again.asked) == (200, first.seen.error, [])
    assert someone_else.asked and guard.play(wire, body, SESSION).asked


def test_with_no_session_id_only_a_request_that_says_it_is_a_retry_fails_at_once():
    guard, body = Table(scenario("silent", times=None)), request("chat")
    guard.play("chat", body)

    assert guard.play("chat", body, {"x-stainless-retry-count": "0"}).asked
    assert not guard.play("chat", body, {"x-stainless-retry-count": "1"}).asked


@each_wire
def test_a_client_that_does_not_stream_is_given_up_with_a_400(wire):
    played = Table(scenario("silent", times=None)).play(wire, request(wire, stream=False))

    assert played.status == 400 and played.seen.gave_up


CAUSES = [
    (Reply(prose(300), end="cap", reads_notes=False), {}, words.KEPT_THINKING),
    (Reply(prose(300), end="cap", reads_notes=False), {"cap": 500}, words.SMALL_CAP),
    (Reply("Is it so? It is. " * 900, reads_notes=False), {}, words.KEPT_REPEATING),
    (Reply("Hm.", calls=(HALF,), end="cap"), {}, words.CALL_CUT),
    (Reply("Hm.", '<tool_call>{"name": "write"'), {}, words.CALL_AS_TEXT),
    (Reply('So: {"name": "write", "arguments": {}}', reads_notes=False), {}, words.CALL_AS_TEXT),
    (Reply(), {}, words.SAID_NOTHING),
]


@pytest.mark.parametrize(("reply", "fields", "cause"), CAUSES)
def test_a_give_up_names_its_cause_and_says_that_a_thought_is_saved_only_if_there_is_one(reply, fields, cause):
    message = Table(reply).play("chat", request("chat", **fields)).seen.error["message"]

    assert cause in message and ("is saved" in message) == bool(reply.thought)


@pytest.mark.parametrize(
    "cause", sorted({cause for *_, cause in CAUSES} | {words.OUT_OF_TIME, words.NO_ROOM, words.STALLED})
)
def test_give_up_wording_has_nothing_that_makes_a_harness_retry(cause):
    triggers = r"\d|exhausted|unavailable|terminated|overloaded|time ?d? ?out|limit|server error|too many|too long"
    assert not re.search(f"{triggers}|ended without|empty response|try again", json.dumps(words.give_up(cause, True)))


@each_wire
def test_a_full_window_is_not_retried_and_a_second_in_a_row_gives_up(wire):
    guard = Table(Reply(prose(3000), calls=(WRITE,)), "llama.cpp", {"window": 1024})

    first = guard.play(wire, request(wire), SESSION)
    guard.model.script = lambda prompt: Reply(prose(3000) if prompt.tools else "", "A summary.")
    summary = guard.play(wire, request(wire, tools=False), SESSION)
    another_session = guard.play(wire, request(wire), {"x-session-id": "two"})
    second = guard.play(wire, request(wire, ask="Compacted"), SESSION)

    assert first.story == another_session.story == ["context_full overflow"]
    assert json.loads(first.seen.error["message"])["error"] == words.OVERFLOW
    assert summary.seen.usable
    assert words.NO_ROOM in second.seen.error["message"]


@each_wire
def test_a_turn_that_fits_ends_the_run_of_overflows(wire):
    guard = Table(sequence(TOO_LONG, Reply(calls=(WRITE,)), TOO_LONG, TOO_LONG))

    turns = [guard.play(wire, request(wire, ask=str(n)), SESSION) for n in range(4)]

    assert [turn.record.outcome for turn in turns] == ["overflow", "passed", "overflow", "gave_up"]
    assert (turns[0].status, turns[0].body) == (400, turns[0].upstream[0])


def test_a_length_stop_on_a_round_total_is_the_window_even_if_nobody_said_how_large_that_is():
    played = Table(Reply(prose(3000)), quirks={"window": 2048}).play("chat", request("chat", cap=8000))

    assert played.story == ["context_full overflow"]


@each_wire
def test_a_refusal_is_passed_on_as_it_came(wire):
    played = Table(Reply(prose(20), end="refusal")).play(wire, request(wire))

    assert (played.story, played.body) == (["refused deliver"], played.upstream[0])


@each_wire
def test_cut_text_is_continued_by_prefill(wire):
    answer = prose(3000, seed=5)

    played = Table(Reply("Say it.", answer), "llama.cpp", raise_cap=False).play(wire, request(wire))

    assert played.story == ["cut_text continue", "answered deliver"]
    assert (played.seen.thought, played.seen.text, played.seen.stop) == ("Say it.", answer, "stop")


@each_wire
@pytest.mark.parametrize("mislabelled", [False, True])
def test_cut_text_with_no_prefill_is_an_honest_length_stop(wire, mislabelled):
    played = Table(Reply("Say it.", prose(3000), mislabelled=mislabelled)).play(wire, request(wire))

    assert (played.story, played.seen.stop, played.seen.usage[1]) == (["cut_text pass_cut"], "length", 2048)
    assert mislabelled or played.body == played.upstream[0]


@each_wire
def test_text_under_a_small_cap_is_never_continued(wire):
    played = Table(Reply("Go.", prose(900)), "llama.cpp").play(wire, request(wire, cap=500))

    assert (len(played.asked), played.seen.stop) == (1, "length")


@each_wire
@pytest.mark.parametrize("end", ["cap", "drop"])
def test_whole_calls_before_a_cut_one_are_delivered_as_a_normal_ending(wire, end):
    reply = Reply("Three files.", calls=(WRITE, WRITE, ToolCall("write", '{"path": "c.t')), end=end)

    played = Table(reply).play(wire, request(wire))

    assert (played.seen.calls, played.seen.stop) == ([("write", WRITE.arguments)] * 2, "calls")
    assert len(played.asked) == 1 and b"c.t" not in played.body


@each_wire
def test_a_cut_call_is_redone_from_the_closed_thought_with_more_room(wire):
    big = ToolCall("write", {"path": "big.txt", "content": prose(2500)})
    guard = Table(Reply(prose(100, seed=3), "Writing it.", (big,)), "llama.cpp", raise_cap=False)

    played = guard.play(wire, request(wire))

    assert played.story == ["cut_call close", "answered deliver"]
    assert (played.seen.thought, played.seen.text) == (prose(100, seed=3), "Writing it.")
    assert played.seen.calls == [("write", big.arguments)]
    assert played.seen.usage[1] < guard.model.generated - 1500, "the discarded call was reported"


def test_a_call_left_in_the_thought_is_asked_for_and_never_run():
    thought = 'I will call <tool_call>{"name": "write", "arguments": {"path": "draft"}}</tool_call>'
    guard = Table(sequence(Reply(thought), Reply(calls=(WRITE,))), "llama.cpp")

    played = guard.play("chat", request("chat"))

    assert words.MAKE_THE_CALL in guard.model.prompts[1].prefill.thoughts[0][0]
    assert played.seen.calls == [("write", WRITE.arguments)]


@each_wire
def test_a_copy_of_the_cut_thought_never_reaches_the_client_as_text(wire):
    reply = Reply(prose(3000), calls=(WRITE,), copies_thought=True)

    played = Table(reply, "llama.cpp", raise_cap=False).play(wire, request(wire))

    assert (played.seen.thought, played.seen.text) == (prose(3000), "")


@pytest.mark.parametrize("wire", ["messages", "responses"])
def test_an_unknown_servers_signed_thought_is_never_quoted_and_is_redone_once(wire):
    guard = Table(Reply(prose(90), end="cap"), quirks={"signs": "checked"})

    played = guard.play(wire, request(wire))

    assert played.story == ["cut_draft redo", "cut_draft give_up"]
    assert len(guard.model.prompts[1].messages) == 1
    assert guard.model.prompts[1].cap > 2048
    assert [thought for thought, _ in played.seen.signatures] == [prose(90)]
    assert played.record.outcome is Outcome.GAVE_UP


def test_cut_text_is_not_taken_for_a_thought_once_the_server_is_known_to_send_thoughts_apart():
    guard = Table(sequence(Reply("Hm.", "Yes."), Reply(text=prose(3000))), "llama.cpp", raise_cap=False)
    guard.play("chat", request("chat"))

    assert guard.play("chat", request("chat")).story == ["cut_text continue", "answered deliver"]


@each_wire
def test_pi_is_shown_a_length_stop_that_it_does_not_take_for_a_full_context(wire):
    guard = Table(Reply("Say it.", "The answer is", end="limit"))

    to_pi, to_others = (guard.play(wire, request(wire), {"user-agent": name}).seen for name in ("pi/1.11", "other"))

    assert (to_pi.text, to_pi.stop, to_pi.usage[1]) == ("The answer is", "length", 2048)
    assert to_others.usage[1] == 5


def test_a_server_that_has_signed_before_is_not_quoted_a_thought_cut_before_its_signature():
    def unsigned(_, frames):
        return [frame for frame in frames if b"signature_delta" not in frame]

    guard = Table(
        sequence(Reply("Hm.", "Yes."), Reply(prose(90), end="cap"), Reply("So.", "No.")), quirks={"signs": "checked"}
    )
    guard.play("messages", request("messages"))
    guard.meddle = lambda attempt, frames: unsigned(attempt, frames) if attempt == 1 else frames

    assert guard.play("messages", request("messages")).story == ["cut_draft redo", "answered deliver"]


def test_an_answer_that_was_drafted_in_the_thought_is_no_copy_of_it():
    answer = prose(1100)

    played = Table(Reply(f"A draft: {answer}", answer), "llama.cpp", raise_cap=False).play("chat", request("chat"))

    assert (played.record.verdict, played.seen.text) == ("cut_text", answer)


def test_a_parse_error_about_the_clients_own_history_is_final_and_names_it():
    call = {"id": "a", "type": "function", "function": {"name": "write", "arguments": '{"pa'}}
    history = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "a", "content": "?"}]

    played = Table(Reply(), "llama.cpp").play("chat", request("chat", messages=history))

    assert (played.seen.may_retry, played.story[-1]) == (False, "unknown fail") and b"the history holds" in played.body


def test_a_call_whose_item_is_marked_incomplete_is_cut():
    whole = b'}", "status": "completed"'

    def mark(attempt, frames):
        return [frame.replace(whole, b'}", "status": "incomplete"') if attempt == 1 else frame for frame in frames]

    played = Table(Reply("Hm.", calls=(WRITE,)), meddle=mark).play("responses", request("responses"))

    assert played.story == ["cut_call hand_back", "answered deliver"]


@pytest.mark.parametrize(
    ("second", "text"),
    [(Reply("So.", "I will.", (WRITE,)), "I will."), (Reply("So.", "No need."), "I will.\n\nNo need.")],
)
def test_a_redo_does_not_repeat_the_text_that_led_up_to_the_call(second, text):
    first = Reply("Hm.", "I will.", (ToolCall("write", '{"pa'),), end="cap")

    assert Table(sequence(first, second), "anthropic").play("messages", request("messages")).seen.text == text


@each_wire
@pytest.mark.parametrize(("calls", "end", "stop"), [((HALF,), "refusal", "refusal"), ((HALF, WRITE), "stop", "calls")])
def test_half_a_call_is_withheld_from_a_refusal_and_from_before_a_whole_one(wire, calls, end, stop):
    played = Table(sequence(Reply("Hm.", calls=calls, end=end), Reply(calls=(WRITE,)))).play(wire, request(wire))

    assert played.seen.stop == stop and b"half" not in played.body


def test_a_call_with_only_a_name_is_cut_where_the_server_would_not_say_so():
    guard = Table(sequence(Reply("Hm.", calls=(ToolCall("write", ""),)), Reply(calls=(WRITE,))), "llama.cpp")

    assert guard.play("responses", request("responses", cap=None)).story == ["cut_call close", "answered deliver"]


def test_an_overflow_is_not_the_second_in_a_row_for_another_agent_that_looks_alike():
    guard = Table(lambda prompt: TOO_LONG if prompt.tools else Reply(text="A summary."))

    first, other = (guard.play("chat", request("chat", ask=task)) for task in ("one", "two"))
    guard.play("chat", request("chat", tools=False))

    assert first.record.outcome == other.record.outcome == "overflow"
    assert guard.play("chat", request("chat", ask="two")).record.outcome == "overflow"
    assert guard.play("chat", request("chat", ask="two"), {"x-stainless-retry-count": "1"}).seen.gave_up


def test_a_200_with_no_choices_is_no_answer():
    exchange = Table(Reply()).open("chat", request("chat", stream=False))
    exchange.start()

    exchange.replied(200, b'{"id": "a", "choices": []}')

    assert [(each.verdict, each.step) for each in exchange.record.attempts] == [("silent", "hand_back")]


@pytest.mark.parametrize("reply", [Reply(prose(300), end="drop"), Reply(text=prose(300), end="drop")])
def test_on_responses_an_error_that_will_be_retried_finishes_no_item_for_the_client_to_keep(reply):
    played = Table(sequence(reply, Failure(503)), "llama.cpp").play("responses", request("responses"))

    assert b"response.failed" in played.body and b"response.output_item.added" in played.body
    assert b"response.output_item.done" not in played.body
