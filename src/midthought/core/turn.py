"""The neutral record of one reply, whichever protocol or session file it came from."""

import json
from enum import StrEnum

import msgspec

from midthought.core.loops.loop import Loop

CHARS_PER_TOKEN = 4


class Ending(StrEnum):
    """How the server said the reply ended. Servers mislabel this, so it is evidence and not a verdict."""

    STOP = "stop"
    LENGTH = "length"
    WINDOW = "window"
    """The server named the context window, or refused the prompt as too long."""
    REFUSAL = "refusal"
    REPETITION = "repetition"
    BROKEN_CALL = "broken_call"
    """The server could not parse the model's tool call, or announced one and sent none."""
    UNLABELLED = "unlabelled"
    """The reply is complete, but this source gives a cut and a clean stop the same label."""
    DROPPED = "dropped"
    UNKNOWN = "unknown"


class Call(msgspec.Struct):
    name: str
    arguments: str = ""
    whole: bool = True


class Turn(msgspec.Struct, kw_only=True):
    thought: str = ""
    text: str = ""
    calls: list[Call] = []
    ending: Ending = Ending.UNKNOWN
    input_tokens: int | None = None
    """The whole prompt, cached tokens included."""
    output_tokens: int | None = None
    """Everything generated, the thought included."""
    leaked_call: int | None = None
    """Where in the text a tool call begins that did not arrive as one."""
    loop: Loop | None = None
    """The repetition that the reply ended in. One that the model got out of does not count."""


def is_whole_json(arguments: str) -> bool:
    """Whether a call's arguments are complete. A tool with no parameters may send none."""
    try:
        json.loads(arguments or "{}", strict=False)
    except ValueError, RecursionError:
        return False
    return True


def estimate_tokens(characters: int, deltas: int = 0, extra_bytes: int = 0) -> int:
    """A token count for a server that reports none. Small deltas are one token each, and wide characters weigh more."""
    if 1.2 * deltas < characters <= 8 * deltas:  # a letter at a time is a gateway smoothing the stream
        return deltas
    return -(-(characters + extra_bytes) // CHARS_PER_TOKEN)
