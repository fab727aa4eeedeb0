"""Properties of the parsers, and the shapes that particular servers send."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midthought.core.wire import sse
from midthought.core.wire.pattern import DeltaPattern
from midthought.core.wire.protocols import WIRES
from midthought.testing import Reply
from tests.support.requests import WRITE, each_wire, request
from tests.support.table import Table

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id", "index"]), inner)
    ),
    max_leaves=4,
)


@given(st.lists(st.lists(st.sampled_from([b"\n", b"\r\n", b"data: x", b": c", b"\xff"])).map(b"".join)))
def test_frames_add_up_to_the_input_and_do_not_depend_on_chunking(chunks):
    splitter, at_once = sse.Splitter(), sse.Splitter()

    frames = [frame for chunk in chunks for frame in splitter.feed(chunk)]

    assert b"".join(frames) + splitter.rest == b"".join(chunks)
    assert frames == at_once.feed(b"".join(chunks))


@pytest.mark.parametrize(
    "frame",
    [
        b'data:{"a":1}\n\n',
        b'\xef\xbb\xbfdata: {"a":1}\r\n\r\n',
        b'id: 1\ndata: {"a":\ndata: 1}\n\n',
        b': data: no\ndata: {"a":1}\n\n',
    ],
)
def test_data_is_found_however_the_frame_is_written(frame):
    assert sse.payload(frame) == {"a": 1}


def test_an_endless_frame_ends_the_turn_with_a_clear_error(monkeypatch):
    monkeypatch.setattr(sse, "MAX_FRAME", 2**20)

    played = Table(Reply(), meddle=lambda *_: (b"x" * 65_536 for _ in range(10**6))).play("chat", request("chat"))

    assert "an event of more than 1 MB" in played.seen.error["message"] and len(played.asked) == 1


@given(
    st.sampled_from(WIRES),
    st.dictionaries(st.sampled_from(["messages", "input", "tools", "max_tokens", "thinking", "n"]), json_values),
)
def test_any_request_is_either_left_unparsed_or_asked(wire, body):
    with contextlib.suppress(ValueError):
        wire.request(json.dumps(body).encode())
        assert json.loads(Table(Reply(), "llama.cpp").open(wire.name, body).start().body).keys() >= body.keys()


@given(st.sampled_from([wire.name for wire in WIRES]), st.data())
def test_a_value_of_the_wrong_type_anywhere_in_a_stream_never_crashes_the_turn(wire, data):
    def mutate(value):
        if isinstance(value, dict | list) and value and data.draw(st.integers(0, 4)):
            key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
            value[key] = mutate(value[key])
            return value
        return data.draw(json_values)

    def meddle(_, frames):
        frames = list(frames)
        at = data.draw(st.integers(0, len(frames) - 2 if wire == "chat" else len(frames) - 1))
        frames[at] = sse.data_frame(mutate(sse.payload(frames[at])))
        return frames

    replies = iter([Reply("Hm well.", end="cap")])
    guard = Table(lambda _: next(replies, Reply("So.", "Here.", (WRITE,))), "llama.cpp", meddle=meddle)

    assert guard.play(wire, request(wire, stream=data.draw(st.booleans()))).record.outcome != "unfinished"


@given(st.text(min_size=1), st.text(min_size=1), st.booleans(), st.integers(0, 999))
def test_a_pattern_reads_exactly_what_a_full_parse_would(first, second, ascii_only, number):
    def frame(text, number, index=0):
        event = {"sequence_number": number, "index": index, "delta": text, "model": "m"}
        return b"data: " + json.dumps(event, ensure_ascii=ascii_only).encode() + b"\n\n"

    pattern = DeltaPattern.of(frame(first, 0), first)

    if pattern:
        assert pattern.text_of(frame(second, number)) == second
        assert pattern.text_of(frame(second, number, index=1)) == ""
        assert pattern.text_of(frame(second, number) * 2) == ""
        assert pattern.text_of(frame(second, number).replace(b', "model', b', "error": "x", "model')) == ""
    else:
        assert first in ("m", "model", "delta", "index") or set(first) <= set(':, "\\')


def chat(*deltas, reason):
    chunks = [{"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks[0]["choices"][0]["delta"]["role"] = "assistant"
    chunks[-1]["choices"][0]["finish_reason"] = reason
    return [*map(sse.data_frame, chunks), sse.DONE]


def call(call_id, **extra):
    return {"id": call_id, "type": "function", "function": {"name": "write", "arguments": "{}"}} | extra


def played_from(*streams, wire="chat"):
    return Table(Reply(), meddle=lambda attempt, _: streams[attempt - 1]).play(wire, request(wire))


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "Hm."},
        {"reasoning": "Hm."},
        {"reasoning_text": "Hm."},
        {"thinking": "Hm."},
        {"reasoning": "Hm.", "reasoning_content": "Hm."},
        {"reasoning": "Hm.", "reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]},
        {"reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
    ],
)
def test_a_thought_is_read_once_under_any_name_even_beside_the_finish_reason(delta):
    played = played_from(chat({}, dict(delta), reason="length"), chat({"content": "Yes."}, reason="stop"))

    assert (played.record.thought, played.story) == ("Hm.", ["cut_draft hand_back", "answered deliver"])
    assert b"Hm." in played.body and b"length" not in played.body


def test_a_signature_in_reasoning_details_seals_the_thought():
    signed = {"reasoning_details": [{"type": "reasoning.text", "signature": "abc"}]}

    played = played_from(
        chat({"reasoning": "Hm."}, signed, {}, reason="length"), chat({"content": "Yes."}, reason="stop")
    )

    assert played.story[0] == "cut_draft redo" and "Hm." not in json.dumps(played.asked)


@pytest.mark.parametrize("index", [{}, {"index": 0}], ids=["no index", "one index"])
def test_calls_that_share_an_index_are_told_apart(index):
    calls = chat({"tool_calls": [call("a", **index)]}, {"tool_calls": [call("b", **index)]}, reason="stop")

    played = played_from(chat({"reasoning": "Hm."}, reason="length"), calls)

    assert played.seen.call_ids == ["a", "b"]


@pytest.mark.parametrize(
    ("reason", "verdict"),
    [
        ("sensitive", "refused"),
        ("network_error", "dropped"),
        ("abort", "dropped"),
        ("model_context_window_exceeded", "context_full"),
    ],
)
def test_vendors_finish_reasons(reason, verdict):
    played = played_from(chat({"reasoning": "Hm."}, {}, reason=reason), chat({"content": "Yes."}, reason="stop"))

    assert played.record.verdict == verdict


@each_wire
def test_a_reply_whose_last_frame_lacks_its_blank_line_is_whole(wire):
    played = Table(Reply("Hm.", calls=(WRITE,)), meddle=lambda _, frames: [b"".join(frames)[:-2]]).play(
        wire, request(wire)
    )

    assert (played.story, played.body) == (["answered deliver"], played.upstream[0])


@pytest.mark.parametrize(
    "dropped", [(b".delta",), (b".added",), (b".delta", b"output_")], ids=["deltas", "openings", "all but the end"]
)
def test_a_responses_stream_that_leaves_events_out_is_still_healthy(dropped):
    def thin(_, frames):
        return [frame for frame in frames if not any(word in frame.partition(b"\n")[0] for word in dropped)]

    played = Table(Reply("Hm.", "Yes.", (WRITE,)), meddle=thin).play("responses", request("responses"))

    assert (played.story, played.body, played.record.tools) == (["answered deliver"], played.upstream[0], ["write"])


def folded(*deltas):
    stream = chat(*deltas, reason="stop")
    played = Table(Reply(), "llama.cpp", meddle=lambda *_: stream).play(
        "chat", request("chat", stream=False, reasoning_effort="none")
    )
    return json.loads(played.body)["choices"][0]["message"]


def test_content_in_parts_is_folded_into_parts():
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    message = folded(
        {"content": ""},
        {"content": [thinking("H")]},
        {"content": [thinking("m.")]},
        {"content": "Ye"},
        {"content": "s."},
    )

    assert message["content"] == [thinking("Hm."), {"type": "text", "text": "Yes."}]


def test_fragments_of_signed_blocks_are_folded_into_the_blocks_that_were_signed():
    def block(text, signature):
        return {"type": "thinking", "thinking": text, "signature": signature}

    fragments = [block("H", ""), block("m.", ""), block("", "one"), block("So.", ""), block("", "two")]

    message = folded(*({"thinking_blocks": [fragment]} for fragment in fragments), {"content": "Yes."})

    assert message["thinking_blocks"] == [block("Hm.", "one"), block("So.", "two")]


def test_a_stop_string_is_not_taken_for_a_finish_reason():
    stream = [
        frame.replace(b'"stop"', b'"stop", "stop_reason": "Error:"')
        for frame in chat({"content": "Yes."}, reason="stop")
    ]

    assert played_from(stream).story == ["answered deliver"]


def test_a_delta_of_unknown_fields_survives_a_splice():
    played = played_from(
        chat({"reasoning": "Hm."}, reason="length"), chat({"content": "Yes."}, {"annotations": [1]}, {}, reason="stop")
    )

    assert b'"annotations":[1]' in played.body


def test_a_legacy_function_call_is_withheld_if_cut_and_passed_on_if_whole():
    cut, whole = ({"function_call": {"name": "write", "arguments": text}} for text in ('{"half', "{}"))

    played = played_from(chat({"reasoning": "Hm."}, cut, reason="length"), chat({}, whole, reason="function_call"))

    assert b"half" not in played.body and b'"function_call":{"name":"write","arguments":"{}"}' in played.body


def test_usage_before_the_content_holds_nothing_up():
    exchange = Table(Reply()).open("chat", request("chat"))
    exchange.start()
    frames = [
        sse.data_frame({"choices": [], "usage": {"prompt_tokens": 9}}),
        *chat({"reasoning": "Hm."}, {}, reason="stop")[:1],
    ]

    assert [exchange.feed(frame) for frame in frames] == frames


@pytest.mark.parametrize(
    ("fragments", "arguments"),
    [
        ([("", "write", '{"a": 1}'), ("", "write", '{"a": 2}')], ['{"a": 1}', '{"a": 2}']),
        ([("x", "write", '{"a"'), (None, None, ": 1}")], ['{"a": 1}']),
        ([("x", "write", '{"a": '), ("x", "write", "{}"), ("x", "write", "}")], ['{"a": {}}']),
    ],
    ids=["empty ids", "fragments", "repeated name"],
)
def test_calls_with_no_index_are_folded_as_they_are_judged(fragments, arguments):
    deltas = [
        {"tool_calls": [{"id": id_, "function": {"name": name, "arguments": text}}]} for id_, name, text in fragments
    ]

    assert [each["function"]["arguments"] for each in folded(*deltas)["tool_calls"]] == arguments
