"""Small requests that generate nothing. There is no I/O here: a generator yields each one, and is sent the answer."""

from collections.abc import Generator

import msgspec

from midthought.base import jsonio
from midthought.base.jsonio import Json

PROBE_SECONDS = 3
UNAVAILABLE = 503
"""A server that is down or still loading. Its answers mean nothing, so a driver stops there."""


class Probe(msgspec.Struct, frozen=True):
    path: str
    body: bytes | None = None
    """None for a GET."""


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
