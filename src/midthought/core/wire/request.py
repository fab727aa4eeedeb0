"""A client's request: read a few fields, and patch a copy. Whatever we do not name stays as its own bytes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from functools import cached_property
from typing import Any, ClassVar

import msgspec

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.servers.known import KNOWN
from midthought.core.servers.prefilling import Start
from midthought.core.servers.profile import ServerProfile

_split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode

_BUDGETS = [("thinking", "budget_tokens"), *filter(None, (profile.checkup.budget_field for profile in KNOWN))]
"""That of Messages, and each server's own: any of them may be behind a gateway."""
_EFFORTS = (
    *(("reasoning_effort",), ("reasoning", "effort"), ("output_config", "effort")),
    ("extra_body", "google", "thinking_config", "thinking_level"),
)
_FORMATS = (
    *(("text", "format"), ("output_config", "format")),
    *((name,) for name in ("response_format", "output_format", "structured_outputs", "json_schema", "grammar")),
    *((name,) for name in ("guided_json", "guided_regex", "guided_choice", "guided_grammar", "regex", "ebnf")),
)
_SIGNED = re.compile(rb'"(?:signature|encrypted_content)":\s*"[^"]')
_PARSED_THOUGHT = re.compile(rb'"reasoning(?:_content)?":\s*"[^"]')
_LEAST_BUDGET = 1_024


