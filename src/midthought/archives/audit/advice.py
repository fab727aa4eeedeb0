"""Recommends a cap from the reply sizes that were seen."""

import math
from collections.abc import Sequence

import msgspec

from midthought.archives.audit.summary import Summary
from midthought.archives.sessions.model import Wall
from midthought.base.wording import counted
from midthought.core.verdict import NEAR_MISS, Verdict

_SMALLEST = 4_096


class Advice(msgspec.Struct):
    tokens: int
    why: str
    was_enough: bool = False
    """It is the cap that the runs had."""
    cap_unknown: bool = False
    """No reply was cut and the files record no cap, so the runs' own may be larger or smaller."""


def recommend_cap(sessions: Sequence[Summary]) -> Advice | None:
    """A loop fills any cap, so it argues for none. Any other cut hides its true size, so it argues for double."""
    largest = max((tokens for session in sessions for tokens, _ in session.sizes), default=0)
    cuts = [cut for session in sessions for cut in session.cuts if cut.wall is Wall.CAP]
    cut_at = max((cut.tokens or 0 for cut in cuts if cut.verdict is not Verdict.LOOP), default=0)
    caps = [session.cap.tokens for session in sessions if session.cap]
    only_loops = all(cut.verdict is Verdict.LOOP for cut in cuts)
    if caps and only_loops and (largest or cuts) and largest < NEAR_MISS * min(caps):
        why = f"the largest whole reply was {counted(largest, 'token')}" if largest else "only loops filled it"
        advice = Advice(min(caps), why, was_enough=True)
    elif not cut_at and not (largest and only_loops):  # with no sizes, or none for the cuts
        return None
    elif 2 * cut_at >= largest / NEAR_MISS:
        advice = Advice(_round_up(2 * cut_at), f"replies were cut at {cut_at:,} tokens")
    else:
        why = f"the largest whole reply, {counted(largest, 'token')}, stays under {NEAR_MISS:.0%} of it"
        advice = Advice(_round_up(largest / NEAR_MISS + 1), why, cap_unknown=not (caps or cuts))
    if any(cut.verdict is Verdict.LOOP for cut in cuts):
        advice.why += "; no cap cures a loop"
    window = min((session.window.tokens for session in sessions if session.window), default=None)
    if window and advice.tokens >= window and not advice.was_enough:
        advice.why += f"; the window of {window:,} must grow too"
    return advice


def _round_up(tokens: float) -> int:
    return max(1 << math.ceil(math.log2(tokens)), _SMALLEST)
