import re
from typing import Any, ClassVar

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.servers.prefilling import Start
from midthought.core.servers.profile import ServerProfile
from midthought.core.wire.request import Request, decoded

_UNSIGNED = re.compile(rb'"signature":\s*""')


class MessagesRequest(Request):
    cap_fields = ("max_tokens",)
    sampling_fields = ("temperature", "top_p", "top_k")
    forced_call: ClassVar[Json] = {"tool_choice": {"type": "any"}}

    @property
    def enables_resumption(self) -> bool:
        return bool(self.get("resumption", "type") == "enabled")

    def reason_to_stay_out(self, profile: ServerProfile) -> str:
        if self.get("thread"):
            return "the server stores this response"
        return (
            "the client is resuming a reply" if self.get("resumption", "token") else super().reason_to_stay_out(profile)
        )

    def prefilled(self, request: Json, start: Start, profile: ServerProfile) -> Json:
        how = profile.prefill["messages"]
        blocks = [{"type": "thinking", "thinking": start.thought, "signature": ""}] if start.thought else []
        blocks += [] if start.text is None else [{"type": "text", "text": start.text or how.closing_text}]
        message = {"role": "assistant", "content": blocks} | how.message_fields
        return request | how.request_fields | {"messages": [*request["messages"], message]}

    def may_hold_unsigned(self) -> bool:
        return _UNSIGNED.search(self.body) is not None

    def without_unsigned(self, history: list[Any], always: bool) -> list[Any] | None:
        result = [_without_unsigned(item, always) if _UNSIGNED.search(jsonio.dumps(item)) else item for item in history]
        return [item for item in result if item] if result != history else None

    def hand_back(self, notes: str, request: str, profile: ServerProfile) -> list[Json]:
        if profile.needs_thought_in_history:  # and we have no signed one to give
            return [{"role": "user", "content": [{"type": "text", "text": f"{notes}\n\n{request}"}]}]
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
