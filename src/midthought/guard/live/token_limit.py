"""Counts output tokens against `--token-limit`, by label."""

import threading

from cachetools import LRUCache

from midthought.core.record import TurnRecord

_MOST_LABELS = 100_000


class TokenLimit:
    def __init__(self, limit: int, one_run: bool) -> None:
        """In `one_run`, all labels share one count."""
        self._limit = limit
        self._one_run = one_run
        self._spent: LRUCache[str, int] = LRUCache(_MOST_LABELS)
        self._lock = threading.Lock()

    def is_reached(self, label: str = "") -> bool:
        with self._lock:
            return 0 < self._limit <= self._spent.get(self._account(label), 0)

    def charge(self, record: TurnRecord) -> bool:
        """Whether this is the turn that reached the limit."""
        if not self._limit:
            return False
        with self._lock:
            account = self._account(record.label)
            before = self._spent.get(account, 0)
            self._spent[account] = before + record.billed_tokens
        return before < self._limit <= before + record.billed_tokens

    def _account(self, label: str) -> str:
        return "" if self._one_run else label
