"""What a frame means, in terms that all three protocols share.

A reply is an envelope around a series of parts. Each part is opened, filled by deltas and closed.
"""

from enum import IntEnum, auto
from typing import Final

import msgspec

from midthought.base.jsonio import Json


class Kind(IntEnum):
    THOUGHT = auto()
    TEXT = auto()
    CALL = auto()
    FOREIGN = auto()
    """A server-side tool's work, or content that we do not know."""


class Phase(IntEnum):
    START = auto()
    OPEN = auto()
    DELTA = auto()
    DETAIL = auto()
    """Belongs to a part, and adds nothing to its text."""
    CLOSING = auto()
    """A signature, or a copy of the part's text, just before it closes."""
    CLOSE = auto()
    END = auto()
    """The finish reason, the usage, an error, or the last frame."""
    NOISE = auto()
    """A comment, a ping, or a frame that does not parse."""


# Looking a member up on its class is slow enough to show in a profile of the relay.
THOUGHT: Final = Kind.THOUGHT
TEXT: Final = Kind.TEXT
CALL: Final = Kind.CALL
DELTA: Final = Phase.DELTA


class Part(msgspec.Struct, eq=False):
    kind: Kind
    head: Json = {}
    """The block or item that opened it."""
    final: Json = {}
    """The upstream's last word on it: a signature, or the finished item."""
    name: str = ""
    arguments: list[str] = []
    freeform: bool = False
    """A call whose input is not JSON."""
    signed: bool = False
    summary: bool = False
    """A thought that streams as a summary."""
    summary_index: int = 0
    filled: bool = False
    incomplete: bool = False
    """The service has marked it as cut, and will send it again if the turn is resumed."""
    damaged: bool = False
    """One of its deltas did not parse, so a piece is missing."""


class Event(msgspec.Struct, gc=False):
    phase: Phase
    raw: bytes = b""
    """The frame. Empty if the event was implied, or its text has been changed."""
    part: Part | None = None
    text: str = ""
    joined: bool = False
    """A later event comes from the same frame, and relaying that one relays this one."""


def join(events: list[Event]) -> list[Event]:
    """Marks events as coming from one frame."""
    for event in events[:-1]:
        event.joined = True
    return events


class Usage(msgspec.Struct, frozen=True):
    """The ledger that the client is shown."""

    input_tokens: int
    output_tokens: int
    thought_tokens: int
    reported: Json = {}
    """The first attempt's own usage object, for the fields that we do not know."""
