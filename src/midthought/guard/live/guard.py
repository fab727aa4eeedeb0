"""One guard: everything that its turns share, and the registry of those that are running."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path

import msgspec
from cachetools import LRUCache

from midthought.archives.journal.store import default_path
from midthought.archives.journal.writer import Journal
from midthought.core.exchange import open_exchange
from midthought.core.exchange.commands import Context
from midthought.core.exchange.memory import Caller
from midthought.core.exchange.timers import Timing
from midthought.core.policy import words
from midthought.core.record import TurnRecord
from midthought.core.servers.profile import ServerProfile
from midthought.core.wire.protocols import Wire
from midthought.core.wire.request import Request
from midthought.guard.live.callers import caller_of
from midthought.guard.live.carrying import Carrier, Inherited
from midthought.guard.live.events import Events
from midthought.guard.live.stalls import Stalls
from midthought.guard.live.token_limit import TokenLimit
from midthought.guard.live.turn import LiveTurn
from midthought.guard.live.upstream import Upstream
from midthought.guard.stall import Stall
from midthought.harnesses.base import Traffic
from midthought.settings import Settings

log = logging.getLogger("midthought")

Listener = Callable[[TurnRecord], None]


class Owner(msgspec.Struct, frozen=True, kw_only=True):
    """The `run` that a guard belongs to. It stops its command itself."""

    id: str
    traffic: Traffic | None
    """Its harness's, if every request comes from that one agent, so that one that comes again is a retry."""
    sees_workspace: bool
    headless: bool
    inherited: Inherited | None


class Guard:
    def __init__(
        self,
        settings: Settings,
        listeners: Sequence[Listener] = (),
        one_run: bool = False,
        journal: Path | None = None,
        owner: Owner | None = None,
    ) -> None:
        """With `one_run` the deadline and the token limit count from now, for all callers together."""
        self.upstreams = {name: Upstream(own, name) for name, own in settings.by_upstream().items()}
        self.settings = settings
        self.listeners = list(listeners)
        self.turns: dict[str, LiveTurn] = {}
        """The running turns, by id."""
        self.one_run = one_run
        self._run = owner.id if owner else ""
        self._sole_agent = owner.traffic if owner else None
        self.events = Events(settings.on_event, settings.label, self._run, quiet=bool(owner and not owner.headless))
        self.token_limit = TokenLimit(settings.token_limit, one_run)
        self.stalls = Stalls(settings, sees_workspace=bool(owner and owner.sees_workspace))
        self.stalls.listeners.append(self._stalled)
        self._for_model = lru_cache(256)(lambda model: (own := settings.for_model(model), own.bounds()))
        self._runs: LRUCache[str, float] = LRUCache(4_096)
        self._started = time.monotonic() if one_run else None
        self._lock = threading.Lock()
        self.journal = Journal(journal or default_path(), settings.journal_days, settings.journal_megabytes)
        inherited, one_agent = owner.inherited if owner else None, self._sole_agent is not None
        self._carrier = Carrier(self.journal, inherited, one_agent) if settings.carries else None

    @property
    def upstream(self) -> Upstream:
        """The one at the root."""
        return self.upstreams[""]

    def close(self) -> None:
        self.journal.close()
        self.events.close()

    def begin(
        self,
        path: str,
        wire: Wire,
        request: Request,
        headers: Mapping[str, str],
        profile: ServerProfile,
        may_pad: bool = False,
        route: str = "",
    ) -> LiveTurn:
        """`may_pad`: the client would notice if a body that began with white space were then broken off."""
        (settings, bounds), now = self._for_model(request.model), time.monotonic()
        upstream, caller = self.upstreams[route], caller_of(request, headers, settings.label, self._sole_agent)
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
            memory=upstream.memory(request.model, wire.name),
            upstream=upstream.name,
            started=time.time(),
            bounds=bounds,
            timing=timing,
            caller=caller,
            stopped=self._refusal(caller),
            reminder=self.stalls.reminder(caller, request) if bounds.detect_loops and not settings.observe else "",
        )
        exchange = open_exchange(context, now, settings.observe)
        exchange.record.run = self._run
        listeners: list[Listener] = [self._turn_ended, *self.listeners, partial(self.stalls.turn_ended, context)]
        turn = LiveTurn(exchange, settings, self.journal, self._carrier, listeners, route or upstream.name)
        self.turns[exchange.record.id] = turn
        return turn

    def _refusal(self, caller: Caller) -> str:
        if self.token_limit.is_reached(caller.label):
            return words.LIMIT_REACHED
        return words.STALLED if self.stalls.refuses(caller.identity) else ""

    def _turn_ended(self, record: TurnRecord) -> None:
        turn = self.turns.pop(record.id, None)
        self.events.turn_ended(record, turn.upstream if turn else record.upstream)
        if self.token_limit.charge(record):
            who = "the run" if self.one_run else record.label or "traffic with no label"
            message = f"{who} has reached --token-limit {self.settings.token_limit:,}"
            log.warning("%s", message, extra={"fields": {"label": record.label}})
            self._refusing("token_limit", message, label=record.label)

    def _stalled(self, stall: Stall) -> None:
        self.events.stalled(stall)
        if self.settings.stop_on_stall:
            self._refusing("stall", stall.message)

    def _refusing(self, reason: str, message: str, **details: object) -> None:
        if not (self._run or self.settings.observe):
            self.events.stopped(reason, f"refusing new turns: {message}", **details)

    def _run_started(self, caller: Caller, now: float) -> float:
        run = caller.label or caller.session
        with self._lock:
            return self._started or (self._runs.setdefault(run, now) if run else now)


def _keep_alive(settings: Settings, request: Request, caller: Caller, may_pad: bool) -> float:
    """The seconds between fillers.

    Padding fixes the status at 200, so for a client that does not stream it starts as late as is safe.
    """
    if not (request.streams or may_pad) or settings.keep_alive == math.inf:
        return math.inf
    # A streaming client with a short time-out means to notice a silent upstream, so filler does not hide that.
    return settings.keep_alive if request.streams or caller.read_timeout is None else caller.read_timeout / 2