class Request(ABC):
    """Raises ValueError for a body that is not a request of this protocol."""

    history_field: ClassVar[str] = "messages"
    cap_fields: ClassVar[tuple[str, ...]]
    sampling_fields: ClassVar[tuple[str, ...] | None] = None
    """The only sampling fields that the protocol has, if it is strict about them."""

    text_block: ClassVar[str] = "text"
    """The type of a block of text in a user's message."""
    forced_call: ClassVar[Json] = {"tool_choice": "required"}

    def __init__(self, body: bytes) -> None:
        self.body = body
        self._fields: dict[str, Any]
        try:
            self._fields = _split_object(body)
            self.history: list[Any] = self._split_history(self._fields.get(self.history_field))
        except ValueError, RecursionError:
            self._fields = jsonio.loads_object(body) or {}
            self.history = self._split_history(self._fields.get(self.history_field))
        self.model = str(self.get("model") or "")
        self.streams = self.get("stream") is True
        caps = (self.get(name) for name in self.cap_fields)
        self.cap: int | None = next((cap for cap in caps if isinstance(cap, int) and cap > 0), None)

    def get(self, *path: str) -> Any:
        value = decoded(self._fields.get(path[0]))
        for key in path[1:]:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def item(self, index: int) -> Json:
        value = decoded(self.history[index]) if -len(self.history) <= index < len(self.history) else None
        return value if isinstance(value, dict) else {}

    @cached_property
    def has_tools(self) -> bool:
        tools = self._fields.get("tools")
        return len(tools) > len(b"null") if isinstance(tools, msgspec.Raw) else bool(tools)

    @cached_property
    def tools(self) -> dict[str, list[str]]:
        """The names of the tools that the model may call, each with its required parameters."""
        choice, offered = self.get("tool_choice"), self.get("tools")
        if "none" in (choice, self.get("tool_choice", "type")) or not isinstance(offered, list):
            return {}
        described = [tool.get("function") or tool.get("custom") or tool for tool in offered if isinstance(tool, dict)]
        named = (tool for tool in described if isinstance(tool, dict) and isinstance(tool.get("name"), str))
        return {tool["name"]: _required(tool) for tool in named}

    @property
    def chooses_tool(self) -> bool:
        """The client has said that there must be a call."""
        return "auto" not in (self.get("tool_choice") or "auto", self.get("tool_choice", "type"))

    @cached_property
    def is_structured(self) -> bool:
        """A schema or a grammar shapes the text. It binds from the first token generated, whatever was prefilled."""
        formats = (self.get(*path) for path in _FORMATS)
        return any(each and each != {"type": "text"} for each in formats)

    @property
    def stop_strings(self) -> list[str]:
        stops = self.get("stop") or self.get("stop_sequences") or []
        return [str(stop) for stop in stops] if isinstance(stops, list) else [str(stops)]

    def has_only(self, fields: Collection[str]) -> bool:
        return all(name in fields for name in self._fields)

    @property
    def system(self) -> object:
        first = self.item(0)
        return (
            self.get("system") or self.get("instructions") or (first.get("role") in ("system", "developer") and first)
        )

    @property
    def shows_signed_thoughts(self) -> bool:
        """Whether the request shows that this model's thoughts are signed, or only summarised."""
        return self.get("thinking", "display") == "summarized" or _SIGNED.search(self.body) is not None

    @property
    def replays_parsed_thought(self) -> bool:
        """Whether the history shows that this server takes thoughts out of the text."""
        return _PARSED_THOUGHT.search(self.body) is not None

    @cached_property
    def user_text(self) -> str:
        """What the user has just said. Empty if the request ends in a tool's result."""
        last = self.item(-2) if self.item(-1).get("role") in ("system", "developer") else self.item(-1)
        return text_of(last) if last.get("role") == "user" else ""

    @property
    def may_think(self) -> bool:
        switches = (self.get("chat_template_kwargs", "enable_thinking"), self.get("enable_thinking"))
        levels = (self.get("thinking", "type"), *(self.get(*path) for path in _EFFORTS))
        return False not in switches and "disabled" not in levels and "none" not in levels

    @property
    def wants_usage(self) -> bool:
        return True

    @property
    def enables_resumption(self) -> bool:
        """The client has asked for a token with which to go on from a cut."""
        return False

    def reason_to_stay_out(self, profile: ServerProfile) -> str:
        return "the client sent its own prefill" if self.item(-1).get("role") == "assistant" else ""

    def may_be_stored(self, profile: ServerProfile) -> bool:
        """Whether the server keeps the reply under its id though the client did not ask it to."""
        return False

    @cached_property
    def budget(self) -> int | None:
        return self.get(*self._budget_path) if self._budget_path else None

    @cached_property
    def _budget_path(self) -> tuple[str, ...]:
        return next((path for path in _BUDGETS if path[0] in self._fields and isinstance(self.get(*path), int)), ())

    def with_budget(self, tokens: int) -> Json:
        return jsonio.nested(self._budget_path, tokens)

    def with_cap(self, tokens: int, profile: ServerProfile) -> Json:
        names = [name for name in self.cap_fields if self.get(name) is not None]
        own = profile.cap_field if profile.cap_field in self.cap_fields else self.cap_fields[0]
        return dict.fromkeys(names or [own], tokens)

    def with_sampling(self, least: dict[str, float]) -> Json:
        allowed = [name for name in least if self.sampling_fields is None or name in self.sampling_fields]
        own = {name: value if isinstance(value := self.get(name), int | float) else 0 for name in allowed}
        return {name: max(least[name], own[name]) for name in allowed}

    def with_less_effort(self, otherwise: Json) -> Json:
        """Lowers the switches that the client itself uses. A second one beside them is often refused."""
        if not self.budget and all(self.get(*path) is None for path in _EFFORTS):
            return otherwise
        changes: Json = {}
        for path in _EFFORTS:
            if self.get(*path) not in (None, "none", "minimal", "low"):
                changes = jsonio.merged(changes, jsonio.nested(path, "low"))
        if self.budget and self.budget > _LEAST_BUDGET:
            changes = jsonio.merged(changes, self.with_budget(_LEAST_BUDGET))
        return changes

    def with_usage(self) -> Json:
        return {}

    def may_hold_unsigned(self) -> bool:
        """A quick test on the bytes, before `without_unsigned`."""
        return False

    def without_unsigned(self, history: list[Any], always: bool) -> list[Any] | None:
        """Drops thoughts that were cut before they were signed: all of them, or those that a signed one follows."""
        return None

    def edited(self, changes: Json, history: list[Any] | None = None) -> bytes:
        if not changes and history is None:
            return self.body
        changed = jsonio.merged({name: self.get(name) for name in changes}, changes)
        fields = self._fields | _without_nulls(changed, changes)
        if history is not None:
            fields[self.history_field] = history
        return jsonio.dumps(fields)

    @abstractmethod
    def prefilled(self, request: Json, start: Start, profile: ServerProfile) -> Json:
        """`request`, with what makes its reply begin so."""

    @abstractmethod
    def hand_back(self, notes: str, request: str, profile: ServerProfile) -> list[Json]: ...

    def _split_history(self, history: object) -> list[Any]:
        if isinstance(history, msgspec.Raw):
            return _split_array(history)
        if isinstance(history, list):
            return history
        raise ValueError(f"the request has no list of {self.history_field}")


def _without_nulls(value: Any, changes: Any) -> Any:
    """A change to None takes the field out. The client's own nulls stay."""
    if not (isinstance(value, dict) and isinstance(changes, dict)):
        return value
    kept = (name for name in value if changes.get(name, ...) is not None)
    return {name: _without_nulls(value[name], changes.get(name)) for name in kept}


def text_of(message: Json) -> str:
    """A message's text, whether it is one string or several blocks."""
    content = message.get("content")
    blocks = content if isinstance(content, list) else [{"text": content}]
    texts = (block.get("text") for block in blocks if isinstance(block, dict))
    return "\n".join(text for text in texts if isinstance(text, str))


def _required(tool: Json) -> list[str]:
    match tool.get("parameters") or tool.get("input_schema"):
        case {"required": [*names]}:
            return [str(name) for name in names]
    return []


def decoded(value: object) -> Any:
    """None for a value that was only skipped over until now, and turns out not to decode."""
    try:
        return jsonio.loads(value) if isinstance(value, msgspec.Raw) else value
    except ValueError:
        return None
