"""The scenarios as someone with no model meets them."""

import json

import pytest
from click.testing import CliRunner

from midthought.cli import main
from midthought.testing import scenario
from midthought.testing.model import Model
from midthought.testing.sentences import tokens
from tests.support.requests import PATHS, request
from tests.support.table import Table

ASK = {"role": "user", "content": "Go."}
TOOLS = [{"type": "function", "function": {"name": "bash"}}]


def reply(model, *messages, **fields):
    body = json.dumps({"model": "m", "messages": messages, **fields}).encode()
    whole = json.loads(model.respond("POST", PATHS["chat"], body).body)
    return whole["choices"][0] | whole["usage"]


def test_doctor_leaves_the_failure_for_the_next_run(scripted_model, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    model = scripted_model("cut-thought", "llama.cpp")

    assert "No problems found" in CliRunner().invoke(main, ["doctor", "--upstream", model.url]).stdout
    assert reply(model, ASK, tools=TOOLS)["finish_reason"] == "length"


def test_a_plain_request_fails_and_a_side_request_does_not():
    model, title = Model(scenario("cut-thought")), {"role": "system", "content": "Write a title."}

    replies = [reply(model, title, ASK), reply(model, ASK), reply(model, ASK)]

    assert [each["finish_reason"] for each in replies] == ["stop", "length", "stop"]
    assert reply(Model(scenario("cut-call")), ASK)["finish_reason"] == "stop"


@pytest.mark.parametrize("cap", [500, 9000])
@pytest.mark.parametrize("name", ["cut-thought", "cut-text", "cut-call", "cut-call-mislabelled", "loop"])
def test_a_reply_that_is_cut_at_the_cap_says_all_that_it_bills(name, cap):
    cut = reply(Model(scenario(name)), ASK, tools=TOOLS, max_tokens=cap)

    message = cut["message"]
    said = [message["reasoning_content"], message["content"] or ""]
    said += [call["function"]["arguments"] for call in message.get("tool_calls", [])]
    assert sum(len(tokens(part)) for part in said) == cut["completion_tokens"] == cap


def test_a_loop_that_never_ends_is_a_loop_in_every_attempt():
    played = Table(scenario("loop", None), "llama.cpp").play("chat", request("chat"))

    assert {attempt.verdict for attempt in played.record.attempts} == {"loop"}


@pytest.mark.parametrize(("name", "settings"), [("cut-early", {}), ("cut-thought", {"raise_cap": False})])
def test_the_two_ways_to_see_a_resume(name, settings):
    played = Table(scenario(name), "llama.cpp", **settings).play("chat", request("chat"))

    assert played.story[0] == "cut_draft resume"
