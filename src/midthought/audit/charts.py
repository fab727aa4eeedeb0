"""The geometry of the report's charts, in percent of their width and height."""

import math
from collections import Counter
from collections.abc import Sequence

import msgspec

from midthought.audit.figures import NEAR_MISS
from midthought.audit.summary import Summary
from midthought.sessions.model import Session, Wall

_COLUMNS = 100
_BINS_PER_DOUBLING = 4
_SMALLEST_POWER = 4


class Bar(msgspec.Struct):
    x: float
    width: float
    height: float
    kind: str
    label: str
    cut: str = ""
    base: float = 0


class Timeline(msgspec.Struct):
    path: str
    """The ordinary replies as one SVG path, so that a page with thousands of sessions stays light."""
    cuts: list[Bar]
    seconds: float | None


class Histogram(msgspec.Struct):
    bars: list[Bar]
    ticks: list[tuple[float, int]]
    caps: list[tuple[float, int]]


def timeline(session: Session, summary: Summary) -> Timeline:
    """Replies by time, or in order where times are missing. Heights are against the cap or the largest reply."""
    times = [reply.ended or reply.started or 0 for reply in session.replies]
    timed = len(times) > 1 and all(times) and max(times) > min(times)
    places: Sequence[float] = times if timed else range(len(times))
    first, span = min(places, default=0), max(places, default=0) - min(places, default=0)
    columns = [round((place - first) / (span or 1) * (_COLUMNS - 2)) + 1 for place in places]
    top = max(summary.figures.largest_reply_tokens or 1, session.cap.tokens if session.cap else 1)
    heights = [max(round(100 * (reply.output_tokens or 0) / top), 10) for reply in session.replies]
    tallest = dict(sorted(zip(columns, heights, strict=True)))
    cuts = [
        Bar(columns[cut.turn - 1] - 0.6, 1.2, max(heights[cut.turn - 1], 30), cut.verdict, f"turn {cut.turn}", cut.id)
        for cut in summary.cuts
    ]
    return Timeline("".join(f"M{x} 100v-{height}" for x, height in tallest.items()), cuts, span if timed else None)


def histogram(sessions: Sequence[Summary]) -> Histogram | None:
    """Reply sizes on a doubling scale. Heights are square roots, so that one cut shows beside a thousand replies."""
    sizes = [
        (tokens, "near" if cap and NEAR_MISS <= tokens / cap <= 1 else "whole")
        for session in sessions
        for tokens, own in session.sizes
        for cap in [own or (session.cap and session.cap.tokens)]
    ]
    sizes += [(cut.tokens, "capped") for s in sessions for cut in s.cuts if cut.wall is Wall.CAP and cut.tokens]
    if not sizes:
        return None
    caps = [cap for cap, _ in Counter(session.cap.tokens for session in sessions if session.cap).most_common(3)]
    last_power = max(math.ceil(math.log2(max([*caps, max(sizes)[0]])) + 0.3), _SMALLEST_POWER + 2)

    def x(power: float) -> float:
        return round(100 * (max(power, _SMALLEST_POWER) - _SMALLEST_POWER) / (last_power - _SMALLEST_POWER), 2)

    bins = Counter((_bin(tokens), kind) for tokens, kind in sizes)
    totals = Counter(_bin(tokens) for tokens, _ in sizes)
    width, bars, stacked = x(_SMALLEST_POWER + 1 / _BINS_PER_DOUBLING), [], dict.fromkeys(totals, 0.0)
    for (top, kind), count in sorted(bins.items(), reverse=True):
        height = max(100 * math.sqrt(totals[top] / max(totals.values())) * count / totals[top], 3)
        bars.append(Bar(x(top) - width, width * 0.9, height, kind, _label(count, kind, top), base=stacked[top]))
        stacked[top] += height
    ticks = [(x(power), 2**power) for power in range(_SMALLEST_POWER + 2, last_power, 2)]
    return Histogram(bars, ticks, [(x(math.log2(cap)), cap) for cap in caps])


def _bin(tokens: int) -> float:
    """The power of two at the bin's upper edge."""
    return (
        max(math.ceil(math.log2(tokens) * _BINS_PER_DOUBLING), _SMALLEST_POWER * _BINS_PER_DOUBLING + 1)
        / _BINS_PER_DOUBLING
    )


def _label(count: int, kind: str, power: float) -> str:
    what = {"whole": "", "near": ", near the cap", "capped": ", cut by the cap"}[kind]
    return f"{count:,} of up to {2**power:,.0f} tokens{what}"
