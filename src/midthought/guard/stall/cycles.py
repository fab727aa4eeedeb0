"""Notices a conversation that goes round: turn after turn, only calls that it has just made, with the same results.

The alarm warns of any call that keeps coming back. This rule can end a run, so one new call or result clears it.
"""

import re
from collections import Counter, deque
from collections.abc import Collection

from midthought.archives.sessions.actions import Action, waits
from midthought.guard.stall.alarm import LONGEST_CYCLE, fingerprint

# A build's clock is news, but a timing under a second is not.
_JITTER = re.compile(r"(?<![\w.:])(?:0\.\d+ ?s|\d{1,3}(?:\.\d+)? ?ms\b)")


class Cycle:
    def __init__(self) -> None:
        self._recent: deque[int] = deque(maxlen=LONGEST_CYCLE)
        self._repeats: Counter[int] = Counter()
        self.rounds = 0
        """How often the latest turn's calls have come since anything was new."""

    def add(self, actions: Collection[Action]) -> None:
        """One turn's calls, with their results. With none, the user has spoken."""
        if not actions or any(map(waits, actions)):
            self.clear()
            return
        mark = _mark(actions)
        if mark in self._recent:
            self._repeats[mark] += 1
        else:
            self._repeats.clear()
        self._recent.append(mark)
        self.rounds = self._repeats[mark] + 1

    def goes_on_with(self, actions: Collection[Action]) -> bool:
        return _mark(actions) in self._recent and not any(map(waits, actions))

    def clear(self) -> None:
        self._recent.clear()
        self._repeats.clear()
        self.rounds = 0


def _mark(actions: Collection[Action]) -> int:
    return hash(frozenset(fingerprint(action, _JITTER) for action in actions))
