"""A plain HTTP client, and a guard in this process for it to talk to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from unittest.mock import patch

from midthought.base.jsonio import Json
from midthought.core.record import TurnRecord
from tests.support import live
from tests.support.client import Seen, read
from tests.support.requests import PATHS, next_request, request


@dataclass(frozen=True)
class Turn:
    seen: Seen
    record: TurnRecord

    @property
    def story(self) -> list[tuple[str, str]]:
        """Each attempt's verdict, and the step that followed."""
        return [(attempt.verdict.value, attempt.step and attempt.step.value) for attempt in self.record.attempts]


@dataclass(frozen=True)
class Client:
    guard: live.Guard

    def ask(self, wire: str, body: Json, headers: dict[str, str] | None = None) -> Turn:
        before = len(self.guard.records)
        with self.guard.send(PATHS[wire], body, {"Content-Type": "application/json"} | (headers or {})) as response:
            status, reply = response.status, response.read()
        (record,) = live.eventually(lambda: self.guard.records[before:])
        if (wire, record.server) == ("chat", "ollama"):
            reply = _with_one_role(reply)
        return Turn(read(wire, status, reply), record)

    def ask_next(self, wire: str, turn: Turn) -> Turn:
        """Not streamed: a healthy stream is relayed as it is, and llama-server's is too loose for this client."""
        return self.ask(wire, next_request(wire, request(wire, cap=4096, stream=False), turn.seen))


@contextmanager
def guarded(upstream: str, **settings: object) -> Iterator[Client]:
    with (
        TemporaryDirectory() as home,
        patch.dict("os.environ", MIDTHOUGHT_HOME=home),
        live.guard_for(upstream, **settings) as guard,
    ):
        yield Client(guard)


def _with_one_role(stream: bytes) -> bytes:
    """Ollama names the role in every chunk, and the strict client would join them."""
    before, role, after = stream.partition(b'"role":"assistant",')
    return before + role + after.replace(role, b"")
