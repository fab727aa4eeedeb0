"""What was said in a conversation, whatever its bytes: harnesses reshape a history each time that they send it."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

import msgspec

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.wire.request import Request, decoded

_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"
"""Claude Code adds such notes to any message, and writes them anew when a session is continued."""
_FIRST_ITEMS, _LAST_ITEMS = 12, 36
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")
_CALLS = ("tool_use", "function_call", "custom_tool_call")


class Voice(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    CALL = "call"
    RESULT = "result"


class Saying(msgspec.Struct, gc=False):
    voice: Voice
    text: str
    item: int
    block: int | None
    """Its place in the item's content. None if that is a plain string."""


def sayings(request: Request) -> list[Saying]:
    """Leaves out the system text, the thoughts and a long history's middle, all of which harnesses change or drop."""
    found: list[Saying] = []
    places = range(len(request.history))
    for index in (*places[:_FIRST_ITEMS], *places[_FIRST_ITEMS:][-_LAST_ITEMS:]):
        item = decoded(request.history[index])
        if not isinstance(item, dict) or item.get("role") in ("system", "developer"):
            continue
        role = item.get("role")
        if role not in ("user", "assistant", "tool"):
            found += (Saying(voice, text, index, None) for voice, text in _in_block(item, Voice.ASSISTANT))
            continue
        speaker, content = Voice.RESULT if role == "tool" else Voice(role), item.get("content")
        for place, block in enumerate(content) if isinstance(content, list) else [(None, content)]:
            found += (Saying(voice, text, index, place) for voice, text in _in_block(block, speaker))
        for call in calls if isinstance(calls := item.get("tool_calls"), list) else ():
            found.append(
                Saying(Voice.CALL, _call(call.get("function", call) if isinstance(call, dict) else {}), index, None)
            )
    return found


def with_text_before(history: list[Any], saying: Saying, text: str, kind: str) -> list[Any]:
    """The history with more text in a user's message, just before what they said. `kind` is a text block's type."""
    message = decoded(history[saying.item])
    content, place = message["content"], saying.block
    if place is None:
        content = f"{text}\n\n{content}"
    else:
        content = [*content[:place], {"type": kind, "text": f"{text}\n\n"}, *content[place:]]
    return [*history[: saying.item], message | {"content": content}, *history[saying.item + 1 :]]


def _in_block(block: Any, speaker: Voice) -> Iterator[tuple[Voice, str]]:
    kind = block.get("type") if isinstance(block, dict) else None
    if kind in _RESULTS:
        content = block.get("content", block.get("output"))
        for inner in content if isinstance(content, list) else [content]:
            yield from _in_block(inner, Voice.RESULT)
    elif kind in _CALLS:
        yield Voice.CALL, _call(block)
    elif block is not None and kind not in _THOUGHTS:
        text = block.get("text") if isinstance(block, dict) else block
        text = _without_reminders(text) if isinstance(text, str) else _other(block)
        if text:
            yield speaker, text


def _call(call: Any) -> str:
    """Its name alone: harnesses write the arguments out afresh, and the result says the rest."""
    return str(call.get("name")) if isinstance(call, dict) else ""


def _other(block: Json | list[Any]) -> str:
    """An image, or anything else that is not text."""
    plain = {key: value for key, value in block.items() if key != "cache_control"} if isinstance(block, dict) else block
    return jsonio.dumps(plain).decode()


def _without_reminders(text: str) -> str:
    first, *rest = text.split(_REMINDER)
    return "".join([first, *(piece.partition(_REMINDER_END)[2] for piece in rest)]).strip()
