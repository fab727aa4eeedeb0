"""Requests in each protocol, as a coding agent sends them."""

import pytest

from midthought.testing import ToolCall

WIRES = ("chat", "messages", "responses")
PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}
CAP_FIELDS = {"chat": "max_tokens", "messages": "max_tokens", "responses": "max_output_tokens"}
WRITE = ToolCall("write", {"path": "hello.txt", "content": "hello\n"})

each_wire = pytest.mark.parametrize("wire", WIRES)

_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "content": {"type": "string"}}}
_SCHEMA["required"] = ["path", "content"]
_TOOLS = {
    "chat": {"type": "function", "function": {"name": "write", "parameters": _SCHEMA}},
    "messages": {"name": "write", "input_schema": _SCHEMA},
    "responses": {"type": "function", "name": "write", "parameters": _SCHEMA},
}


def request(wire, cap=2048, stream=True, tools=True, ask="Write hello.txt", **fields):
    body = {"model": "scripted", history_field(wire): [{"role": "user", "content": ask}]}
    if cap:
        body[CAP_FIELDS[wire]] = cap
    if tools:
        body["tools"] = [_TOOLS[wire]]
    if stream:
        body["stream"] = True
    if stream and wire == "chat":
        body["stream_options"] = {"include_usage": True}
    if wire == "responses":
        body["store"] = False
    return {name: value for name, value in (body | fields).items() if value is not None}


def history_field(wire):
    return "input" if wire == "responses" else "messages"


def next_request(wire, body, seen):
    """The request that a harness sends after this reply: it replays the reply, with a result for each call."""
    results = {
        "chat": [{"role": "tool", "tool_call_id": call_id, "content": "ok"} for call_id in seen.call_ids],
        "messages": [
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": "ok"}]}
            for call_id in seen.call_ids
        ],
        "responses": [
            {"type": "function_call_output", "call_id": call_id, "output": "ok"} for call_id in seen.call_ids
        ],
    }[wire]
    field = history_field(wire)
    return body | {field: [*body[field], *seen.replay, *(results or [{"role": "user", "content": "Go on."}])]}
