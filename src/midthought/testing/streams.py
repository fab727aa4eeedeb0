"""Writes what the model generated as a stream, in each protocol. It shares no code with the guard's writers."""

import hashlib
import itertools
import json
import uuid
from collections.abc import Iterator
from typing import Any

import msgspec

from midthought.base.jsonio import Json
from midthought.testing.dialects import Dialect
from midthought.testing.prompt import Prompt
from midthought.testing.script import End


class Block(msgspec.Struct):
    kind: str
    tokens: list[str]
    name: str = ""

    @property
    def text(self) -> str:
        return "".join(self.tokens)


class Generated(msgspec.Struct):
    blocks: list[Block]
    end: End
    input_tokens: int
    output_tokens: int
    thought_tokens: int
    error: str

    @property
    def label(self) -> str:
        """On Chat."""
        calls = any(block.kind == "call" for block in self.blocks)
        labels = {"cap": "length", "limit": "length", "refusal": "content_filter", "repetition": "repetition"}
        return labels.get(self.end, "tool_calls" if calls else "stop")

    @property
    def breaks_off(self) -> bool:
        return self.end in ("drop", "eof", "error")

    def is_left_open(self, block: Block) -> bool:
        return self.breaks_off and block is self.blocks[-1]


def signature(thought: str) -> str:
    return hashlib.sha256(thought.encode(errors="surrogatepass")).hexdigest()[:24]


def _sign(block: Block, dialect: Dialect) -> str:
    return {"no": "", "fake": uuid.uuid4().hex, "checked": signature(block.text)}[dialect.signs]


def _id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:16]


def _data(body: Json) -> bytes:
    return f"data: {json.dumps(body)}\n\n".encode()


def _named(name: str, **fields: Any) -> bytes:
    return f"event: {name}\n".encode() + _data({"type": name, **fields})


