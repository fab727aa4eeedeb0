"""Chat has no blocks: a part begins with its first delta, and one frame can hold several parts."""

from typing import Any

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.turn import Ending
from midthought.core.wire.events import CALL, DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase, join
from midthought.core.wire.reader import Reader, count, ending_named, text_of

THOUGHT_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
DETAIL_FIELDS = ("reasoning_details", "thinking_blocks", "encrypted_content", "reasoning_opaque")
"""These repeat the thought, or sign it."""
_FOREIGN_FIELDS = ("audio", "images")
_SUMMARISED_FORMATS = ("anthropic-", "openai-", "azure-openai-", "google-")
_EMPTY: Json = {}
_LISTED: Json = {"field": "content"}


class ChatReader(Reader):
    def __init__(self, prefilled: bool = False) -> None:
        super().__init__(prefilled)
        self._calls: dict[object, Part] = {}
        self._argument_tails: dict[Part, str] = {}

    def _events(self, body: Json, frame: bytes) -> list[Event]:
        choices = body.get("choices")
        if body.get("error") or (not choices and body.get("object") == "error"):
            return self._failed(body, frame)
        if body.get("usage") or "timings" in body or "x_groq" in body:
            self._count_any(body)
        if not choices:
            return [Event(Phase.END if self.ending else Phase.NOISE, frame)]
        choice = choices[0]
        events = self._content(choice.get("delta") or _EMPTY, frame)
        if reason := choice.get("finish_reason"):
            # Otherwise vLLM's `stop_reason` is the stop string that matched, which could be any word.
            repeated = "repetition" if choice.get("stop_reason") == "repetition_detected" else None
            self.ending = ending_named(repeated, choice.get("native_finish_reason"), reason)
            self.announced_call = reason in ("tool_calls", "function_call")
            for name in choice.keys() & {"stop_reason", "matched_stop"}:  # vLLM's and SGLang's
                self.matched_stop = isinstance(choice[name], str)
            events.append(Event(Phase.END, frame))
        if len(events) == 1:
            return events
        return join(events) or [Event(Phase.START if self.ending is None else Phase.END, frame)]

    def _done(self, frame: bytes) -> list[Event]:
        self.ending, self.finished = self.ending or Ending.UNLABELLED, True
        return super()._done(frame)

    def _content(self, delta: Json, frame: bytes) -> list[Event]:
        thought, text = delta.get("reasoning_content") or delta.get("reasoning"), delta.get("content")
        if len(delta) == 1 and self.parts and isinstance(only := thought or text, str) and only:
            part = self.parts[-1]
            if part.kind is (THOUGHT if thought else TEXT):
                return [Event(DELTA, frame, part, only)]
        events = self._thought(delta, frame)
        if isinstance(text, list):
            events += self._content_parts(text, frame)
        elif text and not (events and text.isspace()):
            events += self._prose(TEXT, text_of(text), frame)
        for fragment in delta.get("tool_calls") or ():
            events += self._call(fragment, frame)
        if function := delta.get("function_call"):
            events += self._call({"function": function, "legacy": True}, frame)
        if any(delta.get(name) for name in _FOREIGN_FIELDS):
            events += self._foreign(frame)
        if refusal := delta.get("refusal"):
            self.refused = True
            events += self._prose(TEXT, text_of(refusal), frame)
        return events

    def _thought(self, delta: Json, frame: bytes) -> list[Event]:
        field = next((name for name in THOUGHT_FIELDS if delta.get(name) and isinstance(delta[name], str)), None)
        details = [detail for name in DETAIL_FIELDS if delta.get(name) for detail in _listed(delta[name])]
        if not field and not details:
            return []
        text = delta[field] if field else "".join(d.get("text") or d.get("summary") or "" for d in details)
        events = self._prose(THOUGHT, text, frame, {"field": field, "details": delta.get("reasoning_details")})
        self.parts[-1].signed |= any(detail.get("signature") or detail.get("data") for detail in details)
        self.parts[-1].summary |= any(_is_summary(detail) for detail in details)
        return events

    def _content_parts(self, parts: list[Json], frame: bytes) -> list[Event]:
        """Mistral sends content as a list, in which a thought is a list of its own."""
        events: list[Event] = []
        for part in parts:
            if "thinking" in part:
                events += self._prose(THOUGHT, "".join(inner["text"] for inner in part["thinking"]), frame, _LISTED)
            else:
                events += self._prose(TEXT, part["text"], frame) if "text" in part else self._foreign(frame)
        return events

    def _prose(self, kind: Kind, text: str, frame: bytes, head: Json = _EMPTY) -> list[Event]:
        opening = []
        if not self.parts or self.parts[-1].kind is not kind:
            opening = [Event(Phase.OPEN, frame, self._new_part(kind, head))]
        return [*opening, Event(DELTA, frame, self.parts[-1], text)]

    def _call(self, fragment: Json, frame: bytes) -> list[Event]:
        function = fragment.get("function") or fragment.get("custom") or _EMPTY
        part, opening = self._calls.get(fragment.get("index")), []
        if part is None or begins_another(fragment, part.head.get("id"), self._argument_tails.get(part, "")):
            part = self._calls[fragment.get("index")] = self._new_part(CALL, {})
            part.freeform = "custom" in fragment
            opening = [Event(Phase.OPEN, frame, part)]
        part.head = {key: value for key, value in fragment.items() if value} | part.head
        part.name = part.name or text_of(function.get("name") or "")
        arguments = function.get("arguments") or function.get("input") or ""
        text = arguments if isinstance(arguments, str) else jsonio.dumps(arguments).decode()
        self._argument_tails[part] = text.rstrip()[-1:] or self._argument_tails.get(part, "")
        return [*opening, Event(DELTA, frame, part, text)]

    def _foreign(self, frame: bytes) -> list[Event]:
        part = self._new_part(Kind.FOREIGN, {})
        return [Event(Phase.OPEN, frame, part), Event(Phase.DETAIL, frame, part)]

    def _count_any(self, body: Json) -> None:
        if usage := body.get("usage") or (body.get("x_groq") or _EMPTY).get("usage"):
            self._count(usage, "prompt_tokens", "completion_tokens")
        elif timings := body.get("timings"):
            self.input_tokens, self.output_tokens = count(timings, "cache_n", "prompt_n"), count(timings, "predicted_n")


def begins_another(fragment: Json, call_id: object, tail: str) -> bool:
    """Some servers give every call the same index, or none, or no id. `tail` ends the arguments so far."""
    function = fragment.get("function") or fragment.get("custom") or _EMPTY
    if fragment.get("id"):
        return bool(function.get("name")) and fragment["id"] != call_id
    return bool(function.get("name")) and tail.endswith("}") and str(function.get("arguments")).startswith("{")


def _is_summary(detail: Json) -> bool:
    """OpenRouter names the maker's format long before a signature comes."""
    return detail.get("type") == "reasoning.summary" or str(detail.get("format")).startswith(_SUMMARISED_FORMATS)


def _listed(value: Any) -> list[Json]:
    return value if isinstance(value, list) else [{"data": value}]
