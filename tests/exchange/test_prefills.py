"""A prefill is used only where the server's own rendering shows the original prompt and then the thought."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midthought.base import jsonio
from midthought.core.wire.events import DELTA
from midthought.core.wire.raw import RawThoughtReader
from midthought.testing import Reply, prose, sequence
from midthought.testing.model import Response
from tests.support.requests import WRITE, each_wire, request
from tests.support.table import Table

THOUGHT = prose(3000)
WORK, CALLED = Reply(THOUGHT, calls=(WRITE,)), [("write", WRITE.arguments)]
ONCE = ["cut_draft resume", "answered deliver"]


def rendering(guard, change):
    """Lets `change(text)` alter each prompt that the server shows."""
    respond = guard.model.respond

    def changed(method, path, body=b""):
        response = respond(method, path, body)
        if path in ("/apply-template", "/detokenize") and response.status == 200:
            return Response(200, jsonio.dumps({key: change(text) for key, text in json.loads(response.body).items()}))
        return response

    guard.model.respond = changed
    return guard


@pytest.mark.parametrize("plays", ["vllm", "sglang", "tabbyapi"])
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("ask", ["Write hello.txt\n", [{"type": "text", "text": "Write hello.txt"}]])
def test_each_of_these_servers_resumes_exactly(plays, stream, ask):
    guard = Table(WORK, plays, raise_cap=False)

    played = guard.play("chat", request("chat", stream=stream, ask=ask))

    assert (played.story, played.seen.thought, played.seen.calls) == (ONCE, THOUGHT, CALLED)
    assert played.record.billed_tokens == Table(WORK).play("chat", request("chat", 8000)).record.billed_tokens


@pytest.mark.parametrize("opens", [True, False])
def test_the_thought_is_opened_once_whether_or_not_the_prompt_opens_it(opens):
    played = Table(WORK, "sglang", {"opens_thought": opens}, raise_cap=False).play("chat", request("chat"))

    assert played.asked[1]["messages"][-1]["content"] == "<think>" * (not opens) + prose(2048)


def test_the_markers_are_those_that_the_template_shows():
    guard = Table(WORK, "sglang", raise_cap=False, max_thinking=2048)
    rendering(guard, lambda text: text.replace("<think>", "\n<idea>").replace("</think>", "\n</idea>\n"))

    assert (guard.profile.spelling.opening, guard.profile.spelling.closing) == ("\n<idea>", "\n</idea>\n")


@pytest.mark.parametrize("space", [" ", "\n\n", "\n    "])
def test_white_space_that_the_template_trims_reaches_the_client_once(space):
    script = sequence(Reply(prose(300) + space, end="cap"), Reply(f"{space}So.", calls=(WRITE,)))

    played = Table(script, "vllm", raise_cap=False).play("chat", request("chat"))

    assert played.seen.thought == f"{prose(300)}{space}So."


@each_wire
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda text: text.partition("<think>")[0] + "<think>", id="drops it"),
        pytest.param(lambda text: text.replace("<think>A", "<think></think><think>A"), id="closes an empty one first"),
        pytest.param(lambda text: text.replace("|><think>A", "|>A"), id="leaves out the opening marker"),
    ],
)
def test_a_template_that_would_spoil_the_thought_gets_it_handed_back(wire, change):
    played = rendering(Table(WORK, "llama.cpp", raise_cap=False), change).play(wire, request(wire))

    assert (played.story, played.seen.calls) == (["cut_draft hand_back", "answered deliver"], CALLED)


def test_so_does_one_that_spoils_only_this_conversation_and_the_next_is_resumed():
    guard = rendering(Table(WORK, "llama.cpp", raise_cap=False), lambda text: text[:99] if "Odd" in text else text)

    odd, plain = guard.play("chat", request("chat", ask="Odd")), guard.play("chat", request("chat"))

    assert (len(odd.asked), odd.story[-2], odd.seen.calls) == (2, "unknown hand_back", CALLED)
    assert plain.story == ONCE


def test_a_rendering_that_stays_unavailable_does_not_fail_the_turn():
    guard = Table(WORK, "vllm", raise_cap=False)
    respond = guard.profile and guard.model.respond
    guard.model.respond = lambda method, path, body: (
        Response(503) if path == "/tokenize" else respond(method, path, body)
    )

    assert guard.play("chat", request("chat")).seen.calls == CALLED


def test_nor_does_one_that_never_comes():
    guard = Table(WORK, "vllm", raise_cap=False)
    exchange = guard.open("chat", request("chat", stream=False))
    command = exchange.replied(200, guard.model.respond("POST", "/v1/chat/completions", exchange.start().body).body)

    while command.renders:
        guard.now += 61
        command = exchange.tick(guard.now).then

    assert exchange.record.attempts[-1].step == "hand_back"


def test_tabbyapis_prefix_follows_the_requests_own_switch_and_never_replaces_the_clients():
    guard = Table(Reply(text=prose(3000)), "tabbyapi", {"opens_thought": False}, raise_cap=False)

    off = guard.play("chat", request("chat", chat_template_kwargs={"enable_thinking": False}))
    own = guard.play("chat", request("chat", response_prefix="So"))

    assert (off.asked[1]["response_prefix"], len(own.asked)) == (prose(2048), 1)


def test_behind_a_gateway_that_hides_the_rendering_nothing_is_prefilled():
    played = Table(WORK, "vllm", {"renders": "no"}, raise_cap=False).play("chat", request("chat"))

    assert played.story == ["cut_draft hand_back", "answered deliver"]


@each_wire
@pytest.mark.parametrize(("tools", "step"), [(True, "hand_back"), (False, "close")])
def test_a_close_that_opens_a_channel_for_text_is_not_used_where_a_call_may_be_due(wire, tools, step):
    guard = Table(Reply(prose(5000), "Done."), "llama.cpp", {"text_channel": "<|final|>"}, max_thinking=4096)

    assert guard.play(wire, request(wire, 4096, tools=tools)).story[0] == f"cut_draft {step}"


@each_wire
def test_a_forced_call_is_begun_for_the_model_where_the_server_parses_the_prefill(wire):
    leak = Reply("So.", '{"name": "write", "arguments": {}}')
    guard = Table(sequence(leak, leak, WORK), "llama.cpp")

    played = guard.play(wire, request(wire))

    assert guard.model.prompts[1].prefill.text == "\n<tool_call>"
    assert guard.model.prompts[2].text.endswith("Begin your reply with <tool_call>.")
    assert (played.seen.text, played.seen.calls) == ("", CALLED)


def test_a_forced_call_that_runs_on_as_text_is_not_continued():
    script = sequence(
        Reply("So.", '{"name": "write", "arguments": {}}'), Reply(text=prose(3000)), Reply(calls=(WRITE,))
    )

    played = Table(script, "llama.cpp").play("chat", request("chat"))

    assert (played.story[1], played.seen.text, played.seen.calls) == ("leaked_call hand_back", "", CALLED)


def test_mlx_lm_is_sent_a_cap_since_its_own_is_tiny():
    played = Table(WORK, "mlx-lm").play("chat", request("chat", cap=None))

    assert (played.record.server, played.story, played.seen.calls) == ("mlx-lm", ["answered deliver"], CALLED)


@given(st.lists(st.text(min_size=1), max_size=6), st.randoms())
def test_a_raw_completion_reads_the_same_however_it_is_chunked(pieces, random):
    lines = [*({"response": piece} for piece in pieces), {"done": True, "done_reason": "length", "eval_count": 7}]
    body = "".join(json.dumps(line) + "\n" for line in lines).encode()
    cuts = sorted(random.randint(0, len(body)) for _ in range(4))
    reader = RawThoughtReader()
    splitter = reader.splitter()

    frames = [
        frame for start, end in zip([0, *cuts], [*cuts, None], strict=True) for frame in splitter.feed(body[start:end])
    ]
    events = [event for frame in frames for event in reader.read(frame)]

    assert [event.text for event in events if event.phase is DELTA] == pieces
    assert (reader.ending, reader.output_tokens, reader.bad_frames) == ("length", 7, 0)
