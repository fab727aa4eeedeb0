"""Recommends a cap from the reply sizes that were seen."""

import math
from collections.abc import Sequence

import msgspec

from midthought.audit.figures import NEAR_MISS
from midthought.audit.summary import Summary
from midthought.sessions.model import Wall
from midthought.verdict import Verdict

_SMALLEST = 4_096


class Advice(msgspec.Struct):
    tokens: int
    why: str


def recommend_cap(sessions: Sequence[Summary]) -> Advice | None:
    """A loop fills any cap, so it argues for none. Any other cut hides its true size, so it argues for double."""
    largest = max((tokens for session in sessions for tokens, _ in session.sizes), default=0)
    cuts = [cut for session in sessions for cut in session.cuts if cut.wall is Wall.CAP]
    cut_at = max((cut.tokens or 0 for cut in cuts if cut.verdict is not Verdict.LOOP), default=0)
    if not largest and not cut_at:
        return None
    if 2 * cut_at >= largest / NEAR_MISS:
        advice = Advice(_round_up(2 * cut_at), f"replies were cut at {cut_at:,} tokens")
    else:
        why = f"the largest whole reply, {largest:,} tokens, stays under {NEAR_MISS:.0%} of it"
        advice = Advice(_round_up(largest / NEAR_MISS + 1), why)
    if any(cut.verdict is Verdict.LOOP for cut in cuts):
        advice.why += "; no cap cures a loop"
    window = min((session.window.tokens for session in sessions if session.window), default=None)
    if window and advice.tokens >= window:
        advice.why += f"; the window of {window:,} must grow too"
    return advice


def _round_up(tokens: float) -> int:
    return max(1 << math.ceil(math.log2(tokens)), _SMALLEST)
