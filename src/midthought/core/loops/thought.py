"""The streaming detector for thoughts."""

from collections import deque
from itertools import islice

from midthought.core.loops.approximate import approximate_loop
from midthought.core.loops.evidence import Evidence
from midthought.core.loops.loop import BLOCK, DEFAULT, BlockDetector, Loop, Thresholds
from midthought.core.loops.passages import returning_passage
from midthought.core.loops.progressions import progression
from midthought.core.loops.verbatim import blank_loop, verbatim_loop

WINDOW = 65_536
"""The text that is kept. A verbatim unit must fit in it twice."""

# A long unit takes long to prove, so the whole window is searched only now and then.
_NEAR_BLOCKS = 32
_FAR_SEARCH_EVERY = 1024
_SLOW_SEARCH_EVERY = 512


class LoopDetector(BlockDetector):
    """Watches one thought as it streams: `feed` returns a `Loop` once the thought is going nowhere."""

    def __init__(self, thresholds: Thresholds = DEFAULT) -> None:
        super().__init__(BLOCK)
        self._thresholds = thresholds
        self._evidence = Evidence(thresholds)
        self._window: deque[str] = deque(maxlen=WINDOW // BLOCK)
        self._blank_since = 0

    def _examine(self, block: str, end: int) -> Loop | None:
        self._window.append(block)
        self._evidence.weigh(block, end)
        if visible := len(block.rstrip()):
            self._blank_since = end - BLOCK + visible
        if self._evidence.mostly_new:
            return None
        return self._blank(end) or self._verbatim(end) or self._approximate(end) or self._slow(end)

    def _blank(self, end: int) -> Loop | None:
        return blank_loop(self._blank_since, end) if end - self._blank_since >= self._thresholds.blank else None

    def _verbatim(self, end: int) -> Loop | None:
        fenced = self._evidence.fences.inside
        if end % _FAR_SEARCH_EVERY:
            near = "".join(islice(self._window, max(0, len(self._window) - _NEAR_BLOCKS), None))
            if verbatim_loop(near, end, self._thresholds, fenced=fenced) is None:
                return None
        return verbatim_loop("".join(self._window), end, self._thresholds, fenced=fenced)

    def _approximate(self, end: int) -> Loop | None:
        finding = self._evidence.finding(end)
        return finding and approximate_loop("".join(self._window), end, *finding, self._thresholds)

    def _slow(self, end: int) -> Loop | None:
        if end % _SLOW_SEARCH_EVERY or self._evidence.fences.inside:
            return None
        text = "".join(self._window)
        if loop := returning_passage(text, end, self._thresholds):
            # Exact copies have an exact onset.
            return verbatim_loop(text, end, self._thresholds, fenced=False) or loop
        return progression(text, end, self._thresholds)
