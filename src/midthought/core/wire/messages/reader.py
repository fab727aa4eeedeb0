from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.turn import Ending
from midthought.core.wire.events import CALL, DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase, join
from midthought.core.wire.reader import Reader, count, ending_named, shaped, text_of

DELTAS = {
    THOUGHT: ("thinking_delta", "thinking"),
    TEXT: ("text_delta", "text"),
    CALL: ("input_json_delta", "partial_json"),
}
"""Each kind's delta type, and the field that holds its text."""
_FIELDS = dict(DELTAS.values())
_KINDS = {"thinking": THOUGHT, "redacted_thinking": THOUGHT, "text": TEXT, "tool_use": CALL}
_INPUTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class MessagesReader(Reader):
    def __init__(self, prefilled: bool = False) -> None:
        super().__init__(prefilled)
        self._blocks: dict[int, Part] = {}

    def _events(self, body: Json, frame: bytes) -> list[Event]:
        match body.get("type"):
            case "content_block_delta":
                if self.prefilled and self._is_replayed_thought(body):
                    return []
                return self._delta(body["index"], body["delta"], frame)
            case "content_block_start":
                return join(self._open(body["index"], body["content_block"], frame))
            case "content_block_stop":
                if body.get("incomplete") and body["index"] in self._blocks:
                    self._blocks[body["index"]].incomplete = True
                return self._close(body["index"], frame)
            case "message_start":
                self._add_usage(shaped(body["message"], dict).get("usage") or {})
                self.output_tokens = None  # a placeholder at this point
                if body["message"].get("content"):  # the later calls of programmatic tool calling come this way
                    self.ending = ending_named(body["message"].get("stop_reason"))
                    return join(
                        [
                            Event(Phase.OPEN, frame, self._new_part(Kind.FOREIGN, {"type": ""})),
                            Event(Phase.START, frame),
                        ]
                    )
                return [Event(Phase.START, frame)]
            case "message_delta":
                self._add_usage(body.get("usage") or {})
                if reason := body["delta"].get("stop_reason"):
                    self.ending = ending_named(reason)
                    self.announced_call = reason == "tool_use"
                    match body["delta"].get("stop_details"):
                        case {"resumption": {"type": "available", "token": str(token)}}:
                            self.resumption_token = token
                    self.matched_stop = reason == "stop_sequence" or bool(body["delta"].get("stop_sequence"))
                return [Event(Phase.END, frame)]
            case "message_stop":
                self.ending, self.finished = self.ending or Ending.UNLABELLED, True
                return [Event(Phase.END, frame)]
        # llama-server sends an error's inner object alone.
        if "error" in body or frame.lstrip().startswith((b"event: error", b"event:error")):
            return self._failed(body, frame)
        return [Event(Phase.NOISE, frame)]

    def _is_replayed_thought(self, body: Json) -> bool:
        return bool(body.get("replayed") or body["delta"].get("replayed")) and "thinking" in body["delta"]

    def _delta(self, index: int, delta: Json, frame: bytes) -> list[Event]:
        part, field = self._blocks.get(index), _FIELDS.get(delta["type"])
        if part is None:
            kind = next((name for name, kind in _KINDS.items() if DELTAS[kind][1] == field), None)
            if kind is None or kind == "tool_use":  # after a prefill, for a block that never streamed
                return [Event(Phase.NOISE, b"" if self.prefilled else frame)]
            return join(self._open(index, {"type": kind, kind: ""}, b"") + self._delta(index, delta, frame))
        if field and part.kind is not Kind.FOREIGN:
            part.filled = True
            return [Event(DELTA, frame, part, text_of(delta[field]))]
        if delta["type"] == "signature_delta":
            self._sign(part, delta["signature"])
            return [Event(Phase.CLOSING, frame, part)]
        return [Event(Phase.DETAIL, frame, part)]

    def _open(self, index: int, block: Json, frame: bytes) -> list[Event]:
        kind = _KINDS.get(text_of(block["type"]), Kind.FOREIGN)
        part = self._blocks[index] = self._new_part(kind, block, block.get("name"))
        part.signed = block["type"] == "redacted_thinking"
        if block.get("signature"):
            self._sign(part, block["signature"])
        events = [Event(Phase.OPEN, frame, part)]
        if kind in (THOUGHT, TEXT) and (text := block.get(DELTAS[kind][1])):
            events.append(Event(DELTA, frame, part, text_of(text)))
        return events

    def _close(self, index: int, frame: bytes) -> list[Event]:
        part = self._blocks.get(index)
        if part is None:
            return [Event(Phase.NOISE, b"" if self.prefilled else frame)]
        events = [Event(Phase.CLOSE, frame, part)]
        if part.kind is CALL and not part.filled and (arguments := part.head.get("input")):
            events.insert(0, Event(DELTA, frame, part, jsonio.dumps(arguments).decode()))
        return join(events)

    def _sign(self, part: Part, signature: str) -> None:
        part.final, part.signed = {"signature": signature}, part.signed or bool(signature)

    def _add_usage(self, usage: Json) -> None:
        self.usage = self.usage | {name: value for name, value in usage.items() if value is not None}
        self.input_tokens = count(self.usage, *_INPUTS)
        self.output_tokens = count(usage, "output_tokens")
