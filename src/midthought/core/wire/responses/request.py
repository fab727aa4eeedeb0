from typing import Any

import msgspec

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.servers.prefilling import Start
from midthought.core.servers.profile import ServerProfile
from midthought.core.wire.request import Request, decoded


class ResponsesRequest(Request):
    history_field = "input"
    text_block = "input_text"
    cap_fields = ("max_output_tokens",)

    def reason_to_stay_out(self, profile: ServerProfile) -> str:
        keeps, store = profile.keeps_responses, self.get("store")
        linked = any(self.get(name) for name in ("background", "previous_response_id", "conversation"))
        if keeps != "never" and (linked or store or (self.streams and self.may_be_stored(profile))):
            return "the server stores this response"
        if self.item(-1).get("type") == "reasoning":
            return "the client sent its own prefill"
        return super().reason_to_stay_out(profile)

    def may_be_stored(self, profile: ServerProfile) -> bool:
        return self.get("store") is None and profile.keeps_responses == "by_default"

    def prefilled(self, request: Json, start: Start, profile: ServerProfile) -> Json:
        how, content = profile.prefill["responses"], [{"type": "reasoning_text", "text": start.thought}]
        items: list[Json] = [{"type": "reasoning", "summary": [], "content": content}] if start.thought else []
        if start.text is not None:
            items.append(_message("assistant", "output_text", start.text or how.closing_text) | how.message_fields)
        return request | how.request_fields | {"input": [*request["input"], *items]}

    def may_hold_unsigned(self) -> bool:
        return b'"encrypted_content"' in self.body

    def without_unsigned(self, history: list[Any], always: bool) -> list[Any] | None:
        seals = [_seal_of(item) for item in history]
        kept = [
            item for item, own, next_ in zip(history, seals, [*seals[1:], None], strict=True) if own != "" or not next_
        ]
        return kept if len(kept) < len(history) else None

    def hand_back(self, notes: str, request: str, profile: ServerProfile) -> list[Json]:
        # Older builds of llama-server drop the text of an assistant item.
        return [_message("user", "input_text", f"{notes}\n\n{request}")]

    def _split_history(self, history: object) -> list[Any]:
        if isinstance(history, msgspec.Raw) and memoryview(history)[0] == ord('"'):
            history = jsonio.loads(history)
        return (
            [_message("user", "input_text", history)] if isinstance(history, str) else super()._split_history(history)
        )


def _seal_of(item: Any) -> object:
    """None for anything but a reasoning item, and an empty string for one that is not encrypted."""
    value = decoded(item) if b'"reasoning"' in jsonio.dumps(item) else None
    if isinstance(value, dict) and value.get("type") == "reasoning":
        return value.get("encrypted_content") or ""
    return None


def _message(role: str, kind: str, text: str) -> Json:
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}
