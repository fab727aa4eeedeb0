"""Takes out of a replayed history what must not go upstream again.

Streamed text cannot be taken back, so a rewound span is followed by a marker with its length and hash. Any
replica can then cut both from a later request, with no state.
"""

import re
from typing import Any

from midthought.base import jsonio
from midthought.core.exchange.memory import digest
from midthought.core.servers.profile import ServerProfile
from midthought.core.turn import is_whole_json
from midthought.core.wire.request import Request

_SIGN = "[midthought: discard "
_MARKER = re.compile(rf"\n{re.escape(_SIGN)}the (\d{{1,9}}) characters above, ([0-9a-f]{{16}})\]\n?")
_OF_A_CALL = ("tool_calls", "function_call", "arguments", "input")


def marker(dead: str) -> str:
    return f"\n{_SIGN}the {len(dead)} characters above, {digest(dead)}]\n"


def cleaned(request: Request, history: list[Any], profile: ServerProfile, signs: bool) -> list[Any] | None:
    """What to send in place of the request's history, or None if that is fine as it is."""
    result = [_item_without_spans(item) for item in history] if _SIGN.encode() in request.body else history
    if profile.checks_signatures and request.may_hold_unsigned() and (signs or request.shows_signed_thoughts):
        result = request.without_unsigned(result, always=signs) or result
    return None if result is history or result == history else result


def has_broken_call(request: Request) -> bool:
    calls = jsonio.objects([request.item(index) for index in range(len(request.history))])
    return any(isinstance(call.get("arguments"), str) and not is_whole_json(call["arguments"]) for call in calls)


def without_spans(value: Any) -> Any:
    """In any part of a reply but a call: harnesses replay a thought in different fields, and some as visible text."""
    match value:
        case str():
            return _text_without_spans(value)
        case list():
            return [without_spans(inner) for inner in value]
        case {"reasoning_details": [*details]}:
            value = value | {"reasoning_details": _joined(details)}
    if not isinstance(value, dict):
        return value
    return {key: inner if key in _OF_A_CALL else without_spans(inner) for key, inner in value.items()}


def _text_without_spans(text: str) -> str:
    clean, start = "", 0
    for found in _MARKER.finditer(text):
        clean += text[start : found.start()]
        start, cut = found.end(), len(clean) - int(found[1])
        clean = clean[:cut] if cut >= 0 and digest(clean[cut:]) == found[2] else clean + found[0]
    return clean + text[start:]


def _item_without_spans(item: Any) -> Any:
    """One item of a history, less its dead spans.

    Only the model's own replies are edited. A marker in a tool's result or a user's message is theirs.
    """
    encoded = jsonio.dumps(item)
    try:
        match jsonio.loads(encoded) if _SIGN.encode() in encoded else None:
            case {"role": "assistant"} | {"type": "reasoning"} as reply:
                return without_spans(reply)
    except ValueError, RecursionError:  # the upstream will say what is wrong with it
        pass
    return item


def _joined(details: list[Any]) -> list[Any]:
    """The fragments, joined.

    A client may replay each fragment of `reasoning_details` by itself, which parts a span from its marker.
    """
    plain = all(
        isinstance(each, dict) and isinstance(each.get("text"), str) and not each.get("signature") for each in details
    )
    return [details[0] | {"text": "".join(each["text"] for each in details)}] if details and plain else details
