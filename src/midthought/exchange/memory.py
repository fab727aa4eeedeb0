"""What outlives a turn. It belongs to one process, and losing it costs at most a refused request."""

from enum import IntEnum, auto

import msgspec
from cachetools import LRUCache

from midthought.exchange.caller import Caller, digest
from midthought.jsonio import Json
from midthought.policy.steps import Step
from midthought.record import Role
from midthought.wire.request import Request

GIVE_UP_SECONDS = 30
_MOST_ENTRIES = 4_096


class Extra(IntEnum):
    """Something that we add to a request, and can do without."""

    CAP = auto()
    BUDGET = auto()
    SAMPLING = auto()
    EFFORT = auto()
    USAGE = auto()
    STREAM = auto()


class Lessons(msgspec.Struct):
    """What one model has shown on one protocol."""

    was_cut: bool = False
    max_cap: int | None = None
    window: int | None = None
    refused: dict[Extra, float] = {}
    """Until when each is left out."""
    failed_prefills: set[Step] = set()
    signs: bool = False
    opens_thought: bool | None = None
    """True once a thought has come inline with no opening tag; False once one has come in any other way."""


class Memory:
    def __init__(self) -> None:
        self._lessons: LRUCache[tuple[str, str], Lessons] = LRUCache(_MOST_ENTRIES)
        self._give_ups: LRUCache[tuple[str, int], tuple[float, str, Json]] = LRUCache(_MOST_ENTRIES)
        self._overflowed: LRUCache[str, tuple[str, int]] = LRUCache(_MOST_ENTRIES)
        self._summaries = 0
        self._prompts: LRUCache[tuple[str, str], tuple[int, int]] = LRUCache(_MOST_ENTRIES)

    def lessons(self, wire: str, model: str) -> Lessons:
        return self._lessons.setdefault((wire, model), Lessons())

    def forget(self, model: str) -> None:
        """The server has changed."""
        for key in [key for key in self._lessons if key[1] == model]:
            del self._lessons[key]

    def note_give_up(self, caller: Caller, body: bytes, error: Json, now: float) -> None:
        self._give_ups[caller.identity, len(body)] = (now, digest(body), error)

    def recent_give_up(self, caller: Caller, body: bytes, now: float) -> Json | None:
        """The length is part of the key so that an ordinary request is never hashed."""
        found = self._give_ups.get((caller.identity, len(body)))
        return found[2] if found and now - found[0] < GIVE_UP_SECONDS and found[1] == digest(body) else None

    def note_overflow(self, caller: Caller, request: Request) -> bool:
        """Whether this one is the second in a row."""
        conversation, state = caller.conversation(request), (digest(request.body), self._summaries)
        before, self._overflowed[conversation] = self._overflowed.get(conversation), state
        # Agents with no session id can look alike, so it takes the same request again, or a summary in between.
        return before is not None and (bool(caller.session) or before[0] == state[0] or before[1] != state[1])

    def note_fit(self, caller: Caller, request: Request) -> None:
        if caller.role is Role.SIDE:
            self._summaries += 1
        elif self._overflowed:
            self._overflowed.pop(caller.conversation(request), None)

    def note_prompt(self, caller: Caller, request: Request, tokens: int) -> None:
        self._prompts[caller.identity, request.model] = (len(request.body), tokens)

    def least_prompt(self, caller: Caller, request: Request) -> int:
        """An agent's prompt only grows, so its last one is a floor for a request that is no smaller."""
        size, tokens = self._prompts.get((caller.identity, request.model), (0, 0))
        return tokens if len(request.body) >= size else 0
