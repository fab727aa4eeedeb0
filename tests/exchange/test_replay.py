"""A rescued reply has the ids, signatures and shape that its server will take back."""

import json
import re

import msgspec
import pytest

from midthought.core.exchange.progress import Progress
from midthought.testing import Failure, Reply, prose, sequence
from tests.support import client
from tests.support.requests import PATHS, WRITE, next_request, request
from tests.support.table import Table

LONG = Reply(prose(3000), calls=(WRITE,))


def test_a_redone_call_comes_with_the_reasoning_item_that_led_to_it_and_the_cut_one_is_not_replayed():
    guard, body = Table(LONG, "openai"), request("responses")

    played = guard.play("responses", body)
    replayed = guard.play("responses", next_request("responses", body, played.seen)).asked[0]["input"]

    assert replayed[1:3] == json.loads(played.upstream[1].rpartition(b"data: ")[2])["response"]["output"]


def test_a_signature_over_our_own_message_never_reaches_the_client():
    script = sequence(Reply(prose(50), end="drop"), Reply("Now.", calls=(WRITE,)))
    guard, body = Table(script, quirks={"signs": "checked"}), request("messages")

    played = guard.play("messages", body)
    replica = Table(Reply("Fine.", "Done."), quirks={"signs": "checked"})

    assert (played.story[0], played.seen.signatures) == ("dropped hand_back", [])
    assert replica.play("messages", next_request("messages", body, played.seen)).seen.text == "Done."


def test_a_response_that_the_server_may_store_has_the_id_of_the_one_that_holds_the_answer():
    whole, streamed = (Table(LONG).play("responses", request("responses", store=None, stream=s)) for s in (False, True))

    assert json.loads(whole.body)["id"] == json.loads(whole.upstream[1])["id"]
    assert (streamed.record.stayed_out, streamed.body) == ("the server stores this response", streamed.upstream[0])


def test_a_thought_that_came_as_a_part_of_the_content_goes_on_as_one():
    def listed(_, frames):
        part = rb'"content": [{"type": "thinking", "thinking": [{"type": "text", "text": \1}]}]}'
        return (re.sub(rb'"reasoning_content": (".*?")}', part, frame) for frame in frames)

    played = Table(LONG, meddle=listed).play("chat", request("chat"))

    assert played.record.outcome == "rescued" and b"reasoning_content" not in played.body


def test_structured_output_is_not_continued_since_its_grammar_would_start_again():
    body = request("chat", response_format={"type": "json_object"})

    played = Table(Reply("So.", f'{{"a": "{prose(3000)}"}}'), "llama.cpp", raise_cap=False).play("chat", body)

    assert (played.story, played.seen.stop) == (["cut_text pass_cut"], "length")


def test_a_call_that_comes_inside_message_start_passes_as_it_came():
    call = {"type": "tool_use", "id": "toolu_1", "name": "write", "input": {}}
    start = {"type": "message_start", "message": {"id": "a", "content": [call], "stop_reason": "tool_use", "usage": {}}}
    frames = [
        f"event: {each['type']}\ndata: {json.dumps(each)}\n\n".encode() for each in (start, {"type": "message_stop"})
    ]

    played = Table(Reply(), "anthropic", meddle=lambda *_: frames).play("messages", request("messages"))

    assert (len(played.asked), played.body) == (1, b"".join(frames))


@pytest.mark.parametrize(
    ("plays", "fields", "streamed"),
    [("llama.cpp", {}, True), ("llama.cpp", {"logprobs": True}, False), ("vllm", {}, False), ("unknown", {}, False)],
)
def test_a_client_that_does_not_stream_is_streamed_for_only_where_that_is_proven_equal(plays, fields, streamed):
    body = request("chat", stream=False, **fields)

    played = Table(Reply(prose(70_000 if streamed else 3000), calls=(WRITE,)), plays).play("chat", body)

    assert played.record.outcome == "rescued" and {"stream" in each for each in played.asked} == {streamed}
    assert streamed or (played.asked[0] == body and played.asked[1]["max_tokens"] == 2048)


def test_if_a_piece_of_such_a_stream_is_lost_its_own_request_goes():
    def garble(_, frames):
        return [frame.replace(b'" not"', b'" not\xe5"') for frame in frames]

    body = request("chat", stream=False)
    played = Table(Reply("Hm.", "Do not delete it."), "llama.cpp", meddle=garble).play("chat", body)

    assert (played.asked[1], client.read("chat", 200, played.body).text) == (body, "Do not delete it.")


def test_a_turns_progress_is_plain_data():
    guard = Table(Reply(prose(3000), calls=(WRITE,)), "llama.cpp", raise_cap=False, max_thinking=2048)
    exchange = guard.open("chat", request("chat"))

    exchange.feed(b"".join(guard.model.respond("POST", PATHS["chat"], exchange.start().body).frames))

    assert exchange.progress.asides and exchange.progress.thought == prose(2048)
    assert msgspec.json.decode(msgspec.json.encode(exchange.progress), type=Progress) == exchange.progress


@pytest.mark.parametrize(
    "error",
    [Failure(500, "Failed to parse tool call"), Reply("Hm.", end="error", error="Failed to parse input at pos 3")],
)
def test_so_it_does_if_the_server_cannot_parse_a_call_only_when_it_streams(error):
    body = request("chat", stream=False)

    played = Table(
        lambda prompt: error if prompt.body.get("stream") else Reply("Hm.", calls=(WRITE,)), "llama.cpp"
    ).play("chat", body)

    assert (played.asked[1:], played.body) == ([body], played.upstream[1])
