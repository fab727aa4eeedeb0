"""A clean stop with nothing usable in it."""

import json

import pytest

from midthought.core.record import Outcome
from midthought.testing import Reply, prose, sequence
from tests.support.requests import WRITE, each_wire, next_request, request
from tests.support.table import Table

ACT = Reply("Now.", calls=(WRITE,))
SIGNING = pytest.mark.parametrize(("plays", "wire"), [("anthropic", "messages"), ("openai", "responses")])


@each_wire
def test_a_wholly_empty_reply_is_asked_again_with_a_change(wire):
    guard = Table(lambda prompt: Reply() if prompt.text == "Write hello.txt" else ACT)

    assert guard.play(wire, request(wire)).story == ["silent hand_back", "answered deliver"]


@pytest.mark.parametrize("plays", ["deepseek", "z.ai", "openrouter", "unknown"])
def test_a_finished_model_has_neither_the_effort_nor_the_room_to_think_it_all_again(plays):
    body = request("chat", cap=32_000)

    follow_up = Table(sequence(Reply(prose(900)), Reply(text="Done.")), plays).play("chat", body).asked[1]

    assert follow_up["max_tokens"] <= 4096 and follow_up.keys() > body.keys()


@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
@pytest.mark.parametrize("call", ['{"name": "write", "arguments": {}}', "<function=write>"])
def test_a_model_whose_thought_holds_a_call_is_never_invited_to_say_that_it_is_done(plays, call):
    guard = Table(sequence(Reply(f"So I send {call}"), Reply("Hm.", reads_notes=False)), plays)

    played = guard.play("chat", request("chat"))

    assert len(played.asked) == 4 and "done" not in json.dumps(played.asked)


def test_when_hand_backs_fail_the_last_try_is_the_clients_conversation_with_thinking_off():
    def model(prompt):
        return (
            ACT if len(prompt.messages) == 1 and "chat_template_kwargs" in prompt.body else Reply(prose(50), end="cap")
        )

    played = Table(model, raise_cap=False).play("chat", request("chat"))

    assert played.story == ["cut_draft hand_back", "cut_draft hand_back", "cut_draft redo", "answered deliver"]


@each_wire
def test_a_second_hand_back_begins_as_the_first_did_so_that_the_notes_stay_in_the_cache(wire):
    guard = Table(sequence(Reply(prose(90, 1), end="cap"), Reply(prose(90, 2), end="cap"), ACT))

    guard.play(wire, request(wire))

    first, second = (prompt.text for prompt in guard.model.prompts[1:])
    assert second.startswith(first[: first.index(prose(90, 1))] + prose(90, 1))


@SIGNING
def test_a_signed_empty_stop_is_asked_about_once_without_its_thought_and_can_be_replayed(plays, wire):
    guard, body = Table(sequence(Reply("Next I write it."), ACT), plays), request(wire)

    played = guard.play(wire, body)

    assert played.seen.calls and "Next I write" not in json.dumps(played.asked)
    assert guard.play(wire, next_request(wire, body, played.seen)).story == ["answered deliver"]


@SIGNING
def test_a_second_one_is_delivered_and_counted_unless_it_was_to_be_a_summary(plays, wire):
    agent, summary = (
        Table(Reply("Done."), plays).play(wire, request(wire, cap=8000, tools=tools)) for tools in (True, False)
    )

    assert (agent.record.outcome, agent.seen.error, len(agent.asked)) == (Outcome.EMPTY, None, 2)
    assert summary.seen.gave_up and len(summary.asked) == 2


@pytest.mark.parametrize("thought", ["", "It is fine."])
def test_a_reply_that_the_clients_own_stop_string_may_have_emptied_is_its_answer(thought):
    plain, agent = (
        Table(Reply(thought)).play("chat", request("chat", stop="<approve/>", tools=t)) for t in (False, True)
    )

    assert (len(plain.asked), plain.body) == (1, plain.upstream[0])
    assert (len(agent.asked), agent.seen.error) == (2, None)


@pytest.mark.parametrize(("sequence_named", "verdict"), [(b'"<approve/>"', "answered"), (b"null", "silent")])
def test_a_server_that_says_whether_it_matched_is_believed(sequence_named, verdict):
    def name(_, frames):
        return [frame.replace(b'"stop_sequence": null', b'"stop_sequence": ' + sequence_named) for frame in frames]

    played = Table(Reply("Fine."), meddle=name).play("messages", request("messages", stop_sequences=["<approve/>"]))

    assert played.record.verdict == verdict
