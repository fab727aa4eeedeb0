"""What harnesses put in their requests beside the agent's own work: side requests, and notes."""

import json

import pytest

from midthought.core.wire.protocols import wire_for
from midthought.guard.live.actions import latest_actions
from midthought.guard.live.callers import caller_of

MINI = "You are a helpful assistant that can interact with a computer."
SUMMARY = "Your context window is almost full, so write it down. Respond with the summary only."


@pytest.mark.parametrize(
    ("agent", "system", "said", "tools", "role"),
    [
        ("QwenCode/1", "Choose.", "These.", ["respond_in_schema"], "side"),
        ("QwenCode/1", "Work.", "Go.", ["edit", "respond_in_schema"], "main"),
        ("script", "Choose.", "These.", ["respond_in_schema"], "main"),
        ("litellm", MINI, SUMMARY, ["bash"], "side"),
        ("litellm", MINI, "Go.", ["bash"], "main"),
        ("litellm", "Work.", SUMMARY, ["bash"], "main"),
    ],
)
def test_only_its_own_harness_can_make_a_side_request(agent, system, said, tools, role):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": said}]
    offered = [{"type": "function", "function": {"name": name}} for name in tools]
    body = json.dumps({"model": "m", "messages": messages, "tools": offered}).encode()

    assert caller_of(wire_for("/v1/chat/completions").request(body), {"user-agent": agent}).role == role


@pytest.mark.parametrize(
    ("roles", "expected"),
    [(["assistant"], ["ls"]), (["user"], ["ls"]), (["user", "system"], ["ls"]), (["assistant", "user"], [])],
)
def test_a_note_after_the_results_does_not_hide_the_calls_but_an_answer_ends_them(roles, expected):
    call = {"id": "a", "type": "function", "function": {"name": "ls", "arguments": "{}"}}
    messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "a", "content": ""}]
    messages += [{"role": role, "content": "Words."} for role in roles]
    request = wire_for("/v1/chat/completions").request(json.dumps({"model": "m", "messages": messages}).encode())

    assert [action.name for action in latest_actions(request).values()] == expected
