"""Runs the probes that identify the upstream, with the credentials of the request that needs the answer."""

import asyncio
from collections.abc import Mapping

from multidict import CIMultiDict

from midthought.exchange.caller import credentials_in
from midthought.guard.core import Guard
from midthought.proxy import link
from midthought.proxy.link import Link
from midthought.upstreams.detect import PROBE_SECONDS, UNAVAILABLE, Answer, Detection, Probe
from midthought.upstreams.profile import Upstream

_MOST_BYTES = 16 * 2**20


class Prober:
    def __init__(self, guard: Guard, upstream: Link) -> None:
        self._guard = guard
        self._link = upstream
        self._running: dict[str, asyncio.Task[Upstream]] = {}

    async def upstream_for(self, model: str, headers: Mapping[str, str]) -> Upstream:
        """Only a model's first turn waits. After that a stale profile is renewed in the background."""
        known, fresh = self._guard.known_upstream(model)
        if not fresh and model not in self._running:
            self._running[model] = asyncio.create_task(self._detect(model, headers))
        return known or await asyncio.shield(self._running[model])

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _detect(self, model: str, headers: Mapping[str, str]) -> Upstream:
        try:
            return await run_probes(self._guard.detection(model), self._link, headers) or self._guard.undetected(model)
        finally:
            del self._running[model]


async def run_probes(detection: Detection, upstream: Link, headers: Mapping[str, str]) -> Upstream | None:
    """None if the server is down or still loading, since its answers would then mean nothing."""
    credentials = credentials_in(headers)
    try:
        probe = next(detection)
        while (answer := await ask(probe, upstream, credentials)).status != UNAVAILABLE:
            probe = detection.send(answer)
    except StopIteration as done:
        found: Upstream = done.value
        return found
    return None


async def ask(probe: Probe, upstream: Link, credentials: dict[str, str]) -> Answer:
    headers = CIMultiDict(credentials | ({"Content-Type": "application/json"} if probe.body else {}))
    method = "POST" if probe.body else "GET"
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            async with await upstream.request(
                method, probe.path, "", headers, probe.body, pooled=True, decode=True
            ) as got:
                return Answer(got.status, await link.read_whole(got, _MOST_BYTES))
    except link.CANNOT_CONNECT:
        return Answer(UNAVAILABLE)
    except link.ERRORS:
        return Answer(0)
