import time

from midthought.base.jsonio import Json
from midthought.core.wire import sse
from midthought.core.wire.events import CALL, TEXT, THOUGHT, Kind, Usage
from midthought.core.wire.writer import Slot, Stop, Writer, new_id


class ResponsesWriter(Writer):
    _response: Json = {}  # noqa: RUF012 (replaced, never changed)
    _sequence = 0
    binds_thought = False  # but a call is replayed only with the reasoning item that led to it
    closed_parts_are_kept = True

    def _follow(self, first: Json, last: Json) -> None:
        self._response = first.get("response") or {}
        number = last.get("sequence_number")
        self._sequence = number + 1 if isinstance(number, int) else 0

    def _starting(self, upstream: Json | None) -> bytes:
        ours = {"id": new_id("resp_"), "object": "response", "created_at": int(time.time()), "model": self.model}
        self._response = ours | {"status": "in_progress", "output": []} | (upstream or {}).get("response", {})
        return self._event("created", response=self._response) + self._event("in_progress", response=self._response)

    def _head(self, kind: Kind) -> Json:
        if kind is THOUGHT:
            return {"id": new_id("rs_"), "type": "reasoning", "summary": [], "content": []}
        return {"id": new_id("msg_"), "type": "message", "role": "assistant", "content": []}

    def _opening(self, slot: Slot) -> bytes:
        part = slot.parts[0]
        if slot.kind in (THOUGHT, TEXT) and any(_id(other) == _id(slot) for other in self.slots if other is not slot):
            part.head = part.head | {"id": self._head(slot.kind)["id"]}  # some servers number items per reply
        blank = {key: type(slot.head[key])() for key in _filled_by_deltas(slot) if slot.head.get(key)}
        item = slot.head | blank | {"status": "in_progress"}
        frames = self._event("output_item.added", output_index=slot.index, item=item)
        # An item that opens finished came with no inner frames, so the writer has to make them.
        slot.owned |= slot.kind in (THOUGHT, TEXT) and (bool(blank) or part.head is part.final)
        if slot.owned:
            group = "reasoning_summary_part" if _is_summary(slot) else "content_part"
            frames += self._event(f"{group}.added", **_place(slot), part=_content(slot, ""))
        return frames

    def _delta(self, slot: Slot, text: str, frame: bytes = b"") -> bytes:
        body = sse.payload(frame) if frame and not slot.owned else {}
        if "delta" in body:
            return self._placed(slot, body)
        extras: Json = {"logprobs": []} if slot.kind is TEXT else {}
        return self._event(f"{_stream_name(slot)}.delta", **_place(slot), delta=text, **extras)

    def _detail(self, slot: Slot, frame: bytes) -> bytes:
        return self._placed(slot, sse.payload(frame))

    def _closing(self, slot: Slot, told: bool) -> bytes:
        frames, item = b"", self._item(slot)
        if not told and slot.kind in (THOUGHT, TEXT) and (slot.owned or slot.pieces):
            text = _last_part(slot)
            group = "reasoning_summary_part" if _is_summary(slot) else "content_part"
            frames += self._event(f"{_stream_name(slot)}.done", **_place(slot), text=text)
            frames += self._event(f"{group}.done", **_place(slot), part=_content(slot, text))
        return frames + self._event("output_item.done", output_index=slot.index, item=item)

    def _filler(self) -> bytes:
        slots = [slot for slot in self._open_prose() if slot.owned or slot.pieces]
        if not slots:
            return b""
        if self.spliced:
            return self._delta(slots[-1], "")
        # With no number of its own, it leaves the upstream's numbering as it is.
        return sse.named_frame({"type": f"response.{_stream_name(slots[-1])}.delta", **_place(slots[-1]), "delta": ""})

    def _noise(self, frame: bytes) -> bytes:
        if b'"sequence_number"' not in frame:
            return frame
        try:
            return self._numbered(sse.payload(frame))
        except ValueError, TypeError, KeyError:
            return frame

    def _ending(self, ends: list[Json], usage: Usage, stop: Stop | None) -> bytes:
        last: Json = next((end["response"] for end in reversed(ends) if "response" in end), {})
        response: Json = self._response | last | {"error": None} | self._result(usage)
        if self.takes_last_id and "id" in last:
            response["id"] = last["id"]
        if stop == "length":
            response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        elif stop or response.get("status") != "incomplete":
            response |= {"status": "completed", "incomplete_details": None}
        return self._event(response["status"], response=response)

    def _error(self, error: Json, usage: Usage) -> bytes:
        return self._event(
            "failed", response=self._response | self._result(usage) | {"status": "failed", "error": error}
        )

    def _result(self, usage: Usage) -> Json:
        counts = {"input_tokens_details": {"cached_tokens": 0}} | usage.reported
        details = (counts.get("output_tokens_details") or {}) | {"reasoning_tokens": usage.thought_tokens}
        counts |= {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "output_tokens_details": details,
            "total_tokens": usage.input_tokens + usage.output_tokens,
        }
        own = {key: self._response[key] for key in ("id", "created_at", "max_output_tokens") if key in self._response}
        return own | {"output": [self._item(slot) for slot in self.slots], "usage": counts}

    def _item(self, slot: Slot) -> Json:
        item = slot.head | slot.final | {"id": _id(slot)}
        if item.get("status") in ("in_progress", "incomplete"):
            item["status"] = "completed"
        if slot.kind is CALL and not slot.final:
            item |= dict.fromkeys(_filled_by_deltas(slot), "".join(slot.pieces))
        elif slot.kind in (THOUGHT, TEXT) and (slot.owned or not slot.final) and not self._is_sealed(slot):
            text = "".join(slot.pieces)
            item["summary" if _is_summary(slot) else "content"] = [_content(slot, text)]
            if item.get("encrypted_content"):  # on a server that does not check it, this is the plain text
                item["encrypted_content"] = text
        return item

    def _is_sealed(self, slot: Slot) -> bool:
        return self.checks_signatures and bool(slot.final.get("encrypted_content"))

    def _placed(self, slot: Slot, body: Json) -> bytes:
        return self._numbered(_place(slot) | body | {"item_id": _id(slot), "output_index": slot.index})

    def _event(self, name: str, **fields: object) -> bytes:
        return self._numbered({"type": f"response.{name}", **fields})

    def _numbered(self, body: Json) -> bytes:
        self._sequence += 1
        return sse.named_frame(body | {"sequence_number": self._sequence - 1})