def chat(reply: Generated, prompt: Prompt, dialect: Dialect) -> Iterator[bytes]:
    head = {"id": _id("chatcmpl-"), "object": "chat.completion.chunk", "created": 1, "model": prompt.body.get("model")}

    def chunk(delta: Json, reason: str | None = None) -> bytes:
        return _data(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    yield chunk({"role": "assistant", "content": None})
    indices = itertools.count()
    for block in reply.blocks:
        if block.kind == "call":
            index, function = next(indices), {"name": block.name, "arguments": ""}
            yield chunk(
                {"tool_calls": [{"index": index, "id": _id("call_"), "type": "function", "function": function}]}
            )
            yield from (chunk({"tool_calls": [{"index": index, "function": {"arguments": t}}]}) for t in block.tokens)
        elif block.kind == "text" or not dialect.hides_thought:
            yield from (chunk({"content" if block.kind == "text" else dialect.thought_field: t}) for t in block.tokens)
    if reply.end == "error":
        yield _data({"error": {"message": reply.error, "type": "server_error", "code": 500}})
    if reply.breaks_off:
        return
    yield chunk({}, reply.label)
    asked = (prompt.body.get("stream_options") or {}).get("include_usage") or not prompt.body.get("stream")
    if dialect.reports_usage == "always" or (dialect.reports_usage == "on_request" and asked):
        usage: Json = {"prompt_tokens": reply.input_tokens, "completion_tokens": reply.output_tokens}
        usage["total_tokens"] = reply.input_tokens + reply.output_tokens
        usage["completion_tokens_details"] = {"reasoning_tokens": reply.thought_tokens}
        yield _data(head | {"choices": [], "usage": usage})
    yield b"data: [DONE]\n\n"


def messages(reply: Generated, prompt: Prompt, dialect: Dialect) -> Iterator[bytes]:
    counted = dialect.reports_usage != "never"
    head: Json = {"id": _id("msg_"), "type": "message", "role": "assistant", "model": prompt.body.get("model")}
    usage = {"input_tokens": reply.input_tokens * counted, "output_tokens": 0}
    yield _named("message_start", message=head | {"content": [], "stop_reason": None, "usage": usage})
    for index, block in enumerate(reply.blocks):
        starts: dict[str, tuple[Json, str, str]] = {
            "thought": ({"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking"),
            "text": ({"type": "text", "text": ""}, "text_delta", "text"),
            "call": (
                {"type": "tool_use", "id": _id("toolu_"), "name": block.name, "input": {}},
                "input_json_delta",
                "partial_json",
            ),
        }
        start, name, field = starts[block.kind]
        yield _named("content_block_start", index=index, content_block=start)
        yield from (_named("content_block_delta", index=index, delta={"type": name, field: t}) for t in block.tokens)
        if reply.is_left_open(block):
            break
        if block.kind == "thought":
            delta = {"type": "signature_delta", "signature": _sign(block, dialect)}
            yield _named("content_block_delta", index=index, delta=delta)
        yield _named("content_block_stop", index=index)
    if reply.end == "error":
        yield _named("error", error={"type": "api_error", "message": reply.error})
    if not reply.breaks_off:
        reasons = {"length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal", "stop": "end_turn"}
        ending = {"stop_reason": reasons.get(reply.label, reply.label), "stop_sequence": None}
        yield _named("message_delta", delta=ending, usage={"output_tokens": reply.output_tokens * counted})
        yield _named("message_stop")


def responses(reply: Generated, prompt: Prompt, dialect: Dialect) -> Iterator[bytes]:
    numbers = itertools.count()

    def event(name: str, /, **fields: Any) -> bytes:
        return _named(f"response.{name}", sequence_number=next(numbers), **fields)

    output: list[Json] = []
    head: Json = {"id": _id("resp_"), "object": "response", "created_at": 1, "model": prompt.body.get("model")}
    head["output"] = output
    yield event("created", response=head | {"status": "in_progress"})
    for index, block in enumerate(reply.blocks):
        item, stream, filled = _item(block, dialect)
        summary = "summary" in stream
        place = {"item_id": item["id"], "output_index": index, "summary_index" if summary else "content_index": 0}
        group, parts = (
            "reasoning_summary_part" if summary else "content_part",
            filled.get("content") or filled.get("summary"),
        )
        yield event("output_item.added", output_index=index, item=item | {"status": "in_progress"})
        if parts:
            yield event(f"{group}.added", **place, part=parts[0] | {"text": ""})
        yield from (event(f"{stream}.delta", **place, delta=token) for token in block.tokens)
        if reply.is_left_open(block):
            break
        yield event(f"{stream}.done", **place, **{"text" if parts else "arguments": block.text})
        if parts:
            yield event(f"{group}.done", **place, part=parts[0])
        output.append(item | filled | {"status": "completed"})
        yield event("output_item.done", output_index=index, item=output[-1])
    if dialect.reports_usage != "never":
        head["usage"] = {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": reply.thought_tokens},
            "total_tokens": reply.input_tokens + reply.output_tokens,
        }
    reason = {"length": "max_output_tokens" if dialect.labels_responses else "", "stop": "", "tool_calls": ""}
    if reply.end == "error":
        yield event(
            "failed", response=head | {"status": "failed", "error": {"code": "server_error", "message": reply.error}}
        )
    elif why := reason.get(reply.label, reply.label):
        yield event("incomplete", response=head | {"status": "incomplete", "incomplete_details": {"reason": why}})
    elif not reply.breaks_off:
        yield event("completed", response=head | {"status": "completed"})


def _item(block: Block, dialect: Dialect) -> tuple[Json, str, Json]:
    """An output item as it opens, the name of its deltas, and the fields that it ends with."""
    if block.kind == "call":
        call = {"id": _id("fc_"), "type": "function_call", "call_id": _id("call_"), "name": block.name, "arguments": ""}
        return call, "function_call_arguments", {"arguments": block.text}
    if block.kind == "text":
        message = {"id": _id("msg_"), "type": "message", "role": "assistant", "content": []}
        return message, "output_text", {"content": [{"type": "output_text", "text": block.text, "annotations": []}]}
    reasoning = {"id": _id("rs_"), "type": "reasoning", "summary": [], "content": []}
    sealed = {"encrypted_content": signature(block.text)} if dialect.signs == "checked" else {}
    if dialect.hides_thought:
        return reasoning, "reasoning_summary_text", {"summary": [{"type": "summary_text", "text": block.text}]} | sealed
    return reasoning, "reasoning_text", {"content": [{"type": "reasoning_text", "text": block.text}]} | sealed


STREAMS = {"chat": chat, "messages": messages, "responses": responses}
