from typing import Any, cast

from midthought.base.jsonio import Json
from midthought.core.servers.profile import ServerProfile
from midthought.core.wire import sse
from midthought.core.wire.chat.reader import begins_another
from midthought.core.wire.whole import BodyAssembler, Pieces, append, settled

_LABELS = ("role", "id", "type", "name", "format")
"""Servers repeat these in every fragment; all other strings are joined."""
_PROSE = ("thinking", "text")


class ChatAssembler(BodyAssembler):
    def __init__(self, profile: ServerProfile) -> None:
        super().__init__(profile)
        self._reply: Json = {}
        self._choice: Json = {"index": 0, "finish_reason": None}
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: dict[object, Json] = {}

    def _add(self, event: Json) -> None:
        for choice in event.pop("choices", None) or ():
            delta = choice.pop("delta", None) or {}
            for fragment in delta.pop("tool_calls", None) or ():
                _merge(self._call_for(fragment), fragment)
            _merge(self._message, delta)
            if choice.get("logprobs"):
                _merge(self._choice, {"logprobs": choice.pop("logprobs")})
            _update(self._choice, choice)
        event.pop("obfuscation", None)
        _update(self._reply, event)

    def _call_for(self, fragment: Json) -> Json:
        index = fragment.pop("index", None)
        call = self._calls.get(index)
        pieces = call.get("function", {}).get("arguments", ()) if call else ()
        if call is None or begins_another(fragment, call.get("id"), "".join(pieces[-2:]).rstrip()):
            call = self._calls[index] = {}
            self._message.setdefault("tool_calls", []).append(call)
        return call

    def _result(self) -> Json:
        message = cast(Json, settled(self._message))
        message["content"] = message["content"] or None
        message |= {key: value for key, value in self.profile.whole_message.items() if message.get(key) is None}
        choice = cast(Json, settled(self._choice)) | {"message": message}
        return self._reply | {"object": "chat.completion", "choices": [choice]}


def _update(target: Json, source: Json) -> None:
    target |= {key: value for key, value in source.items() if value is not None or key not in target}


def _merge(target: Json, delta: Json) -> None:
    for key, value in delta.items():
        old = target.get(key)
        if key == "content" and list in (type(old), type(value)) and value is not None:
            old, value = _as_parts(settled(old) if isinstance(old, Pieces) else old), _as_parts(value)
        if value is None or (key in _LABELS and old):
            target.setdefault(key, None)
        elif isinstance(value, str) and key not in _LABELS:
            append(target, key, value)
        elif isinstance(value, dict):
            target[key] = old if isinstance(old, dict) else {}
            _merge(target[key], value)
        elif isinstance(value, list):
            target[key] = old if type(old) is list else []
            _extend(target[key], value)
        else:
            target[key] = value


def _extend(items: list[Any], fragments: list[Any]) -> None:
    for fragment in fragments:
        if not isinstance(fragment, dict) or ("index" not in fragment and fragment.get("type") not in _PROSE):
            items.append(fragment)
            continue
        earlier = reversed(items) if "index" in fragment else items[-1:]
        item = next((item for item in earlier if _continues(item, fragment)), None)
        if item is None:
            items.append(item := {})
        _merge(item, fragment)


def _continues(item: Json, fragment: Json) -> bool:
    same = all(fragment.get(key) in (None, "", item.get(key)) for key in ("index", "id", "type"))
    return same and ("index" in fragment or not settled(item.get("signature")))


def _as_parts(content: Any) -> Any:
    """The content as a list of parts.

    Mistral streams a thought as a list of parts, and the text after it as plain strings.
    """
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def unfold(reply: Json) -> list[bytes]:
    if reply.get("error"):
        raise ValueError("an error is no reply")
    choice: Json = dict(reply["choices"][0]) if reply["choices"] else {"index": 0, "message": {}}
    delta = dict(choice.pop("message"))
    if calls := delta.get("tool_calls"):
        delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
    chunk = reply | {"object": "chat.completion.chunk"}
    content = chunk | {"choices": [choice | {"delta": delta, "finish_reason": None}], "usage": None}
    return [sse.data_frame(content), sse.data_frame(chunk | {"choices": [choice | {"delta": {}}]}), sse.DONE]
