"""The official SDKs, through the proxy and guarded in process, sync and async, streaming or not."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import anthropic
import openai
import pytest

import midthought
from midthought.testing import Failure, Reply, ToolCall, prose, sequence
from midthought.testing.scenarios import LOOP
from tests.support import client
from tests.support.live import eventually, guard_for, journal
from tests.support.requests import WRITE, each_wire, request

THOUGHT = prose(1500)
LONG = Reply(THOUGHT, "Writing it.", (WRITE,))

each_mode = pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])
each_way = pytest.mark.parametrize("way", ["proxy", "in process", "in process, async"])


def sdk(wire, url, is_async=False):
    if wire == "messages":
        return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(base_url=url, api_key="k")
    return (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=f"{url}/v1", api_key="k")


def endpoint(wire, sdk_client):
    return sdk_client.chat.completions if wire == "chat" else getattr(sdk_client, wire)


def arguments(wire):
    return request(wire, cap=1024, stream=False)


_FINAL = {"chat": "get_final_completion", "messages": "get_final_message", "responses": "get_final_response"}


def complete(wire, sdk_client, stream):
    if not stream:
        return endpoint(wire, sdk_client).create(**arguments(wire))
    with endpoint(wire, sdk_client).stream(**arguments(wire)) as events:
        return getattr(events, _FINAL[wire])()


async def complete_async(wire, sdk_client, stream):
    async with sdk_client:
        if not stream:
            return await endpoint(wire, sdk_client).create(**arguments(wire))
        async with endpoint(wire, sdk_client).stream(**arguments(wire)) as events:
            return await getattr(events, _FINAL[wire])()


def ask(way, wire, url, stream, **settings):
    settings = {"raise_cap": False} | settings
    with ExitStack() as stack:
        if way == "proxy":
            reply = complete(wire, sdk(wire, stack.enter_context(guard_for(url, **settings)).url), stream)
        elif way == "in process":
            reply = complete(wire, stack.enter_context(midthought.guarded(sdk(wire, url), **settings)), stream)
        else:
            reply = asyncio.run(
                complete_async(wire, midthought.guarded(sdk(wire, url, is_async=True), **settings), stream)
            )
    return client.read(wire, 200, reply.model_dump_json(warnings=False).encode())


@each_wire
@each_mode
@each_way
@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_a_cut_thought_ends_in_the_call(scripted_model, wire, stream, way, plays):
    seen = ask(way, wire, scripted_model(LONG, plays).url, stream)

    assert seen.thought == (THOUGHT if plays == "llama.cpp" else prose(1024) + "My notes above settle it.")
    assert (seen.text, seen.calls) == ("Writing it.", [("write", WRITE.arguments)])
    assert [record.outcome for record in journal()] == ["rescued"]


@each_wire
@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
@pytest.mark.parametrize(
    "first",
    [
        Reply(LOOP * 60, end="cap"),
        Reply("Hm.", "Writing", (ToolCall("write", '{"pa'),), end="cap"),
        Reply("Hm, well.", "Writing it.", (WRITE,), pause=(0, 0.35)),
        Reply("Hm, well.", "Writing it.", (WRITE,), pause=(4, 0.35)),
    ],
    ids=["loop", "cut call", "slow start", "pause"],
)
@pytest.mark.slow
def test_the_sdks_accept_every_kind_of_splice(scripted_model, wire, plays, first):
    model = scripted_model(sequence(first, Reply("Right.", "Writing it.", (WRITE,))), plays)

    assert ask("proxy", wire, model.url, stream=True, keep_alive=0.1).calls == [("write", WRITE.arguments)]


@each_wire
@each_mode
def test_through_the_proxy_a_give_up_raises_and_is_not_retried(scripted_model, wire, stream):
    model = scripted_model("silent", times=None)

    with pytest.raises((openai.APIError, anthropic.APIError, RuntimeError)):
        ask("proxy", wire, model.url, stream)

    assert len(model.prompts) == 4


@each_wire
@each_mode
@pytest.mark.parametrize("way", ["in process", "in process, async"])
def test_in_process_a_give_up_carries_the_verdict_and_the_thought(scripted_model, wire, stream, way):
    model = scripted_model(Reply("Hm."))

    with pytest.raises(midthought.GaveUp) as raised:
        ask(way, wire, model.url, stream)

    assert (raised.value.verdict, raised.value.thought, len(model.prompts)) == ("silent", "Hm." * 4, 4)


@each_wire
def test_a_healthy_whole_reply_equals_the_unguarded_one(scripted_model, wire):
    def without_ids(value):
        if isinstance(value, dict):
            return {key: without_ids(inner) for key, inner in value.items() if not key.endswith("id")}
        return [without_ids(inner) for inner in value] if isinstance(value, list) else value

    bare = sdk(wire, scripted_model(Reply("Hm.", "Here.", (WRITE, WRITE))).url)

    replies = [complete(wire, each, stream=False).to_dict() for each in (bare, midthought.guarded(bare))]

    assert without_ids(replies[0]) == without_ids(replies[1])


def test_the_sdks_own_errors_and_other_endpoints_are_as_before(scripted_model):
    with midthought.guarded(sdk("chat", scripted_model(lambda _: Failure(401), "vllm").url)) as guarded:
        assert [model.id for model in guarded.models.list()] == ["scripted"]
        with pytest.raises(openai.AuthenticationError):
            complete("chat", guarded, stream=True)
    with pytest.raises(openai.APIConnectionError):
        complete(
            "chat", midthought.guarded(sdk("chat", "http://127.0.0.1:1").with_options(max_retries=0)), stream=False
        )


def test_closing_a_stream_hangs_up_and_tells_the_listener(scripted_model):
    model, records = scripted_model(Reply(THOUGHT, pause=(3, 600))), []
    guarded = midthought.guarded(sdk("chat", model.url), on_turn=records.append)

    with guarded.chat.completions.create(**request("chat")) as chunks:
        next(chunks)

    eventually(lambda: model.hang_ups)
    assert [record.outcome for record in records] == ["abandoned"]


@each_wire
@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (Reply("Hm.", "Yes."), "answered"),
        (Reply(THOUGHT), "cut_draft"),
        (Reply(THOUGHT, mislabelled=True), "cut_draft"),
        (Reply(LOOP * 100), "loop"),
        (Reply("Hm."), "silent"),
        (Reply("Hm.", THOUGHT), "cut_text"),
        (Reply("Hm.", calls=(ToolCall("write", {"content": THOUGHT}),)), "cut_call"),
    ],
)
def test_a_reply_from_either_sdk_is_judged(scripted_model, wire, reply, verdict):
    result = complete(wire, sdk(wire, scripted_model(reply).url), stream=False)

    judged = midthought.judge_reply(result, cap=1024)

    assert judged.verdict == midthought.judge_reply(json.loads(result.to_json()), cap=1024).verdict == verdict
    assert judged.turn.thought and reply.thought.startswith(judged.turn.thought)


def test_the_wrong_kind_of_argument_is_named():
    with pytest.raises(midthought.UsageError, match="not a str"):
        midthought.guarded("client")
    with pytest.raises(midthought.UsageError, match="max_thnking"):
        midthought.guarded(sdk("chat", "http://127.0.0.1:1"), max_thnking=1)
    with pytest.raises(midthought.UsageError, match="finished"):
        midthought.judge_reply({"choices": [{"delta": {}}]})


def test_the_public_api_loads_no_server_or_terminal_library():
    code = "import sys; from midthought import *; print(*{name.partition('.')[0] for name in sys.modules})"

    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()

    assert "midthought" in loaded
    assert not {"aiohttp", "uvloop", "click", "rich", "jinja2", "prometheus_client", "openai"} & set(loaded)


def test_the_clients_own_timeout_applies_and_closing_the_copy_leaves_the_original_open(scripted_model):
    model = scripted_model(sequence(Reply(THOUGHT, pause=(0, 600)), Reply(text="Still here.")))
    original = sdk("chat", model.url).with_options(timeout=0.5, max_retries=0)

    with midthought.guarded(original) as guarded, pytest.raises(openai.APITimeoutError):
        complete("chat", guarded, stream=False)

    assert complete("chat", original, stream=False).choices[0].message.content == "Still here."


def test_a_misspelt_setting_is_blamed_on_the_call():
    with pytest.raises(midthought.UsageError, match=r"passed to guarded\(\).*max_thinkng"):
        midthought.guarded(sdk("chat", "http://127.0.0.1:1"), max_thinkng=3)


@pytest.mark.slow
def test_threads_can_share_one_guarded_client(scripted_model):
    model, usual = scripted_model(Reply("Hm.", "Hello.")), sys.getswitchinterval()

    def turn(number):
        return complete("chat", guarded.with_options(default_headers={"x-session-id": str(number)}), stream=False)

    sys.setswitchinterval(1e-6)  # a race then comes at once
    try:
        with midthought.guarded(sdk("chat", model.url)) as guarded, ThreadPoolExecutor(12) as pool:
            replies = list(pool.map(turn, range(300)))
    finally:
        sys.setswitchinterval(usual)

    assert {reply.choices[0].message.content for reply in replies} == {"Hello."}
