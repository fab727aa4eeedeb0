"""Listens, and sends each request to the driver, the relay or one of our own endpoints."""

import errno
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Protocol

from aiohttp import HttpVersion11, web

from midthought.base.errors import UsageError
from midthought.base.logs import library_log
from midthought.base.system import keep_freed_memory, raise_descriptor_limit
from midthought.core.record import Outcome
from midthought.core.servers.address import is_loopback
from midthought.core.wire.protocols import Wire, wire_for
from midthought.guard.live.guard import Guard, Listener
from midthought.guard.proxy import bodies
from midthought.guard.proxy.driver import Driver
from midthought.guard.proxy.gate import Gate, refusal
from midthought.guard.proxy.metrics import Metrics
from midthought.guard.proxy.relay import relay
from midthought.guard.proxy.routes import Destination, Routes
from midthought.guard.proxy.upstream_client import LONGEST_HEADER
from midthought.settings import Settings

log = logging.getLogger("midthought")

_BACKLOG = 4_096
_BUFFER = 2**20  # a usual request arrives without a pause for flow control


class KeyRules(Protocol):
    """What `run` knows of where a key may go. Both take a request's route and headers."""

    def objection(self, route_name: str, headers: Mapping[str, str]) -> str: ...

    def withheld(self, route_name: str, headers: Mapping[str, str]) -> list[str]: ...


@asynccontextmanager
async def serving(
    settings: Settings, listeners: Sequence[Listener] = (), one_run: bool = False, journal: Path | None = None
) -> AsyncIterator[str]:
    """Makes a guard and serves it until the block ends. Yields its URL."""
    with closing(Guard(settings, listeners, one_run, journal)) as guard:
        async with listening(guard) as url:
            yield url


@asynccontextmanager
async def listening(
    guard: Guard,
    on_request: Callable[[bool], None] = lambda is_turn: None,
    environment: Mapping[str, str] = os.environ,
    keys: KeyRules | None = None,
) -> AsyncIterator[str]:
    """Serves until the block ends, and yields the guard's URL. Running turns then get `settings.drain` to finish.

    `environment` is that of the harness, for the certificates that it trusts.
    """
    settings, one_run = guard.settings, guard.one_run
    keep_freed_memory()
    if not one_run:  # a harness would inherit it
        raise_descriptor_limit()
    async with AsyncExitStack() as stack:
        router = Router(guard, on_request, environment, keys)
        stack.push_async_callback(router.close)
        server = web.Server(
            router.handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            read_bufsize=_BUFFER,
            logger=library_log,
            max_field_size=LONGEST_HEADER,
            max_line_size=LONGEST_HEADER,
        )
        # aiohttp waits this long twice: for handlers to end, then for them to notice that they are cancelled.
        runner = web.ServerRunner(server, shutdown_timeout=0.01 if one_run else settings.drain / 2 or 0.01)
        await runner.setup()
        stack.push_async_callback(runner.cleanup if one_run else partial(_drain, runner, guard))
        try:
            await web.TCPSite(runner, settings.host, settings.port, backlog=_BACKLOG).start()
        except OSError as error:
            raise UsageError(_cannot_listen(settings, error)) from None
        host, port = runner.addresses[0][:2]
        addresses = (upstream.address for upstream in guard.upstreams.values())
        if any(is_loopback(address.host) and address.origin.endswith(f":{port}") for address in addresses):
            raise UsageError(f"The upstream is the guard's own port, {port}: name the model server, or change --port.")
        yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _drain(runner: web.ServerRunner, guard: Guard) -> None:
    """Stops the server, and names each turn that did not finish in time."""
    running = [turn.exchange.record for turn in guard.turns.values()]
    await runner.cleanup()
    for record in running:
        if record.outcome is Outcome.ABANDONED:
            hint = f"; see `midthought show {record.id}`" if record.thought and guard.settings.thoughts else ""
            log.warning("%s %s: cut off by the stop%s", record.id, record.label or record.model, hint)


class Router:
    def __init__(
        self, guard: Guard, on_request: Callable[[bool], None], environment: Mapping[str, str], keys: KeyRules | None
    ) -> None:
        self._guard = guard
        self._on_request = on_request
        self._keys = keys
        self._gate = Gate(guard.settings)
        self._routes = Routes(guard.upstreams, environment)
        self._metrics = Metrics(lambda: guard.journal.failures)
        guard.listeners.append(self._metrics.count_turn)
        guard.stalls.listeners.append(lambda _: self._metrics.stalls.inc())

    async def close(self) -> None:
        await self._routes.close()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path == "/midthought/health":
            return web.json_response({"status": "ok"})
        if (refused := self._gate.check(request)) is not None:
            return refused
        if request.path == "/midthought/metrics":
            return self._metrics.page()
        if request.path.startswith("/midthought/"):
            return refusal(404, "there is no such endpoint.")
        if (found := self._routes.find(request.rel_url.raw_path)) is None:
            return refusal(404, f"no upstream is served at this path. Put one of these first: {self._routes}")
        to, path = found
        wire = wire_for(request.path) if request.method == "POST" else None
        self._on_request(wire is not None)
        if self._keys and (reason := self._keys.objection(to.name, request.headers)):
            return refusal(400, reason)
        if self._keys and (withheld := self._keys.withheld(to.name, request.headers)):
            headers = request.headers.copy()
            for name in withheld:
                headers.popall(name, None)
            request = request.clone(headers=headers)
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if wire:
            return await self._turn(request, wire, to, path)
        self._metrics.count_unguarded("another path")
        return await relay(request, to.client, path)

    async def _turn(self, request: web.BaseRequest, wire: Wire, to: Destination, path: str) -> web.StreamResponse:
        try:
            body = await bodies.read(request)
        except bodies.TooLarge as error:
            return refusal(413, str(error))
        received = time.perf_counter()
        try:
            parsed = wire.request(await bodies.decoded(body, request.headers.get("Content-Encoding", "")))
        except bodies.TooLarge as error:
            return refusal(413, str(error))
        except ValueError:
            self._metrics.count_unguarded("the body does not parse")
            return await relay(request, to.client, path, body)
        profile = await to.prober.profile_for(parsed.model, request.headers)
        may_pad = request.version >= HttpVersion11
        turn = self._guard.begin(path, wire, parsed, request.headers, profile, may_pad, to.name)
        driver = Driver(request, turn, to.client, body)
        self._metrics.added_latency.observe(time.perf_counter() - received)
        with self._metrics.open_turns.track_inprogress():
            return await driver.run()


def _cannot_listen(settings: Settings, error: OSError) -> str:
    if error.errno == errno.EADDRINUSE:
        return f"Port {settings.port} is taken: pass another with --port, or --port 0 for any free one."
    return f"Cannot listen on {settings.host} port {settings.port}: correct --host or --port."
