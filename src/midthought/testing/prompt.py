"""A request as the scripted model sees it, whichever protocol it came in."""

from typing import Any

import msgspec

from midthought.base.jsonio import Json

_CAPS = ("max_completion_tokens", "max_tokens", "max_output_tokens")
_RESULTS = ("tool_result", "function_call_output")
_CALLS = ("tool_use", "function_call")


class Message(msgspec.Struct):
    role: str
    text: str | None = None
    thoughts: list[tuple[str, str]] = []
    """Each with its signature, or the name of its field on Chat."""
    calls: list[Any] = []
    """Their arguments."""


class Prompt(msgspec.Struct):
    wire: str
    body: Json
    headers: dict[str, str]
    messages: list[Message]

    @classmethod
    def read(cls, wire: str, body: Json, headers: dict[str, str]) -> Prompt:
        items = body.get("messages") or body.get("input") or []
        messages: list[Message] = []
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            role = item.get("role") or ("tool" if item.get("type") in _RESULTS else "assistant")
            if not (wire == "responses" and role == "assistant" and messages and messages[-1].role == role):
                messages.append(Message(role))
            _add(messages[-1], item)
        return cls(wire, body, headers, messages)

    @property
    def cap(self) -> int | None:
        return next((self.body[name] for name in _CAPS if self.body.get(name)), None)

    @property
    def tools(self) -> list[str]:
        return [tool.get("function", tool).get("name", "") for tool in self.body.get("tools") or ()]

    @property
    def has_system_prompt(self) -> bool:
        in_messages = any(message.role in ("system", "developer") for message in self.messages)
        return in_messages or bool(self.body.get("system") or self.body.get("instructions"))

    @property
    def results(self) -> int:
        """How many tool results the model has been given."""
        return sum(message.role == "tool" for message in self.messages)

    @property
    def text(self) -> str:
        """Everything visible in the conversation."""
        return "\n".join(message.text for message in self.messages if message.text)

    @property
    def prefill(self) -> Message | None:
        return self.messages[-1] if self.messages and self.messages[-1].role == "assistant" else None


def _add(message: Message, block: Any) -> None:
    if isinstance(block, str):
        message.text = (message.text or "") + block
        return
    kind = block.get("type")
    if kind in _RESULTS:
        message.role = "tool"
    elif kind in _CALLS:
        message.calls.append(block.get("arguments", block.get("input")))
    elif kind == "thinking":
        message.thoughts.append((block["thinking"], block.get("signature", "")))
    elif kind == "reasoning":
        text = "".join(part["text"] for part in block.get("content") or block.get("summary") or ())
        message.thoughts.append((text, block.get("encrypted_content") or ""))
    else:
        message.thoughts += [(block[name], name) for name in ("reasoning_content", "reasoning") if name in block]
        message.calls += [call["function"]["arguments"] for call in block.get("tool_calls") or ()]
        content = block.get("content", block.get("text"))
        for inner in content if isinstance(content, list) else [content]:
            if inner is not None:
                _add(message, inner)
