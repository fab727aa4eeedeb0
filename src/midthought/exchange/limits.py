"""When to hang up on a server that was given no cap, or that ignores the one it was given."""

import math

import msgspec

from midthought.policy.bounds import LEAST_ROOM_TO_SHARE, Allowance
from midthought.policy.steps import Plan

_SLACK = 1.25
"""Our token estimate may run high, so a server that should stop by itself gets this much rope."""


class Limits(msgspec.Struct, frozen=True):
    """In estimated tokens."""

    thinking: float = math.inf
    total: float = math.inf


def for_first_attempt(allowance: Allowance, cap: int | None, room: int | None, sealed: bool) -> Limits:
    """`room` is given only if a thought that is stopped short of the window can be closed."""
    total = max(allowance.total_left, cap or 0) * _SLACK
    if sealed:  # nothing could be done with the part that we stopped
        return Limits(total=total)
    thinking = allowance.thinking_left
    if room and room >= LEAST_ROOM_TO_SHARE:
        thinking = min(thinking, allowance.thinking_room(room))
    return Limits(thinking * _SLACK if cap and cap <= thinking else thinking, total)


def for_follow_up(plan: Plan, planned_cap: int, sent_cap: int | None) -> Limits:
    total = (sent_cap or planned_cap) * _SLACK
    return Limits((total if sent_cap else planned_cap) if plan.step.thinks_on else math.inf, total)
