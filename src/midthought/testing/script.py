"""What a script tells the model to say."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec

from midthought.testing.prompt import Prompt

End = Literal["stop", "cap", "limit", "drop", "eof", "error", "refusal", "repetition"]
SERVER_CAP = 1_024
"""Where a reply that runs to its cap ends, if the request named none."""


class ToolCall(msgspec.Struct, frozen=True):
    name: str
    arguments: dict[str, Any] | str
    """A string is sent as it is, so it can be half a call."""


class Reply(msgspec.Struct, frozen=True):
    """What the model would say with no limit. The server cuts it at the cap, and skips what was prefilled."""

    thought: str = ""
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    end: End = "stop"
    """`cap` reports the whole cap as spent, however short the reply. `limit` is a length stop below the cap.
    `drop` breaks the connection, `eof` ends the body with no last event, and `error` sends an error event."""
    mislabelled: bool = False
    """A cut is labelled as a normal ending."""
    copies_thought: bool = False
    """A cut thought is sent again as the text."""
    reads_notes: bool = True
    """Handed its thought back, the model thinks for one sentence and acts."""
    reopens_thought: bool = False
    """After a prefill that closes its thought, the model starts another."""
    error: str = "The server had an error."
    pace: float = 0
    """Seconds between frames."""
    lead: int = 1
    """Tokens in the thought's first delta."""
    pause: tuple[int, float] | None = None
    """Before this frame, wait this many seconds. Frame 0 waits before the headers."""


class Failure(msgspec.Struct, frozen=True):
    """An HTTP error in place of a reply."""

    status: int
    message: str = "The server had an error."
    headers: dict[str, str] = {}
    fields: dict[str, Any] = {}
    """More fields for the error object."""


Script = Callable[[Prompt], Reply | Failure]
