"""One guard: everything that its turns share."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path

import msgspec
from cachetools import LRUCache

from midthought.exchange.base import Context, Timing
from midthought.exchange.caller import Caller
from midthought.exchange.memory import Memory
from midthought.exchange.opening import open_exchange
from midthought.guard.session import Session
from midthought.guard.stalls import Stalls
from midthought.journal.store import default_path
from midthought.journal.writer import Journal
from midthought.record import TurnRecord
from midthought.settings import Settings
from midthought.upstreams.detect import Detection, detect
from midthought.upstreams.known import UNKNOWN
from midthought.upstreams.profile import Upstream
from midthought.wire.protocols import Wire
from midthought.wire.request import Request

Listener = Callable[[TurnRecord], None]

_FRESH_SECONDS = 60
"""A server may be restarted with another model or window, or may have been too busy to answer a probe."""


class Guard:
    def __init__(
        self,
        settings: Settings,
        listeners: Sequence[Listener] = (),
        one_run: bool = False,
        journal: Path | None = None,
        stalls: Stalls | None = None,
    ) -> None:
        """With `one_run` the deadline counts from now; otherwise from each label's or session's first turn."""
        self.address = settings.address()
        self.settings = settings
        self.listeners = list(listeners)
        self.stalls = stalls or Stalls(settings)
        self._profiles = settings.profiles()
        self._memory = Memory()
        self._detected: LRUCache[str, tuple[Upstream, float]] = LRUCache(256)
        self._for_model = lru_cache(256)(lambda model: (own := settings.for_model(model), own.bounds()))
        self._runs: LRUCache[str, float] = LRUCache(4_096)
        self._created = time.monotonic()
        self._started = time.time() if one_run else None
        self.journal = Journal(journal or default_path(), settings.journal_days, settings.journal_megabytes)

    def close(self) -> None:
        self.journal.close()

    def known_upstream(self, model: str) -> tuple[Upstream | None, bool]:
        """The last profile found for this model, and whether it is still fresh."""
        upstream, expires = self._detected.get(model, (None, 0))
        return upstream, time.monotonic() < expires

    def detection(self, model: str) -> Detection:
        settings = self.settings.for_model(model)
        upstream = yield from detect(self.address.host, model, self._profiles, settings.chosen_profile())
        upstream = msgspec.structs.replace(upstream, window=settings.window or upstream.window)
        known = self.known_upstream(model)[0]
        if known and upstream.name == UNKNOWN.name:  # more likely a probe that failed than another server
            upstream = known
        if known not in (None, upstream):
            self._memory.forget(model)
        # A server that stays unknown is asked less and less often.
        lasts = max(_FRESH_SECONDS, time.monotonic() - self._created if upstream.name == UNKNOWN.name else 0)
        self._detected[model] = (upstream, time.monotonic() + lasts)
        return upstream

    def undetected(self, model: str) -> Upstream:
        """For a turn that cannot wait until the server answers its probes."""
        settings = self.settings.for_model(model)
        upstream = self.known_upstream(model)[0] or settings.chosen_profile() or UNKNOWN
        return msgspec.structs.replace(upstream, window=settings.window or upstream.window)

    def begin(self, wire: Wire, request: Request, headers: Mapping[str, str], upstream: Upstream) -> Session:
        (settings, bounds), now = self._for_model(request.model), time.time()
        caller = Caller.of(request, headers, settings.label)
        timing = Timing(
            keep_alive=settings.keep_alive,
            upstream_idle=settings.upstream_idle,
            deadline=settings.deadline,
            run_started=self._run_started(caller, now) if settings.deadline else now,
        )
        context = Context(
            wire=wire,
            request=request,
            upstream=upstream,
            bounds=bounds,
            timing=timing,
            caller=caller,
            memory=self._memory,
            stopped=self.stalls.refuses(caller.identity),
        )
        listeners: list[Listener] = [*self.listeners, partial(self.stalls.turn_ended, context)]
        return Session(open_exchange(context, now, settings.observe), settings, self.journal, listeners)

    def _run_started(self, caller: Caller, now: float) -> float:
        run = caller.label or caller.session
        return self._started or (self._runs.setdefault(run, now) if run else now)
