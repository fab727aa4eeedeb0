"""What a driver gives an exchange, and what it is asked to do. `send` always goes to the client's stream first."""

import msgspec

from midthought.core.exchange.memory import Caller, Memory
from midthought.core.exchange.timers import Timing
from midthought.core.policy.bounds import Bounds
from midthought.core.servers.profile import ServerProfile
from midthought.core.wire.protocols import Wire
from midthought.core.wire.request import Request


class Context(msgspec.Struct, frozen=True, kw_only=True):
    """Everything about a turn that is settled before it starts."""

    path: str
    """Where the client sent its request."""
    wire: Wire
    request: Request
    profile: ServerProfile
    memory: Memory
    """What has been learnt of this model, on this protocol and upstream."""
    upstream: str = ""
    """The upstream's address, for the record."""
    started: float = 0
    """Seconds since the epoch, for the record. Every other time is on a clock that never steps."""
    bounds: Bounds = Bounds()
    timing: Timing = Timing()
    caller: Caller = Caller()
    stopped: str = ""
    """Why the caller gets no more turns, if it does not."""
    reminder: str = ""
    """What to tell the model after the history, in this turn only."""

    def is_stream(self, content_type: str) -> bool:
        """Whether a 200 of this type goes to `feed`. Some servers label a stream as plain text, or not at all."""
        unlabelled = self.request.streams and "json" not in content_type and "html" not in content_type
        return unlabelled or "event-stream" in content_type or "ndjson" in content_type


class Ask(msgspec.Struct, frozen=True):
    """Make an attempt, or a request on its behalf."""

    path: str
    body: bytes
    send: bytes = b""
    delay: float = 0.0
    renders: bool = False
    """It only shows what the prompt of an attempt would be."""


class Finish(msgspec.Struct, frozen=True):
    """End the client's stream."""

    send: bytes = b""
    broken: bool = False
    """Break the connection, as the upstream did."""


class Respond(msgspec.Struct, frozen=True):
    """Give the client one whole body. Nothing has been streamed."""

    status: int
    body: bytes
    relayed: bool = False
    """This is the upstream's own body, so its content type goes with it."""


class Save(msgspec.Struct, frozen=True):
    """Save the thought, and report to `saved` whether that worked."""

    send: bytes = b""


Command = Ask | Save | Finish | Respond


class HangUp(msgspec.Struct, frozen=True):
    """Close the upstream's connection, report nothing more of it, and carry out `then`."""

    then: Command


def after(sent: bytes, command: Command) -> Command:
    """Puts `sent` in front of whatever the command sends."""
    return command if isinstance(command, Respond) else msgspec.structs.replace(command, send=sent + command.send)
