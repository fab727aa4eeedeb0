"""The geometry of the report's charts, in percent of their width and height."""

import math
from collections import Counter
from collections.abc import Sequence

import msgspec

from midthought.archives.audit.summary import CutSummary, Summary
from midthought.archives.sessions.model import Session, Wall
from midthought.core.verdict import NEAR_MISS

_COLUMNS = 100
_BINS_PER_DOUBLING = 4
_SMALLEST_POWER = 4


class Bar(msgspec.Struct):
    x: float
    width: float
    height: float
    kind: str
    label: str
    base: float = 0


class Timeline(msgspec.Struct):
    """Replies by time, or in order where times are missing. It is drawn once the scan has settled the cap."""

    tallest: dict[int, int]
    """The largest reply in each column."""
    cuts: list[tuple[int, CutSummary]]
    seconds: float | None

    def path(self, summary: Summary) -> str:
        """The ordinary replies as one SVG path, so that a page with thousands of sessions stays light."""
        return "".join(f"M{x} 100v-{_height(tokens, summary)}" for x, tokens in self.tallest.items())

    def marks(self, summary: Summary) -> list[Bar]:
        heights = [(x, cut, max(_height(cut.tokens or 0, summary), 30)) for x, cut in self.cuts]
        return [Bar(x - 1, 2, height, cut.verdict, f"turn {cut.turn}") for x, cut, height in heights]


class Histogram(msgspec.Struct):
    bars: list[Bar]
    ticks: list[tuple[float, int]]
    caps: list[tuple[float, int]]


def timeline(session: Session, summary: Summary) -> Timeline:
    times = [reply.ended or reply.started or 0 for reply in session.replies]
    timed = len(times) > 1 and all(times) and max(times) > min(times)
    places: Sequence[float] = times if timed else range(len(times))
    first, span = min(places, default=0), max(places, default=0) - min(places, default=0)
    columns = [round((place - first) / (span or 1) * (_COLUMNS - 4)) + 2 for place in places]
    tallest = dict(sorted(zip(columns, (reply.output_tokens or 0 for reply in session.replies), strict=True)))
    return Timeline(tallest, [(columns[cut.turn - 1], cut) for cut in summary.cuts], span if timed else None)


def _height(tokens: int, summary: Summary) -> int:
    top = max(summary.figures.largest_reply_tokens or 1, summary.cap.tokens if summary.cap else 1)
    return max(round(100 * tokens / top), 6)


def histogram(sessions: Sequence[Summary]) -> Histogram | None:
    """Reply sizes on a doubling scale. Heights are square roots, so that one cut shows beside a thousand replies."""
    sizes = [(tokens, _kind(tokens, cap)) for session in sessions for tokens, cap in session.sizes_and_caps()]
    sizes += [(cut.tokens, "capped") for s in sessions for cut in s.cuts if cut.wall is Wall.CAP and cut.tokens]
    if not sizes:
        return None
    caps = [cap for cap, _ in Counter(session.cap.tokens for session in sessions if session.cap).most_common(3)]
    last_power = max(math.ceil(math.log2(max([*caps, max(sizes)[0]])) + 0.3), _SMALLEST_POWER + 5)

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
    return Histogram(bars, ticks, [(x(math.log2(cap)), cap) for cap in sorted(caps, reverse=True)])


def _kind(tokens: int, cap: int | None) -> str:
    if not cap or tokens < NEAR_MISS * cap:
        return "whole"
    return "near" if tokens <= cap else "over"


def _bin(tokens: int) -> float:
    """The power of two at the bin's upper edge."""
    return (
        max(math.ceil(math.log2(tokens) * _BINS_PER_DOUBLING), _SMALLEST_POWER * _BINS_PER_DOUBLING + 1)
        / _BINS_PER_DOUBLING
    )


def _label(count: int, kind: str, power: float) -> str:
    what = {"whole": "", "near": ", near the cap", "over": ", over the cap", "capped": ", cut by the cap"}[kind]
    return f"{count:,} of up to {2**power:,.0f} tokens{what}"
