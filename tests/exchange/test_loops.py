"""Getting a model out of a loop, and leaving honest repetition alone."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midthought.core.exchange.history import marker, without_spans
from midthought.core.policy import words
from midthought.testing import Reply, ToolCall, prose, sequence
from midthought.testing.scenarios import LOOP
from tests.loops.shapes import NAMES
from tests.support import client
from tests.support.requests import WRITE, each_wire, next_request, request
from tests.support.table import Table

SOUND = prose(300) + "\n\n"
LOOPING = Reply(SOUND + LOOP * 400, reads_notes=False)
ESCAPED = Reply("Fresh idea.", calls=(WRITE,))


def big_request(wire, **fields):
    return request(wire, cap=60_000, **fields)


@each_wire
def test_a_loop_is_stopped_early_rewound_steered_and_sampled_differently(wire):
    guard = Table(sequence(LOOPING, ESCAPED), "llama.cpp")

    played = guard.play(wire, big_request(wire, temperature=0))

    assert played.story == ["loop rewind", "answered deliver"]
    assert len(played.seen.thought) < len(SOUND) + len(LOOP) + 4000
    prefill = guard.model.prompts[1].prefill.thoughts[0][0]
    assert prefill.startswith(SOUND) and prefill.endswith(words.STEER + "\n") and prefill.count("Wait, I") <= 2
    assert played.asked[1]["temperature"] > 0
    assert ("presence_penalty" in played.asked[1]) == (wire != "messages")
    assert played.seen.usage[1] < 420, "the dead span was reported as kept"


@each_wire
@pytest.mark.parametrize("quirks", [{}, {"inline": "tags"}], ids=["field", "inline"])
@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_dead_spans_and_changed_sampling_never_go_upstream_again(wire, plays, quirks):
    again = Reply(prose(200, seed=1) + "Is it so? It may be so. " * 400, reads_notes=False)
    guard, body = Table(sequence(LOOPING, again, ESCAPED), plays, quirks), big_request(wire, temperature=0)
    played = guard.play(wire, body)

    replica = Table(ESCAPED, plays)
    (asked,) = replica.play(wire, next_request(wire, body, played.seen)).asked

    assert [attempt.verdict for attempt in played.record.attempts] == ["loop", "loop", "answered"]
    sent = json.dumps(asked)
    assert sent.count("Wait, I") <= 2 and sent.count("Is it so") <= 2 and "midthought" not in sent
    assert json.dumps(prose(300))[1:-1] in sent and json.dumps(prose(200, seed=1))[1:-1] in sent
    assert asked["temperature"] == 0


@each_wire
def test_a_second_loop_is_closed_and_the_last_try_is_without_the_thought(wire):
    def always(prompt):
        closed = prompt.prefill and prompt.prefill.text
        return Reply(text="00-" * 200_000) if closed else LOOPING

    closes = Table(Reply(LOOPING.thought, calls=(WRITE,)), "llama.cpp").play(wire, big_request(wire))
    never = Table(LOOPING).play(wire, request(wire, cap=4096))
    spills = Table(always, "llama.cpp", answer_room=4000, max_thinking=9000).play(wire, request(wire))

    assert closes.story == ["loop rewind", "loop close", "answered deliver"]
    assert never.story == ["loop hand_back", "loop hand_back", "loop redo", "loop give_up"] and never.seen.gave_up
    assert spills.story == ["loop rewind", "loop close", "loop redo", "loop give_up"] and spills.seen.gave_up
    assert spills.record.attempts[2].output_tokens < 3000 and "00-" not in spills.seen.text


def test_with_no_prefill_only_the_sound_part_is_handed_back():
    guard = Table(sequence(LOOPING, ESCAPED))

    guard.play("chat", big_request("chat"))

    assert prose(300) in guard.model.prompts[1].text and guard.model.prompts[1].text.count("Wait, I") <= 2


def test_a_loop_that_spans_a_cut_is_still_caught():
    guard = Table(Reply(prose(1000) + LOOP * 400, calls=(WRITE,)), "llama.cpp", raise_cap=False)

    played = guard.play("chat", request("chat", cap=1024))

    assert played.story[:2] == ["cut_draft resume", "loop rewind"]
    assert abs(played.record.attempts[1].loop.onset - len(prose(1000) + LOOP)) < 2 * len(LOOP)


@each_wire
@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_a_false_alarm_is_cheap(wire, plays):
    """This thought repeats for a good reason, and would have ended by itself."""
    checking = SOUND + "The next row is all zeros, as it should be, so I go on.\n" * 120 + "All rows are fine."
    guard = Table(sequence(Reply(checking, calls=(WRITE,)), Reply("All rows are fine.", calls=(WRITE,))), plays)

    played = guard.play(wire, big_request(wire))

    assert played.record.verdict == "loop"
    assert played.seen.calls == [("write", WRITE.arguments)]


@each_wire
def test_whoever_asks_for_one_line_a_thousand_times_gets_it(wire):
    lines = "I will not throw paper aeroplanes in class.\n" * 1000
    call = ToolCall("write", {"path": "lines.txt", "content": lines})

    as_text = Table(Reply("Fine.", lines)).play(wire, big_request(wire))
    as_call = Table(Reply("Fine.", calls=(call,))).play(wire, big_request(wire))

    assert as_text.body == as_text.upstream[0] and as_call.body == as_call.upstream[0]


@each_wire
@pytest.mark.parametrize("plays", ["llama.cpp", "vllm", "unknown"])
@pytest.mark.parametrize("raise_cap", [True, False])
def test_past_the_clients_cap_it_ends_in_the_length_stop_that_the_client_would_have_had(wire, plays, raise_cap):
    guard = Table(Reply("Fine.", "I will not throw paper aeroplanes in class.\n" * 9000), plays, raise_cap=raise_cap)

    played = guard.play(wire, request(wire, cap=4096))

    assert (played.story, played.seen.stop, played.record.outcome) == (["loop pass_cut"], "length", "empty")
    assert 4096 <= played.record.billed_tokens < 4200


@each_wire
@pytest.mark.parametrize("plays", ["lm-studio", "unknown"])
@pytest.mark.parametrize("cycle", [1, 3])
def test_calls_that_repeat_until_the_cap_are_delivered_once_each(wire, plays, cycle):
    calls = tuple(ToolCall("write", {"path": f"{number}.txt"}) for number in range(cycle))

    played = Table(Reply("Go.", calls=calls * 900), plays).play(wire, request(wire, cap=1024))

    assert (played.story, played.seen.calls) == (["loop deliver_calls"], [("write", each.arguments) for each in calls])
    assert played.record.billed_tokens < 1200


@each_wire
def test_calls_that_repeat_within_the_cap_and_end_by_themselves_were_asked_for(wire):
    played = Table(Reply("Roll it forty times.", calls=(WRITE,) * 40), "llama.cpp").play(wire, request(wire))

    assert played.body == played.upstream[0]


def test_copies_of_a_call_that_the_client_already_has_end_in_an_error():
    def text_between(_, frames):
        text = (
            b'data: {"id": "a", "choices": [{"index": 0, "delta": {"content": "Again."}, "finish_reason": null}]}\n\n'
        )
        return (each for frame in frames for each in ([text, frame] if b'"write"' in frame else [frame]))

    played = Table(Reply("Go.", calls=(WRITE,) * 900), meddle=text_between).play("chat", request("chat"))

    assert played.story == ["loop give_up"] and b'"finish_reason":"tool_calls"' not in played.body


@pytest.mark.parametrize(
    "line",
    [
        lambda n: f"At index {n} the value is {n * 37 % 97}, so the running total becomes {n * n}.\n",
        lambda n: (
            f"- Checked that {NAMES[n % 31]}_{NAMES[n % 37]} handles an empty input and returns the right type.\n"
        ),
        lambda n: f"Test {n} passes, so I move on to the next one in the list.\n",
    ],
    ids=["trace", "checklist", "numbered checklist"],
)
def test_lines_that_bring_new_values_are_work_until_they_have_gone_on_too_long(line):
    def play(lines, cap):
        reply = Reply("".join(map(line, range(lines))), calls=(WRITE,))
        return Table(reply, "llama.cpp", raise_cap=False).play("chat", request("chat", cap=cap))

    whole, cut, endless = play(180, 60_000), play(180, 1024), play(1100, 60_000)

    assert whole.body == whole.upstream[0]
    assert {attempt.verdict for attempt in cut.record.attempts} == {"cut_draft", "answered"}
    assert endless.record.verdict == "loop"


@each_wire
def test_a_wrong_alarm_that_comes_every_time_costs_tokens_but_not_the_turn(wire):
    thought = "The next row is all zeros, as it should be, so I go on.\n" * 60 + "All rows are fine."

    played = Table(
        Reply(thought, calls=(WRITE,), reads_notes=False),
        "kimi" if wire == "chat" else "unknown",
        {"prefill": "refuses"},
    ).play(wire, request(wire, cap=8000))

    assert played.seen.calls == [("write", WRITE.arguments)]


def test_a_marker_in_a_tools_result_a_users_message_or_a_call_is_not_ours_to_cut():
    transcript = "Keep this. Again." + marker(" Again.")
    call = {"id": "a", "type": "function", "function": {"name": "write", "arguments": json.dumps(transcript)}}
    history = [{"role": "user", "content": transcript}, {"role": "assistant", "tool_calls": [call]}]
    body = request("chat", messages=[*history, {"role": "tool", "tool_call_id": "a", "content": transcript}])

    assert Table(ESCAPED).play("chat", body).asked == [body]


@each_wire
@pytest.mark.parametrize("cap", [None, 4096])
def test_runaway_text_is_stopped_and_a_runaway_call_is_redone(wire, cap):
    runaway = "00-" * (12_000 if cap else 50_000)
    text = Table(Reply("Go.", runaway), max_thinking=10**6).play(wire, request(wire, cap=cap))
    call = Table(
        sequence(Reply("Go.", calls=(ToolCall("write", {"content": runaway}),)), ESCAPED), max_thinking=10**6
    ).play(wire, request(wire, cap=cap))

    assert (text.story, text.seen.stop) == (["loop pass_cut"], "length")
    assert call.seen.calls == [("write", WRITE.arguments)] and b"00-00" not in call.body


def test_the_detector_can_be_switched_off():
    played = Table(Reply(LOOPING.thought, calls=(WRITE,)), detect_loops=False).play("chat", big_request("chat"))

    assert played.body == played.upstream[0]


def test_a_summary_that_repeats_itself_is_not_cut_short_where_it_could_not_be_rewound():
    played = Table(Reply(SOUND + LOOP * 60, calls=(WRITE,)), "anthropic").play("messages", big_request("messages"))

    assert played.body == played.upstream[0]


@given(st.lists(st.tuples(st.text(), st.integers(0, 40)), max_size=5), st.text())
def test_markers_undo_any_series_of_rewinds(steps, tail):
    streamed = kept = ""
    for text, back in steps:
        kept, streamed = kept + text, streamed + text
        onset = max(len(kept) - back, 0)
        kept, streamed = kept[:onset], streamed + marker(kept[onset:])

    assert without_spans(streamed + tail) == kept + tail


def test_a_marker_whose_span_does_not_match_cuts_nothing():
    forged = "Keep all of this text." + marker("some other text")

    assert without_spans(forged) == forged


def test_changed_sampling_lasts_for_the_rest_of_the_turn():
    played = Table(sequence(LOOPING, Reply("Out."), ESCAPED), "llama.cpp").play(
        "chat", big_request("chat", temperature=0)
    )

    assert played.story == ["loop rewind", "silent close", "answered deliver"]
    assert played.asked[2]["temperature"] == played.asked[1]["temperature"] > 0


@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_cut_text_gives_up_if_paragraphs_repeat_but_not_if_one_line_does(plays):
    paragraphs, lines = (
        Table(Reply("Go.", unit * 300), plays, raise_cap=False).play("chat", request("chat"))
        for unit in (prose(120) + "\n\n", "The same line, as you asked for it, again.\n")
    )

    assert paragraphs.story == ["loop give_up"]
    assert (lines.seen.stop, lines.seen.error) == ("length", None)


def test_a_client_that_does_not_stream_never_sees_the_loop():
    played = Table(sequence(LOOPING, ESCAPED), "llama.cpp").play("chat", big_request("chat", stream=False))

    assert played.seen.thought.count("Wait, I") <= 2 and "midthought" not in played.seen.thought


def test_the_dead_span_is_cut_from_replayed_reasoning_details_too():
    def with_details(_, frames):
        return (
            re.sub(rb'"reasoning": (".*?")}', rb'"reasoning": \1, "reasoning_details": [{"text": \1}]}', f)
            for f in frames
        )

    guard, body = Table(sequence(LOOPING, ESCAPED), "openrouter", meddle=with_details), big_request("chat")
    played = guard.play("chat", body)
    deltas = [event["choices"][0]["delta"] for event in client.events(played.body) if event and event["choices"]]
    played.seen.replay[0] |= {
        "reasoning": "",
        "reasoning_details": [d for each in deltas for d in each.get("reasoning_details", ())],
    }

    (asked,) = guard.play("chat", next_request("chat", body, played.seen)).asked

    assert 1 <= json.dumps(asked).count("Wait, I") <= 2


def test_copies_are_not_delivered_because_another_call_follows_them_or_because_they_are_in_a_redo():
    other = ToolCall("write", {"path": "other"})
    cut = Table(Reply("Go.", calls=(*[WRITE] * 100, other, other), end="cap")).play("chat", request("chat"))
    redone = Table(sequence(Reply("Hm.", end="cap"), Reply(calls=(WRITE,) * 60)), "openai").play(
        "chat", request("chat")
    )

    assert len(cut.seen.calls) == len(redone.seen.calls) == 1


@pytest.mark.parametrize(("plays", "most"), [("vllm", 4 * 2048), ("openai", 10 * 2048)])
def test_follow_ups_that_cannot_be_watched_get_no_more_room_than_they_need(plays, most):
    guard = Table(
        sequence(Reply(prose(50), end="cap"), Reply(LOOP * 5000, reads_notes=False)), plays, {"prefill": "ignores"}
    )

    assert guard.play("chat", request("chat", stream=False)).record.billed_tokens <= most


def test_under_the_clients_own_cap_it_is_the_server_that_counts():
    played = Table(Reply(prose(3000), "The same line.\n" * 200), quirks={"cap_fields": ()}).play(
        "chat", request("chat")
    )

    assert played.body == played.upstream[0]
