"""Running turns, as other processes see them: counts and names, and no word of a thought."""

from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from midthought.archives.journal.store import read_table
from midthought.base import system

Phase = Literal["waiting", "thinking", "answering", "recovering"]


class TurnStatus(msgspec.Struct, kw_only=True):
    """What a running turn is doing.

    It is erased when the turn ends, so one that outlives its guard is the turn's last known state.
    """

    id: str
    label: str
    upstream: str
    """Its name, or its address if it has none."""
    model: str
    role: str
    phase: Phase
    tokens: int
    """The running attempt's, as is `cap`."""
    cap: int | None
    turn_tokens: int
    """Of all its attempts."""
    tokens_per_second: float
    started: float
    """Seconds since the epoch."""
    seconds: float
    run: str
    process: str
    can_resume: bool
    """Its thought is in the journal, and may be given to a model."""


def running_turns(journal: Path) -> list[TurnStatus]:
    is_running = cache(system.is_running)
    return [turn for turn in read_table(journal, "live", TurnStatus) if is_running(turn.process)]
