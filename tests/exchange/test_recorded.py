"""Streams recorded from a real llama-server, with its phantom events and its own order of blocks."""

import json
from pathlib import Path

import pytest

from midthought.core.exchange.commands import Respond
from midthought.testing import Reply
from tests.support import client
from tests.support.requests import WIRES, each_wire, request
from tests.support.table import Table

RECORDED = Path(__file__).parents[1] / "fixtures" / "llama-cpp"
THOUGHT = "Let me work out what the Marrowgate ticket needs before I write anything.\n\nLine 383 says we locate"
CALL = ("write", {"path": "hello.txt", "content": "hello\n"})


def replay(wire, *names, cap=4000, stream=True, **settings):
    """The caps in the recordings are tiny, so a cut's token count is scaled up to this request's cap."""

    def recorded(attempt, _):
        body = (RECORDED / f"{wire}-{names[attempt - 1]}.sse").read_bytes()
        for tiny in (10, 11, 31) if "cut" in names[attempt - 1] else ():
            body = body.replace(b'_tokens":%d,' % tiny, b'_tokens":%d,' % cap).replace(
                b'_tokens":%d}' % tiny, b'_tokens":%d}' % cap
            )
        return [body]

    guard = Table(Reply(), "llama.cpp", meddle=recorded, raise_cap=False, **settings)
    return guard.play(wire, request(wire, cap=cap, stream=stream))


@each_wire
def test_healthy(wire):
    played = replay(wire, "healthy")

    assert (played.story, played.body) == (["answered deliver"], played.upstream[0])


@pytest.mark.parametrize(("wire", "stream"), [*((wire, True) for wire in WIRES), ("chat", False)])
def test_resumed(wire, stream):
    seen = replay(wire, "cut", "resumed", stream=stream).seen

    assert (seen.thought, seen.text, seen.calls, seen.stop) == (THOUGHT, "", [CALL], "calls")
    assert seen.usage[0] == 131


@each_wire
def test_closed(wire):
    played = replay(wire, "cut", "closed", max_thinking=4000)

    assert played.story == ["cut_draft close", "answered deliver"]
    assert (played.seen.thought, played.seen.text, played.seen.calls) == (THOUGHT[:55], "", [CALL])


@each_wire
def test_a_cut_call_is_withheld_and_redone(wire):
    played = replay(wire, "cut-call", "closed")

    assert played.story == ["cut_call close", "answered deliver"]
    assert (played.seen.thought, played.seen.calls) == (THOUGHT, [CALL])


@each_wire
def test_cut_text_is_continued(wire):
    played = replay(wire, "cut-text", "continued-text")

    assert played.story == ["cut_text continue", "answered deliver"]
    assert played.seen.text == "The file is written, and there is nothing more to do."


@each_wire
def test_a_cut_call_in_a_whole_body_is_seen(wire):
    exchange = Table(Reply(), "llama.cpp", observe=True).open(wire, request(wire, cap=31, stream=False))

    exchange.replied(200, (RECORDED / f"{wire}-cut-call-whole-body.json").read_bytes())

    assert (exchange.record.verdict, exchange.record.thought) == ("cut_call", THOUGHT)


@pytest.mark.parametrize("name", ["inline-think", "inline-think-b8646"])
def test_an_inline_thought_with_or_without_its_opening_tag(name):
    played = replay("chat", name)

    assert (played.story, played.body) == (["answered deliver"], played.upstream[0])
    assert played.record.thought.strip() and "think>" not in played.record.thought


def test_a_prompt_that_is_too_long_is_a_full_context_and_is_asked_only_once():
    body = (RECORDED / "prompt-too-long.json").read_bytes()
    exchange = Table(Reply(), "llama.cpp", raise_cap=False).open("chat", request("chat"))
    exchange.start()

    assert exchange.replied(400, body) == Respond(400, body, relayed=True)
    assert exchange.record.verdict == "context_full"


def test_a_folded_stream_equals_the_servers_own_whole_body():
    def comparable(body):
        reply = json.loads(body)
        reply["choices"][0]["message"]["tool_calls"][0]["id"] = ""
        return reply["choices"], reply["object"], reply["usage"]["completion_tokens"], set(reply)

    exchange = Table(Reply(), "llama.cpp").open("chat", request("chat"))
    folder = exchange.context.wire.assembler(exchange.context.profile)
    folder.feed((RECORDED / "chat-cut-call.sse").read_bytes())

    assert comparable(folder.body()) == comparable((RECORDED / "chat-cut-call-whole-body.json").read_bytes())
    assert client.read("chat", 200, replay("chat", "healthy", stream=False).body).calls == [CALL]
