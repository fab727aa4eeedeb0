"""Small requests that generate nothing. There is no I/O here: a generator yields each one, and is sent the answer."""

from collections.abc import Generator, Iterator

import msgspec

from midthought.base import jsonio
from midthought.base.jsonio import Json

PROBE_SECONDS = 3
UNAVAILABLE = 503
"""A server that is down or still loading. Its answers mean nothing, so a driver stops there."""


class Probe(msgspec.Struct, frozen=True):
    path: str
    body: bytes | None = None

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"

    @property
    def headers(self) -> dict[str, str]:
        return {"content-type": "application/json"} if self.body else {}


class Answer(msgspec.Struct, frozen=True):
    status: int
    """0 if none came in time."""
    body: bytes = b""


class NoAnswer(Exception):
    """A server that is too busy to answer has not said what it can do."""


type Probing[T] = Generator[Probe, Answer, T]


def fetch(path: str, body: Json | None = None) -> Probing[Json]:
    """The object that the server answers with. Empty if it refuses."""
    answer = yield Probe(path, None if body is None else jsonio.dumps(body))
    if not answer.status:
        raise NoAnswer
    return (jsonio.loads_object(answer.body) or {}) if answer.status == 200 else {}


class ProbeRun[T]:
    """Steps a probing for any kind of driver: send each probe that this yields, and set `answer` to what came back."""

    answer: Answer

    def __init__(self, probing: Probing[T]) -> None:
        self._probing = probing
        self.result: T | None = None
        """It stays None if the server was unavailable."""

    def __iter__(self) -> Iterator[Probe]:
        try:
            yield next(self._probing)
            while self.answer.status != UNAVAILABLE:
                yield self._probing.send(self.answer)
        except StopIteration as done:
            self.result = done.value
