from typing import Any, cast

from midthought.jsonio import Json
from midthought.upstreams.profile import Upstream
from midthought.wire import sse
from midthought.wire.whole import Folder, append, settled

_LABELS = ("role", "id", "type", "name", "format")
"""Servers repeat these in every fragment; all other strings are joined."""


class ChatFolder(Folder):
    def __init__(self, upstream: Upstream) -> None:
        super().__init__(upstream)
        self._reply: Json = {}
        self._choice: Json = {"index": 0, "finish_reason": None}
        self._message: Json = {"role": "assistant", "content": None}

    def _add(self, event: Json) -> None:
        for choice in event.pop("choices") or ():
            _merge(self._message, choice.pop("delta", None) or {})
            if choice.get("logprobs"):
                _merge(self._choice, {"logprobs": choice.pop("logprobs")})
            _update(self._choice, choice)
        event.pop("obfuscation", None)
        _update(self._reply, event)

    def _result(self) -> Json:
        message = cast(Json, settled(self._message))
        for call in message.get("tool_calls") or ():
            call.pop("index", None)
        message["content"] = message["content"] or None
        message |= {key: value for key, value in self.upstream.whole_message.items() if message.get(key) is None}
        choice = cast(Json, settled(self._choice)) | {"message": message}
        return self._reply | {"object": "chat.completion", "choices": [choice]}


def _update(target: Json, source: Json) -> None:
    target |= {key: value for key, value in source.items() if value is not None or key not in target}


def _merge(target: Json, delta: Json) -> None:
    for key, value in delta.items():
        old = target.get(key)
        if value is None or (key in _LABELS and old):
            target.setdefault(key, None)
        elif isinstance(value, str) and key not in _LABELS:
            append(target, key, value)
        elif isinstance(value, dict):
            target[key] = old if isinstance(old, dict) else {}
            _merge(target[key], value)
        elif isinstance(value, list):
            target[key] = old or []
            _extend(target[key], value)
        else:
            target[key] = value


def _extend(items: list[Any], fragments: list[Any]) -> None:
    for fragment in fragments:
        if not isinstance(fragment, dict) or "index" not in fragment:
            items.append(fragment)
            continue
        item = next((item for item in reversed(items) if _continues(item, fragment)), None)
        if item is None:
            items.append(item := {})
        _merge(item, fragment)


def _continues(item: Json, fragment: Json) -> bool:
    return all(fragment.get(key) in (None, "", item.get(key)) for key in ("index", "id", "type"))


def unfold(reply: Json) -> list[bytes]:
    choice = dict(reply["choices"][0])
    delta = dict(choice.pop("message"))
    if calls := delta.get("tool_calls"):
        delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
    chunk = reply | {"object": "chat.completion.chunk"}
    content = chunk | {"choices": [choice | {"delta": delta, "finish_reason": None}], "usage": None}
    return [sse.data_frame(content), sse.data_frame(chunk | {"choices": [choice | {"delta": {}}]}), sse.DONE]