def _id(slot: Slot) -> str:
    return str(slot.head.get("id") or slot.head.get("call_id") or f"item_{slot.index}")


def _is_summary(slot: Slot) -> bool:
    return slot.parts[0].summary


def _filled_by_deltas(slot: Slot) -> tuple[str, ...]:
    fields = {"function_call": ("arguments",), "custom_tool_call": ("input",)}
    return ("content", "summary") if slot.kind in (THOUGHT, TEXT) else fields.get(slot.head["type"], ())


def _stream_name(slot: Slot) -> str:
    if slot.kind is THOUGHT:
        return "reasoning_summary_text" if _is_summary(slot) else "reasoning_text"
    if slot.kind is TEXT:
        return "output_text"
    return "custom_tool_call_input" if slot.parts[0].freeform else "function_call_arguments"


def _place(slot: Slot) -> Json:
    place = {"item_id": _id(slot), "output_index": slot.index}
    if slot.kind is CALL:
        return place
    return place | ({"summary_index": slot.parts[0].summary_index} if _is_summary(slot) else {"content_index": 0})


def _last_part(slot: Slot) -> str:
    """The text of the part that is still open.

    A summary comes in parts, and all but the last have been closed already.
    """
    match slot.final.get("summary"):
        case [_, *_, {"text": str(text)}] if not slot.owned:
            return text
    return "".join(slot.pieces)


def _content(slot: Slot, text: str) -> Json:
    if slot.kind is TEXT:
        return {"type": "output_text", "text": text, "annotations": []}
    return {"type": "summary_text" if _is_summary(slot) else "reasoning_text", "text": text}
