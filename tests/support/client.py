"""A client that is stricter than any real one: it asserts each protocol's grammar, and reports what it was told."""

import json
from dataclasses import dataclass, field


@dataclass
class Seen:
    thought: str = ""
    text: str = ""
    calls: list = field(default_factory=list)
    """(name, parsed arguments)"""
    call_ids: list = field(default_factory=list)
    signatures: list = field(default_factory=list)
    stop: str | None = None
    """stop, calls, length or refusal"""
    error: dict | None = None
    usage: tuple | None = None
    replay: list = field(default_factory=list)

    @property
    def usable(self):
        return self.error is None and bool(self.calls or self.text.split("</think>")[-1].strip())

    @property
    def gave_up(self):
        return bool(self.error) and self.error["code"] == "invalid_prompt"

    @property
    def may_retry(self):
        return bool(self.error) and self.error["type"] in ("api_error", "server_error")


_STOPS = {"tool_calls": "calls", "tool_use": "calls", "max_tokens": "length", "end_turn": "stop"}
_STOPS |= {"content_filter": "refusal", "max_output_tokens": "length"}


def events(stream):
    assert not stream or stream.endswith(b"\n\n"), "the stream ends inside a frame"
    for frame in stream.decode().split("\n\n")[:-1]:
        fields = dict(line.split(": ", 1) for line in frame.split("\n") if not line.startswith(":"))
        if "data" in fields:
            event = None if fields["data"] == "[DONE]" else json.loads(fields["data"])
            assert event is None or "type" not in event or fields["event"] == event["type"]
            yield event


def read(wire, status, body):
    if status != 200:
        return Seen(error=json.loads(body)["error"])
    if body.startswith(b"{"):
        return {"chat": _chat_body, "messages": _messages_body, "responses": _responses_body}[wire](json.loads(body))
    return {"chat": _chat, "messages": _messages, "responses": _responses}[wire](list(events(body)))


def _chat(chunks):
    assert "error" in (chunks[-1] or {}) or chunks.pop() is None, "no [DONE]"
    error = chunks.pop()["error"] if "error" in chunks[-1] else None
    assert len({chunk["id"] for chunk in chunks}) == 1
    message, reason, usage = {"role": "", "content": "", "tool_calls": []}, None, None
    for chunk in chunks:
        assert usage is None, "something follows the usage"
        usage = chunk.get("usage")
        for choice in chunk["choices"]:
            assert reason is None, "something follows the finish reason"
            reason = choice["finish_reason"]
            for name, value in choice["delta"].items():
                if isinstance(value, str):
                    message[name] = message.get(name, "") + value
            for fragment in choice["delta"].get("tool_calls", ()):
                if "id" in fragment:
                    assert fragment["index"] == len(message["tool_calls"])
                    message["tool_calls"].append(fragment)
                    fragment["function"].setdefault("arguments", "")
                else:
                    message["tool_calls"][fragment["index"]]["function"]["arguments"] += fragment["function"].get(
                        "arguments", ""
                    )
    assert (reason is None) == (error is not None)
    return _chat_body({"choices": [{"message": message, "finish_reason": reason}], "usage": usage}, error)


