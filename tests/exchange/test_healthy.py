"""The guard must never make a healthy turn worse."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midthought.core.record import Outcome
from midthought.testing import Reply, prose
from midthought.testing.dialects import DIALECTS
from tests.support import client
from tests.support.requests import WIRES, WRITE, each_wire, history_field, request
from tests.support.table import Table

REPLIES = {
    "text": Reply(prose(40), "It is done."),
    "call": Reply(prose(40), calls=(WRITE,)),
    "no thought": Reply(text="Hello."),
    "everything": Reply(prose(40), "\n\nTwo files.\n", (WRITE, WRITE)),
    "about tags": Reply(text="A thought ends with `</think>`"),
    "ends in a tag": Reply(text="The closing tag is </think>"),
    "half an emoji": Reply("So \ud83d", "and \ud83d"),
}


@pytest.mark.parametrize(("plays", "wire"), [(name, w) for name, dialect in DIALECTS.items() for w in dialect.wires])
@pytest.mark.parametrize("name", REPLIES)
def test_a_healthy_stream_arrives_byte_for_byte(plays, wire, name):
    played = Table(REPLIES[name], plays).play(wire, request(wire))

    assert played.story == ["answered deliver"]
    assert played.body == played.upstream[0]


@given(st.sampled_from(WIRES), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.randoms())
def test_it_does_so_however_it_is_chunked_and_whatever_ends_its_lines(wire, newline, random):
    def shred(_, frames):
        stream = (b": hello\n\n" + b"".join(frames) + b"data: not json\n\n").replace(b"\n", newline)
        cuts = sorted(random.sample(range(len(stream)), 25))
        return [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]

    played = Table(REPLIES["everything"], meddle=shred).play(wire, request(wire))

    assert (played.record.outcome, played.body) == (Outcome.PASSED, played.upstream[0])


@each_wire
def test_no_thought_or_text_waits_for_a_later_frame_and_no_call_goes_before_the_verdict(wire):
    guard = Table(Reply("alpha beta", "gamma delta", (WRITE,)))
    exchange = guard.open(wire, request(wire))
    *frames, last = guard.model.respond("POST", f"/v1{exchange.context.wire.path}", exchange.start().body).frames

    sent = [exchange.feed(frame) for frame in frames]

    for word in (b'"alpha"', b'" beta"', b'"gamma"', b'" delta"'):
        (position,) = [n for n, frame in enumerate(frames) if word in frame]
        assert sent[position].endswith(frames[position])
    assert b"write" not in b"".join(sent) and b"write" in exchange.feed(last)


@each_wire
def test_a_frame_that_does_not_parse_is_relayed_and_counted(wire):
    def garble(_, frames):
        first, *rest = frames
        return [first, b"data: {oops\n\n", b"data: [1]\n\n", *rest]

    played = Table(REPLIES["text"], meddle=garble).play(wire, request(wire))

    assert (played.body, played.record.bad_frames) == (played.upstream[0], 2)


def test_usage_that_only_we_asked_for_is_not_sent_on():
    played = Table(REPLIES["call"]).play("chat", request("chat", stream_options=None))

    assert played.asked[0]["stream_options"] == {"include_usage": True}
    assert list(client.events(played.body)) == [e for e in client.events(played.upstream[0]) if not e or e["choices"]]
    assert not played.record.attempts[0].estimated


@each_wire
def test_a_request_that_needs_no_change_goes_as_the_same_bytes(wire):
    body = json.dumps(request(wire, ask="caf\u00e9 \ud83d", vendor={"x": 1.50}), indent=3).encode()

    assert Table(REPLIES["call"]).open(wire, body).start().body == body


@each_wire
def test_unknown_fields_survive_a_follow_up_in_both_directions(wire):
    def tag(_, frames):
        return [f.replace(b'"name": "write"', b'"name": "write", "vendor": "kept"') for f in frames]

    guard = Table(Reply(prose(3000), calls=(WRITE,)), meddle=tag)

    played = guard.play(wire, request(wire, ask="\ud83d", vendor={"deep": [1]}))

    assert [each["vendor"] for each in played.asked] == [{"deep": [1]}] * 2
    assert b'"vendor":"kept"' in played.body


@each_wire
@pytest.mark.parametrize("quirks", [{"refuses": ("stream",)}, {"streams": False}], ids=["refuses", "ignores"])
def test_a_server_that_will_not_stream_gets_the_original_request_and_is_still_guarded(wire, quirks):
    guard, body = Table(REPLIES["everything"], quirks=quirks), request(wire, stream=False)

    healthy = guard.play(wire, body)
    guard.model.script = lambda _: Reply(prose(3000), "Here.", (WRITE,))
    rescued = guard.play(wire, body)

    assert healthy.body == healthy.upstream[-1]
    assert "streams" in quirks or healthy.asked[-1] == body
    assert rescued.story == ["cut_draft hand_back", "answered deliver"]
    assert (rescued.seen.text, rescued.seen.calls) == ("Here.", [("write", WRITE.arguments)])


@each_wire
def test_a_streaming_client_is_rescued_from_whole_bodies_too(wire):
    played = Table(Reply(prose(3000), "Here.", (WRITE,)), quirks={"streams": False}).play(wire, request(wire))

    assert played.seen.thought.startswith(prose(2048))
    assert (played.seen.text, played.seen.calls) == ("Here.", [("write", WRITE.arguments)])


@pytest.mark.parametrize(
    ("wire", "changes", "reason"),
    [
        ("chat", {"cap": 255}, "the cap is tiny"),
        ("chat", {"n": 2}, "n is above 1"),
        ("responses", {"store": True}, "the server stores this response"),
        ("responses", {"background": True}, "the server stores this response"),
        ("responses", {"previous_response_id": "resp_1"}, "the server stores this response"),
        *[
            (w, {history_field(w): [{"role": "assistant", "content": "Su"}]}, "the client sent its own prefill")
            for w in WIRES
        ],
    ],
)
def test_the_guard_stays_out_and_says_why(wire, changes, reason):
    body = request(wire, **changes)

    played = Table(Reply(prose(3000))).play(wire, body)

    assert (played.asked, played.body, played.record.stayed_out) == ([body], played.upstream[0], reason)


def test_a_store_flag_is_no_reason_on_a_server_that_keeps_nothing_nor_is_an_offered_web_search():
    body = request("responses", store=True)
    body["tools"].append({"type": "web_search"})

    played = Table(Reply(prose(3000), calls=(WRITE,)), "llama.cpp", raise_cap=False).play("responses", body)

    assert played.record.outcome is Outcome.RESCUED


@pytest.mark.parametrize(
    ("wire", "ours", "theirs"),
    [
        ("messages", b'"tool_use", "id"', b'"server_tool_use", "id"'),
        ("responses", b'"function_call"', b'"web_search_call"'),
    ],
)
def test_a_turn_in_which_a_server_side_tool_ran_is_left_alone(wire, ours, theirs):
    def search(_, frames):
        return [frame.replace(ours, theirs) for frame in frames if b"function_call_arguments" not in frame]

    played = Table(Reply("Look it up.", calls=(WRITE,), end="cap"), meddle=search).play(wire, request(wire))

    assert (played.body, played.record.stayed_out) == (played.upstream[0], "a server-side tool ran")


@each_wire
@pytest.mark.parametrize("stream", [True, False])
def test_observing_changes_no_byte_and_still_judges(wire, stream):
    body = request(wire, stream=stream, stream_options=None)

    played = Table(Reply(prose(3000)), "llama.cpp", observe=True).play(wire, body)

    assert (played.asked, played.body) == ([body], played.upstream[0])
    assert (played.record.verdict, played.record.outcome, played.record.thought) == ("cut_draft", "empty", prose(2048))


def test_after_a_server_side_tool_no_limit_or_detector_stops_the_turn():
    item = b'data: {"type": "response.output_item.added", "item": {"id": "ws", "type": "web_search_call"}}\n\n'

    def search(_, frames):
        return [next(frames), item, *frames]

    guard = Table(Reply(prose(900) + "Again and again. " * 200, "Found."), meddle=search, max_thinking=300)

    played = guard.play("responses", request("responses"))

    assert played.body == played.upstream[0] and b"Found." in played.body


def test_a_stream_of_single_letters_is_not_counted_as_a_token_each():
    def smoothed(_, frames):
        first, *rest = frames
        letter = rest[0].replace(b'"To"', b"%b")
        return [first, *(letter % json.dumps(each).encode() for each in prose(400)), *rest[400:]]

    played = Table(Reply(prose(400), "Done."), meddle=smoothed, max_thinking=1000).play("chat", request("chat"))

    assert played.story == ["answered deliver"]


def test_a_stream_that_is_labelled_as_plain_text_is_still_folded():
    guard = Table(REPLIES["text"], "llama.cpp")
    exchange = guard.open("chat", request("chat", stream=False))
    stream = b"".join(guard.model.respond("POST", "/v1/chat/completions", exchange.start().body).frames)

    assert json.loads(exchange.replied(200, stream).body)["choices"][0]["message"]["content"] == "It is done."
