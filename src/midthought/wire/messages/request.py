import re
from typing import Any, ClassVar

from midthought import jsonio
from midthought.jsonio import Json
from midthought.servers.profile import Prefill, ServerProfile
from midthought.wire.request import Request, decoded

_UNSIGNED = re.compile(rb'"signature":\s*""')


class MessagesRequest(Request):
    cap_fields = ("max_tokens",)
    sampling_fields = ("temperature", "top_p", "top_k")
    forced_call: ClassVar[Json] = {"tool_choice": {"type": "any"}}

    def prefill(self, thought: str, text: str | None, how: Prefill) -> list[Json]:
        blocks = [{"type": "thinking", "thinking": thought, "signature": ""}] if thought else []
        blocks += [] if text is None else [{"type": "text", "text": text}]
        return [{"role": "assistant", "content": blocks} | how.message_fields]

    def may_hold_unsigned(self) -> bool:
        return _UNSIGNED.search(self.body) is not None

    def without_unsigned(self, history: list[Any], always: bool) -> list[Any] | None:
        result = [_without_unsigned(item, always) if _UNSIGNED.search(jsonio.dumps(item)) else item for item in history]
        return [item for item in result if item] if result != history else None

    def hand_back(self, notes: str, request: str, profile: ServerProfile) -> list[Json]:
        return [
            {"role": "assistant", "content": [{"type": "text", "text": notes}]},
            {"role": "user", "content": [{"type": "text", "text": request}]},
        ]


def _without_unsigned(item: Any, always: bool) -> Any:
    match message := decoded(item):
        case {"role": "assistant", "content": [*blocks]} if all(isinstance(block, dict) for block in blocks):
            if always or any(block.get("signature") for block in blocks):
                kept = [block for block in blocks if block.get("type") != "thinking" or block.get("signature")]
                return kept and message | {"content": kept}
    return item
