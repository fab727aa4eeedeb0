import time

from midthought.base.jsonio import Json
from midthought.core.wire import sse
from midthought.core.wire.chat.reader import DETAIL_FIELDS, THOUGHT_FIELDS
from midthought.core.wire.events import CALL, THOUGHT, Kind, Usage
from midthought.core.wire.writer import Slot, Stop, Writer, new_id

_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")
_REASONS = {"calls": "tool_calls", "length": "length"}
_NOT_TEXT = (*THOUGHT_FIELDS, *DETAIL_FIELDS, "role", "tool_calls", "function_call")
_NOT_THOUGHT = ("content", "role", "tool_calls", "function_call")


class ChatWriter(Writer):
    needs_last_frame = False
    _envelope: Json | None = None

    def _follow(self, first: Json, last: Json) -> None:
        self._envelope = {key: first[key] for key in _ENVELOPE if key in first}

    def _starting(self, upstream: Json | None) -> bytes:
        ours = {"id": new_id("chatcmpl-"), "object": "chat.completion.chunk", "created": int(time.time())}
        self._follow(ours | {"model": self.model} | (upstream or {}), {})
        return self._chunk({"role": "assistant", "content": ""})

    def _head(self, kind: Kind) -> Json:
        return {}

    def _opening(self, slot: Slot) -> bytes:
        """A call is only ever released whole, so it goes out in one frame."""
        if slot.kind is not CALL:
            return b""
        part = slot.parts[0]
        if part.head.get("legacy"):
            return self._chunk({"function_call": {"name": part.name, "arguments": "".join(part.arguments)}})
        kind, field = ("custom", "input") if part.freeform else ("function", "arguments")
        index = self.calls - 1
        body = part.head.get(kind, {}) | {"name": part.name, field: "".join(part.arguments)}
        return self._chunk({"tool_calls": [{"type": kind} | part.head | {"index": index, kind: body}]})

    def _delta(self, slot: Slot, text: str, frame: bytes = b"") -> bytes:
        if slot.kind is CALL:
            return b""
        own = self._thought(text) if slot.kind is THOUGHT else {"content": text}
        if not frame or (self.drops_signatures and slot.kind is THOUGHT):
            match slot.head.get("details"):
                case [{"text": _, **detail}] if (
                    text and not self.drops_signatures
                ):  # some clients replay this copy of the thought
                    return self._chunk(own | {"reasoning_details": [detail | {"text": text}]})
            return self._chunk(own)
        body = sse.payload(frame)
        others = _NOT_THOUGHT if slot.kind is THOUGHT else _NOT_TEXT
        delta = {key: value for key, value in body["choices"][0]["delta"].items() if key not in others}
        is_listed = isinstance(body["choices"][0]["delta"].get("content"), list)
        return self._chunk(own if is_listed else delta, body)

    def _detail(self, slot: Slot, frame: bytes) -> bytes:
        return self._stray(frame)

    def _stray(self, frame: bytes) -> bytes:
        body = sse.payload(frame)
        delta = {
            key: value for key, value in (body["choices"][0].get("delta") or {}).items() if value and key != "role"
        }
        return self._chunk(delta, body) if delta else b""

    def _closing(self, slot: Slot, told: bool) -> bytes:
        return b""

    def _filler(self) -> bytes:
        if self._envelope is None:
            self._follow(sse.payload(self._first_frame), {})
        thinking = self._open_slot(THOUGHT) and self._thought_field() != "content"
        return self._chunk(self._thought("") if thinking else {})

    def _noise(self, frame: bytes) -> bytes:
        return b"" if b'"choices"' in frame else frame

    def _ending(self, ends: list[Json], usage: Usage, stop: Stop | None) -> bytes:
        ends = [end for end in ends if not end.get("error")]
        last = next(
            (end for end in reversed(ends) if end.get("choices") and end["choices"][0].get("finish_reason")), {}
        )
        own_reason = last["choices"][0]["finish_reason"] if last else "stop"
        frames = self._chunk({}, last, _REASONS[stop] if stop else own_reason)
        if self.wants_usage:
            counted = next((end for end in reversed(ends) if end.get("usage")), {})
            frames += sse.data_frame(counted | (self._envelope or {}) | {"choices": [], "usage": _usage(usage)})
        return frames + sse.DONE

    def _error(self, error: Json, usage: Usage) -> bytes:
        return sse.data_frame({"error": error}) + sse.DONE

    def _chunk(self, delta: Json, upstream: Json | None = None, reason: str | None = None) -> bytes:
        body = (upstream or {}) | (self._envelope or {})
        body.pop("usage", None)
        choice = body["choices"][0] if upstream else {"index": 0}
        return sse.data_frame(body | {"choices": [choice | {"delta": delta, "finish_reason": reason}]})

    def _thought(self, text: str) -> Json:
        """A delta in the shape that the upstream gave its thought. Mistral's is a part of the content."""
        field = self._thought_field()
        return {
            field: [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}] if field == "content" else text
        }

    def _thought_field(self) -> str:
        fields = (part.head.get("field") for slot in self.slots for part in slot.parts)
        return next((field for field in fields if field), self.thought_field or THOUGHT_FIELDS[0])


def _usage(usage: Usage) -> Json:
    counts: Json = usage.reported | {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }
    if details := counts.get("completion_tokens_details"):
        counts["completion_tokens_details"] = details | {"reasoning_tokens": usage.thought_tokens}
    return counts
