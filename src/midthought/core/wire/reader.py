"""The part of reading a stream that does not depend on the protocol."""

from abc import ABC, abstractmethod

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.turn import Ending
from midthought.core.wire import sse
from midthought.core.wire.events import Event, Kind, Part, Phase

WRONG_SHAPE = (ValueError, TypeError, LookupError, AttributeError)
"""What reading raises for data that is not JSON, or not the protocol's JSON."""

_ENDINGS = {
    "length": Ending.LENGTH,
    "max_tokens": Ending.LENGTH,
    "max_output_tokens": Ending.LENGTH,
    "server_timeout": Ending.LENGTH,
    "model_length": Ending.WINDOW,
    "model_context_window_exceeded": Ending.WINDOW,
    "content_filter": Ending.REFUSAL,
    "refusal": Ending.REFUSAL,
    "sensitive": Ending.REFUSAL,
    "safety": Ending.REFUSAL,
    "recitation": Ending.REFUSAL,
    "prohibited_content": Ending.REFUSAL,
    "steered": Ending.REFUSAL,  # The service means these three, and more room would not change them.
    "max_messages": Ending.REFUSAL,
    "schema_enforcement_failed": Ending.REFUSAL,
    "repetition": Ending.REPETITION,
    "repetition_truncation": Ending.REPETITION,
    "repetition_detected": Ending.REPETITION,
    "malformed_function_call": Ending.BROKEN_CALL,
    "aborted": Ending.DROPPED,
    "abort": Ending.DROPPED,
    "error": Ending.DROPPED,
    "network_error": Ending.DROPPED,
    "insufficient_system_resource": Ending.DROPPED,
}


def ending_named(*reasons: object) -> Ending:
    """The first reason that says more than "stop"."""
    names = (name.strip() for reason in reasons for name in str(reason).lower().split(":"))
    return next((_ENDINGS[name] for name in names if name in _ENDINGS), Ending.STOP)


def count(usage: Json, *names: str) -> int | None:
    """The sum of whichever of these counts are there."""
    values = [value for name in names if isinstance(value := usage.get(name), int)]
    return sum(values) if values else None


class Reader(ABC):
    """Reads one attempt's frames into events, and notes how the attempt ended."""

    splitter = sse.Splitter

    def __init__(self, prefilled: bool = False) -> None:
        self.prefilled = prefilled
        """Closing frames may then describe the prefill too, even parts that never streamed."""
        self.whole = False
        """The frames were made from a whole body, so they are all there is of each part."""
        self.parts: list[Part] = []
        self.ending: Ending | None = None
        self.refused = False
        self.announced_call = False
        """The finish reason says that there is a tool call."""
        self.matched_stop: bool | None = None
        """Whether one of the client's stop strings ended the reply. None if the server does not say."""
        self.finished = False
        """The protocol's last frame has come."""
        self.error: object = None
        self.usage: Json = {}
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self.thought_tokens: int | None = None
        self.bad_frames = 0
        self.resumption_token = ""
        """With this the service goes on exactly where it stopped."""

    def read(self, frame: bytes) -> list[Event]:
        data = sse.data_of(frame)
        try:
            return self._events(jsonio.loads(data), frame)
        except WRONG_SHAPE:
            if data.strip() == b"[DONE]":
                return self._done(frame)
            self.bad_frames += bool(data.strip())
            if self.parts and b"delta" in frame:
                self.parts[-1].damaged = True
            return [Event(Phase.NOISE, frame)]

    @abstractmethod
    def _events(self, body: Json, frame: bytes) -> list[Event]: ...

    def _done(self, frame: bytes) -> list[Event]:
        return [Event(Phase.END, frame)]

    def _failed(self, error: object, frame: bytes) -> list[Event]:
        self.error, self.ending, self.finished = error, Ending.DROPPED, True
        return [Event(Phase.END, frame)]

    def _count(self, usage: Json, input_name: str, output_name: str) -> None:
        self.thought_tokens = count(usage.get(f"{output_name}_details") or {}, "reasoning_tokens")
        self.usage, self.input_tokens, self.output_tokens = usage, count(usage, input_name), count(usage, output_name)
        # Gemini and xAI leave the thought out of the output, but not out of the total.
        unlisted = (count(usage, "total_tokens") or 0) - (self.input_tokens or 0) - (self.output_tokens or 0)
        if unlisted > 0 and self.input_tokens:
            self.output_tokens, self.thought_tokens = (self.output_tokens or 0) + unlisted, unlisted

    def _new_part(self, kind: Kind, head: Json, name: object = "") -> Part:
        part = Part(kind, head, name=str(name or ""))
        self.parts.append(part)
        return part


def text_of(value: object) -> str:
    return shaped(value, str)


def shaped[T](value: object, kind: type[T]) -> T:
    """The value, if it is of this type.

    Whatever a writer will use later is checked here, while a wrong shape is still just a bad frame.
    """
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value
