"""Servers leave out indices, ids, openings or deltas, so a part is found by whatever its event does carry."""

from midthought.base.jsonio import Json
from midthought.core.turn import Ending
from midthought.core.wire.events import CALL, DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase, join
from midthought.core.wire.reader import Reader, ending_named, shaped, text_of

SUMMARY_DELTA = "response.reasoning_summary_text.delta"
_DELTAS = {
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning.delta": "reasoning",
    SUMMARY_DELTA: "reasoning",
    "response.output_text.delta": "message",
    "response.refusal.delta": "message",
    "response.function_call_arguments.delta": "function_call",
    "response.custom_tool_call_input.delta": "custom_tool_call",
}
_CLIENT_TOOLS = ("function", "custom_tool", "local_shell", "shell", "apply_patch", "computer")
_KINDS = {"reasoning": THOUGHT, "message": TEXT} | {f"{tool}_call": CALL for tool in _CLIENT_TOOLS}


class ResponsesReader(Reader):
    def __init__(self, prefilled: bool = False) -> None:
        super().__init__(prefilled)
        self._known: dict[object, Part] = {}

    def _events(self, body: Json, frame: bytes) -> list[Event]:
        name = body.get("type", "")
        if name in _DELTAS:
            return self._delta(name, body, frame)
        match name:
            case "response.created" | "response.in_progress" | "response.queued":
                shaped(body["response"], dict)
                return [Event(Phase.START, frame)]
            case "response.output_item.added":
                return [self._open(body["item"], body.get("output_index"), frame)]
            case "response.output_item.done":
                return join(self._finish_item(body["item"], body.get("output_index"), frame))
            case "response.completed" | "response.incomplete" | "response.failed" | "response.done":
                return self._end(body["response"], frame)
        if name == "error" or body.get("error"):
            return self._failed(body, frame)
        if name and (part := self._known.get(body.get("item_id")) or self._known.get(body.get("output_index"))):
            part.summary_index = shaped(body.get("summary_index", part.summary_index), int)
            return [Event(Phase.CLOSING if name.endswith(".done") else Phase.DETAIL, frame, part)]
        return [Event(Phase.NOISE, b"" if self.prefilled and "item_id" in body else frame)]

    def _delta(self, name: str, body: Json, frame: bytes) -> list[Event]:
        text, events = text_of(body["delta"]), []
        part = self._known.get(body.get("item_id")) or self._find(_DELTAS[name], body.get("output_index"))
        if part is None:
            events.append(self._open({"type": _DELTAS[name], "id": body.get("item_id")}, body.get("output_index"), b""))
            part = self.parts[-1]
        if part.kind is Kind.FOREIGN:
            return [Event(Phase.DETAIL, frame, part)]
        if not part.filled:
            part.filled, part.summary = True, name == SUMMARY_DELTA
            self.refused |= name == "response.refusal.delta"
        elif part.kind is THOUGHT and part.summary != (name == SUMMARY_DELTA):  # the same thought, a second way
            return [Event(Phase.DETAIL, frame, part)]
        events.append(Event(DELTA, frame, part, text))
        return events if len(events) == 1 else join(events)

    def _find(self, item_type: str, index: int | None) -> Part | None:
        part = self._known.get(index) or (self.parts[-1] if self.parts else None)
        return part if part and part.head["type"] == item_type and not part.final else None

    def _open(self, item: Json, index: int | None, frame: bytes) -> Event:
        kind = CALL if item.get("execution") == "client" else _KINDS.get(text_of(item["type"]), Kind.FOREIGN)
        part = self._new_part(kind, item, item.get("name") or item["type"])
        part.freeform = item["type"] != "function_call"
        self._known |= {key: part for key in (item.get("id"), item.get("call_id"), index) if key is not None}
        return Event(Phase.OPEN, frame, part)

    def _finish_item(self, item: Json, index: int | None, frame: bytes) -> list[Event]:
        part = self._known.get(item.get("id") or item.get("call_id")) or self._find(item["type"], index)
        echoes = self.prefilled and not self.whole and item["type"] in ("reasoning", "message")
        events = []
        if part is None:
            if echoes:
                return [Event(Phase.NOISE)]
            events.append(self._open(item, index, frame))
            part = self.parts[-1]
        part.final, part.signed = item, bool(item.get("encrypted_content"))
        part.name = str(item.get("name") or part.name)
        if not part.filled and not echoes and (text := self._text_in(item, part)):
            part.filled = True
            events.append(Event(DELTA, frame, part, text))
        return [*events, Event(Phase.CLOSE, frame, part)]

    def _text_in(self, item: Json, part: Part) -> str:
        if part.kind is CALL:
            return text if isinstance(text := item.get("arguments") or item.get("input"), str) else ""
        if part.kind is Kind.FOREIGN:
            return ""
        pieces = item.get("content") or item.get("summary") or []
        part.summary = part.kind is THOUGHT and not item.get("content")
        self.refused |= any("refusal" in piece for piece in pieces)
        return "".join(piece.get("text") or piece.get("refusal") or "" for piece in pieces)

    def _end(self, response: Json, frame: bytes) -> list[Event]:
        self._count(response.get("usage") or {}, "input_tokens", "output_tokens")
        if response.get("error") or response.get("status") == "failed":
            return self._failed(response.get("error") or "the response failed", frame)
        told = {part.head["type"] for part in self.parts if part.filled or part.final}
        untold = [item for item in response.get("output") or () if item["type"] not in told]
        events = [event for item in untold for event in self._finish_item(item, None, frame)]
        ending = ending_named((response.get("incomplete_details") or {}).get("reason"))
        self.ending = Ending.LENGTH if ending is Ending.STOP and response.get("status") == "incomplete" else ending
        self.finished = True
        return join([*events, Event(Phase.END, frame)])
