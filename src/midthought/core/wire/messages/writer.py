from midthought.base.jsonio import Json
from midthought.core.wire import sse
from midthought.core.wire.events import CALL, TEXT, THOUGHT, Kind, Usage
from midthought.core.wire.messages.reader import DELTAS
from midthought.core.wire.writer import Slot, Stop, Writer, new_id

_REASONS = {"calls": "tool_use", "length": "max_tokens"}
_BLANK: dict[str, Json] = {"thinking": {"thinking": ""}, "text": {"text": ""}, "tool_use": {"input": {}}}


class MessagesWriter(Writer):
    def _follow(self, first: Json, last: Json) -> None:
        """Only block indices carry over, and the slots have those."""

    def _starting(self, upstream: Json | None) -> bytes:
        message = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": self.model, "content": []}
        ending = {"stop_reason": None, "stop_sequence": None, "usage": {"input_tokens": 0, "output_tokens": 0}}
        return sse.named_frame(upstream or {"type": "message_start", "message": message | ending})

    def _head(self, kind: Kind) -> Json:
        return {"type": "thinking", "signature": ""} if kind is THOUGHT else {"type": "text"}

    def _opening(self, slot: Slot) -> bytes:
        block = slot.head | _BLANK.get(slot.head["type"], {})
        return sse.named_frame({"type": "content_block_start", "index": slot.index, "content_block": block})

    def _delta(self, slot: Slot, text: str, frame: bytes = b"") -> bytes:
        name, field = DELTAS[slot.kind]
        body = sse.payload(frame) if frame else {}
        body = body if "delta" in body else {"type": "content_block_delta", "delta": {"type": name, field: text}}
        return sse.named_frame(body | {"index": slot.index})

    def _detail(self, slot: Slot, frame: bytes) -> bytes:
        return sse.named_frame(sse.payload(frame) | {"index": slot.index})

    def _closing(self, slot: Slot, told: bool) -> bytes:
        frames, stop = b"", {"type": "content_block_stop", "index": slot.index}
        if slot.parts[-1].incomplete:
            return sse.named_frame(stop | {"incomplete": True})
        if slot.head["type"] == "thinking" and not told:
            delta = {"type": "signature_delta", "signature": slot.final.get("signature", "")}
            frames = sse.named_frame({"type": "content_block_delta", "index": slot.index, "delta": delta})
        return frames + sse.named_frame(stop)

    def _filler(self) -> bytes:
        slots = [slot for slot in self._open_prose() if slot.kind is TEXT or slot.head["type"] == "thinking"]
        return self._delta(slots[-1], "") if slots else b""

    def _ending(self, ends: list[Json], usage: Usage, stop: Stop | None) -> bytes:
        natural = "tool_use" if any(slot.kind is CALL for slot in self.slots) else "end_turn"
        last = next((end for end in reversed(ends) if end.get("type") == "message_delta"), {})
        delta = {"stop_sequence": None} | last.get("delta", {})
        delta["stop_reason"] = _REASONS[stop] if stop else delta.get("stop_reason") or natural
        counts = {"input_tokens": usage.input_tokens} | usage.reported | {"output_tokens": usage.output_tokens}
        ending = last | {"type": "message_delta", "delta": delta, "usage": counts}
        return sse.named_frame(ending) + sse.named_frame({"type": "message_stop"})

    def _error(self, error: Json, usage: Usage) -> bytes:
        return sse.named_frame({"type": "error", "error": error})
