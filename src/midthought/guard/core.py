"""One guard: everything that its turns share, and the registry of those that are running."""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path

from cachetools import LRUCache

from midthought.exchange import open_exchange
from midthought.exchange.commands import Context
from midthought.exchange.memory import Caller
from midthought.exchange.timers import Timing
from midthought.guard.callers import caller_of
from midthought.guard.carrying import Carrier, Inherited
from midthought.guard.live_turn import LiveTurn
from midthought.guard.stalls import Stalls
from midthought.guard.upstream import Upstream
from midthought.journal.store import default_path
from midthought.journal.writer import Journal
from midthought.policy import words
from midthought.record import TurnRecord
from midthought.servers.profile import ServerProfile
from midthought.settings import Settings
from midthought.wire.protocols import Wire
from midthought.wire.request import Request

Listener = Callable[[TurnRecord], None]


class Guard:
    def __init__(
        self,
        settings: Settings,
        listeners: Sequence[Listener] = (),
        one_run: bool = False,
        one_agent: bool = False,
        journal: Path | None = None,
        stalls: Stalls | None = None,
        inherited: Inherited | None = None,
    ) -> None:
        """With `one_run` the deadline counts from now; otherwise from each label's or session's first turn.

        With `one_agent` every request comes from one harness, so one that comes again is a retry.
        """
        self.upstream = Upstream(settings)
        self.settings = settings
        self.listeners = list(listeners)
        self.stalls = stalls or Stalls(settings)
        self.turns: dict[str, LiveTurn] = {}
        """The running turns, by id."""
        self._for_model = lru_cache(256)(lambda model: (own := settings.for_model(model), own.bounds()))
        self._runs: LRUCache[str, float] = LRUCache(4_096)
        self._started = time.monotonic() if one_run else None
        self._one_agent = one_agent
        self._lock = threading.Lock()
        self.journal = Journal(journal or default_path(), settings.journal_days, settings.journal_megabytes)
        self._carrier = Carrier(self.journal, inherited, one_agent) if settings.carries else None

    def close(self) -> None:
        self.journal.close()

    def begin(
        self,
        path: str,
        wire: Wire,
        request: Request,
        headers: Mapping[str, str],
        profile: ServerProfile,
        may_pad: bool = False,
    ) -> LiveTurn:
        """`may_pad`: the client would notice if a body that began with white space were then broken off."""
        (settings, bounds), now = self._for_model(request.model), time.monotonic()
        caller = caller_of(request, headers, settings.label, self._one_agent)
        timing = Timing(
            keep_alive=_keep_alive(settings, request, caller, may_pad),
            upstream_idle=settings.upstream_idle,
            deadline=settings.deadline,
            run_started=self._run_started(caller, now) if settings.deadline else now,
        )
        context = Context(
            path=path,
            wire=wire,
            request=request,
            profile=profile,
            memory=self.upstream.memory(request.model, wire.name),
            upstream=self.upstream.name,
            started=time.time(),
            bounds=bounds,
            timing=timing,
            caller=caller,
            stopped=words.STALLED if self.stalls.refuses(caller.identity) else "",
        )
        exchange = open_exchange(context, now, settings.observe)
        listeners: list[Listener] = [self._forget, *self.listeners, partial(self.stalls.turn_ended, context)]
        turn = self.turns[exchange.record.id] = LiveTurn(exchange, settings, self.journal, self._carrier, listeners)
        return turn

    def _forget(self, record: TurnRecord) -> None:
        self.turns.pop(record.id, None)

    def _run_started(self, caller: Caller, now: float) -> float:
        run = caller.label or caller.session
        with self._lock:
            return self._started or (self._runs.setdefault(run, now) if run else now)


def _keep_alive(settings: Settings, request: Request, caller: Caller, may_pad: bool) -> float:
    """Padding fixes the status at 200, so for a client that does not stream it starts as late as is safe."""
    if not (request.streams or may_pad) or settings.keep_alive == math.inf:
        return math.inf
    if caller.read_timeout is None:
        return settings.keep_alive
    return min(settings.keep_alive, caller.read_timeout / 2) if request.streams else caller.read_timeout / 2
