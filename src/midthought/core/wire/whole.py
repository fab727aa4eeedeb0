"""A non-streaming client gets the stream that a streaming one would, folded into one body."""

from abc import ABC, abstractmethod
from contextlib import suppress

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.servers.profile import ServerProfile
from midthought.core.wire import sse
from midthought.core.wire.reader import WRONG_SHAPE


class BodyAssembler(ABC):
    def __init__(self, profile: ServerProfile) -> None:
        self.profile = profile
        self._splitter = sse.Splitter()

    def feed(self, stream: bytes) -> None:
        for frame in self._splitter.feed(stream):
            self._take(frame)

    def body(self) -> bytes:
        self._take(bytes(self._splitter.rest))
        return jsonio.dumps(self._result())

    def _take(self, frame: bytes) -> None:
        with suppress(*WRONG_SHAPE):  # the reader has counted it
            self._add(sse.payload(frame))

    @abstractmethod
    def _add(self, event: Json) -> None: ...

    @abstractmethod
    def _result(self) -> Json: ...


class Pieces(list[str]):
    """A string under construction, so that adding a delta does not copy what came before."""


def append(target: Json, key: str, text: str) -> None:
    old = target.get(key)
    if not isinstance(old, Pieces):
        target[key] = Pieces([old] if isinstance(old, str) else [])
    target[key].append(text)


def settled(value: object) -> object:
    if isinstance(value, Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: settled(inner) for key, inner in value.items()}
    return [settled(inner) for inner in value] if isinstance(value, list) else value
