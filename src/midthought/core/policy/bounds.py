"""How much a turn may spend, and how much of that is left."""

import msgspec

from midthought.core.policy import words

THINKING_CEILING = 65_536
STAY_OUT_CAP = 256
"""Below this a request is a probe or a classifier, and no attempt is worth making."""
LEAST_ROOM_TO_SHARE = 2_048
"""With less of the window left than this, the harness has to compact anyway."""


class Bounds(msgspec.Struct, frozen=True, kw_only=True):
    """The settings that shape one turn. Each can be set per model."""

    max_thinking: int | None = None
    """None means 65,536 tokens, or the client's cap if that is larger."""
    answer_room: int = 16_384
    max_recoveries: int = 3
    wrap_up: str = words.WRAP_UP
    detect_loops: bool = True
    raise_cap: bool = True
    fit_budget: bool = True


def is_small(cap: int | None, has_tools: bool) -> bool:
    """Whether the cap asks for a short reply."""
    return cap is not None and cap < (1_024 if has_tools else 4_096)


class Allowance(msgspec.Struct, frozen=True, kw_only=True):
    """One turn's tokens, against the bounds and against the window."""

    bounds: Bounds
    cap: int | None
    """The client's own."""
    small: bool = False
    room: int | None = None
    """The window less the prompt, if both are known."""
    spent: int = 0
    held: int = 0
    """What the next attempt carries in its prompt: the spend, less whatever was discarded."""

    @property
    def ceiling(self) -> int:
        return self.bounds.max_thinking or max(THINKING_CEILING, self.cap or 0)

    @property
    def thinking_left(self) -> int:
        left = self.ceiling - self.spent
        return left if self.room is None else min(left, self.thinking_room(self.room) - self.held)

    @property
    def total_left(self) -> int:
        left = self.ceiling + self.bounds.answer_room - self.spent
        return left if self.room is None else min(left, self.room - self.held)

    def thinking_room(self, room: int) -> int:
        """The tokens that a turn may think. In a small window the ceiling drops, so that the answer still fits."""
        return room - min(self.bounds.answer_room, room // 4)

    def raised_cap(self, room: int | None) -> int:
        """The cap that lets a first attempt think up to the ceiling."""
        wanted = min(max(self.ceiling, THINKING_CEILING), self.ceiling + self.bounds.answer_room)
        return wanted if room is None else min(wanted, self.thinking_room(room))


def leaves_no_room(budget: int, cap: int) -> bool:
    return cap - budget < min(1_024, cap // 8)


def budget_within(cap: int, bounds: Bounds) -> int:
    return cap - min(bounds.answer_room, cap // 4)
