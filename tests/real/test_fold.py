"""Streaming for a client that does not stream gives the body that it would have had, on real llama-server."""

import json
import re

import pytest

from tests.real.rig import direct, installs, models
from tests.real.rig.llama import serve
from tests.support.live import Guard
from tests.support.requests import PATHS, WIRES, request

PLAIN = {"temperature": 0, "top_p": 0.9, "top_k": 20, "min_p": 0, "seed": 1, "presence_penalty": 0}
PLAIN |= {"frequency_penalty": 0, "reasoning_effort": "high", "chat_template_kwargs": {}, "user": "a", "store": False}
PLAIN |= {"tool_choice": "auto", "parallel_tool_calls": True}
JSON = {"Content-Type": "application/json"}


def comparable(body):
    """Without what differs between any two requests: ids, times, and how much of the prompt was cached."""
    reply = json.loads(re.sub(rb'"id": ?"[^"]*"', b'"id":""', body))
    reply["usage"].pop("prompt_tokens_details", None)
    return reply | {"created": 0, "timings": sorted(reply["timings"])}


@pytest.mark.parametrize("build", [installs.LLAMA_WITH_PREFILL, installs.LLAMA_WITHOUT_PREFILL])
@pytest.mark.parametrize("says", ["a call", "text"])
@pytest.mark.parametrize("options", [(), ("--reasoning-format", "none")], ids=["parsed", "inline"])
def test_the_stream_adds_up_to_the_whole_body(tmp_path, build, says, options):
    model = models.caller(tmp_path, thought_tokens=60) if says == "a call" else models.talker(tmp_path, 60, 40)[0]
    with serve(model, *options, build=build) as server, direct.guarded(server.url) as guarded:
        for body in (request("chat", stream=False), request("chat", stream=False, **PLAIN)):
            whole, folded = (each.send(PATHS["chat"], body, JSON).read() for each in (Guard(server.url), guarded.guard))

            assert comparable(folded) == comparable(whole)

    # On the newer build, a thought that is not parsed lacks its opening tag only when it streams.
    is_folded = not options or build == installs.LLAMA_WITHOUT_PREFILL
    assert [len(record.attempts) for record in guarded.guard.records] == [1 if is_folded else 2] * 2


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize(("ceiling", "step"), [(None, "resume"), (1024, "close")])
def test_a_request_that_goes_whole_is_rescued_from_whole_bodies(tmp_path, wire, ceiling, step):
    from tests.real.rig.gguf_model import Script

    with (
        serve(models.caller(tmp_path, thought_tokens=1500)) as server,
        direct.guarded(server.url, max_thinking=ceiling) as guarded,
    ):
        turn = guarded.ask(wire, request(wire, cap=1024, stream=False, metadata={}))

    assert turn.story == [("cut_draft", step), ("answered", "deliver")] and turn.seen.calls
    assert Script(thought_tokens=1500).thought.strip().startswith(turn.seen.thought.strip())
    assert len(turn.seen.thought) > 3000 and not turn.seen.text.strip()
