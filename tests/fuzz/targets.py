"""What the fuzzer calls. Each takes any bytes, and raises only if something is wrong."""

import contextlib
import json
import lzma
import tempfile
from pathlib import Path

from midthought.archives.sessions import read_sessions
from midthought.core.drafts import find_drafts, holds_code
from midthought.core.exchange.history import marker
from midthought.core.wire import sse
from midthought.core.wire.protocols import WIRES
from midthought.guard.live.actions import latest_actions
from midthought.testing import Reply
from tests.support.requests import PATHS, WRITE, next_request, request
from tests.support.table import Table

TESTS = Path(__file__).parents[1]
GOOD = Reply("So.", "Here.", (WRITE,))


def frames(data):
    splitter, middle = sse.Splitter(), len(data) // 2
    found = splitter.feed(data[:middle]) + splitter.feed(data[middle:])
    assert b"".join(found) + splitter.rest == data
    assert found == sse.Splitter().feed(data)
    for frame in found:
        sse.is_whole(frame)


def streams(data):
    """The first byte picks the protocol, the server, the attempt that gets these bytes, and the kind of client."""
    choice, stream = data[0] if data else 0, data[1:]
    wire, plays, attempt = WIRES[choice % 3].name, ("llama.cpp", "unknown")[choice // 3 % 2], 1 + choice // 6 % 2
    replies = iter([Reply("Hm well.", end="cap")] * (attempt - 1))
    chunks = [*sse.Splitter().feed(stream + b"\n\n"), 70]
    guard = Table(lambda _: next(replies, GOOD), plays, meddle=lambda number, own: chunks if number == attempt else own)
    assert guard.play(wire, request(wire, stream=choice // 12 % 2 == 0)).record.outcome != "unfinished"


def requests(data):
    for wire in WIRES:
        parsed = None
        with contextlib.suppress(ValueError):
            parsed = wire.request(data)
        if parsed:
            exchange = Table(GOOD, "anthropic").open(wire.name, data)
            exchange.start()
            exchange.replied(400, data)
            latest_actions(parsed)


def sessions(data):
    with tempfile.NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        list(read_sessions(file.name, on_unread=lambda _: None))


def drafts(data):
    thought = data.decode(errors="replace")
    holds_code(thought)
    assert all(0 <= draft.start <= draft.end <= len(thought) for draft in find_drafts(thought))


def _stream_seeds():
    for choice in range(24):
        wire = WIRES[choice % 3].name
        reply = Table(GOOD).model.respond("POST", PATHS[wire], json.dumps(request(wire)).encode())
        yield bytes([choice]) + b"".join(reply.frames)


def _request_seeds():
    for wire in PATHS:
        seen = Table(Reply("Hm." + marker("m."), "Here.", (WRITE,))).play(wire, request(wire)).seen
        yield json.dumps(next_request(wire, request(wire, thinking={"budget_tokens": 2048}), seen)).encode()


def _files(folder):
    for path in (TESTS / folder).rglob("*"):
        if path.is_file() and "py" not in path.suffix:
            yield (lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())[-12_000:]


TARGETS = {
    "frames": (frames, _stream_seeds),
    "streams": (streams, _stream_seeds),
    "requests": (requests, _request_seeds),
    "sessions": (sessions, lambda: _files("sessions")),
    "drafts": (drafts, lambda: _files("salvage")),
}
"""Each target, and inputs for the fuzzer to start from."""