def _chat_body(body, error=None):
    choice, usage = body["choices"][0], body.get("usage")
    message, calls = choice["message"], choice["message"].get("tool_calls") or []
    assert message["role"] == "assistant"
    assert not (message.get("reasoning") and message.get("reasoning_content"))
    return Seen(
        thought=message.get("reasoning_content") or message.get("reasoning") or "",
        text=message["content"] or "",
        calls=[(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls],
        call_ids=[call["id"] for call in calls],
        stop=_STOPS.get(choice["finish_reason"], choice["finish_reason"]),
        error=error,
        usage=usage and (usage["prompt_tokens"], usage["completion_tokens"]),
        replay=[{"reasoning_content": ""} | message if "reasoning" not in message else message],
    )


def _messages(stream):
    start, *rest = [event for event in stream if event["type"] != "ping"]
    assert start["type"] == "message_start"
    message, blocks, opened, error = start["message"], [], set(), None
    last = rest.pop()
    if last["type"] == "error":
        error = last["error"]
        assert rest, "an error needs a block before it"
    else:
        assert last["type"] == "message_stop"
        ending = rest.pop()
        message |= ending["delta"] | {"usage": message["usage"] | ending["usage"]}
    for event in rest:
        index = event["index"]
        if event["type"] == "content_block_start":
            assert index == len(blocks)
            blocks.append(event["content_block"])
            opened.add(index)
        elif event["type"] == "content_block_stop":
            opened.remove(index)
        else:
            assert event["type"] == "content_block_delta" and index in opened
            ((name, value),) = [(name, value) for name, value in event["delta"].items() if name != "type"]
            assert blocks[index]["type"] == {"partial_json": "tool_use", "signature": "thinking"}.get(name, name)
            blocks[index][name] = value if name == "signature" else blocks[index].get(name, "") + value
    assert not opened, "a block was left open"
    for block in blocks:
        if block["type"] == "tool_use":
            block["input"] = json.loads(block.pop("partial_json"))
    return _messages_body(message | {"content": blocks}, error)


def _messages_body(message, error=None):
    blocks, usage = message["content"], message["usage"]
    calls = [block for block in blocks if block["type"] == "tool_use"]
    return Seen(
        thought="".join(block.get("thinking", "") for block in blocks),
        text="".join(block.get("text", "") for block in blocks),
        calls=[(call["name"], call["input"]) for call in calls],
        call_ids=[call["id"] for call in calls],
        signatures=[(block["thinking"], block["signature"]) for block in blocks if block.get("signature")],
        stop=_STOPS.get(message["stop_reason"], message["stop_reason"]),
        error=error,
        usage=(usage["input_tokens"] + (usage.get("cache_read_input_tokens") or 0), usage["output_tokens"]),
        replay=[{"role": "assistant", "content": blocks}],
    )


def _responses(stream):
    stream = [event for event in stream if event["type"] != "ping"]
    numbers = [event["sequence_number"] for event in stream if "sequence_number" in event]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    start, *rest, last = stream
    assert start["type"] == "response.created"
    assert (
        last["type"] == f"response.{last['response']['status']}" and last["response"]["id"] == start["response"]["id"]
    )
    texts, done = {}, {}
    for event in rest:
        name = event["type"].removeprefix("response.")
        if name == "output_item.added":
            assert event.get("output_index", len(texts)) == len(texts) and _id(event["item"]) not in texts
            texts[_id(event["item"])] = ""
        elif name == "output_item.done":
            assert _id(event["item"]) not in done and _text(event["item"]) == texts[_id(event["item"])]
            done[_id(event["item"])] = event["item"]
        elif name != "in_progress":
            assert event["item_id"] not in done
            assert event.get("output_index") in (None, list(texts).index(event["item_id"]))
            texts[event["item_id"]] += event.get("delta", "")
            assert event.get("text", texts[event["item_id"]]) == texts[event["item_id"]]
    if (last["response"].get("error") or {}).get("code") == "server_error":  # it leaves unfinished items open
        done = {_id(item): item for item in last["response"]["output"] if _text(item) == texts[_id(item)]} | done
    assert last["response"]["output"] == [done[item_id] for item_id in texts]
    return _responses_body(last["response"])


def _responses_body(response):
    items, usage = response["output"], response.get("usage")
    calls = [item for item in items if item["type"] == "function_call"]
    reason = (response.get("incomplete_details") or {}).get("reason") or ("tool_calls" if calls else "stop")
    return Seen(
        thought="".join(_text(item) for item in items if item["type"] == "reasoning"),
        text="".join(_text(item) for item in items if item["type"] == "message"),
        calls=[(call["name"], json.loads(call["arguments"])) for call in calls],
        call_ids=[call["call_id"] for call in calls],
        signatures=[(_text(item), item["encrypted_content"]) for item in items if item.get("encrypted_content")],
        stop=None if response.get("error") else _STOPS.get(reason, reason),
        error=response.get("error"),
        usage=usage and (usage["input_tokens"], usage["output_tokens"]),
        replay=items,
    )


def _id(item):
    return item.get("id") or item["call_id"]


def _text(item):
    return item.get("arguments") or "".join(part["text"] for part in item.get("content") or item.get("summary") or ())
