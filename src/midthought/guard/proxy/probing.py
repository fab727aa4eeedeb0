"""Runs the probes that identify the upstream, with the credentials of the request that needs the answer."""

import asyncio
from collections.abc import Mapping

from multidict import CIMultiDict

from midthought.core.servers.detect import Detection
from midthought.core.servers.probes import PROBE_SECONDS, UNAVAILABLE, Answer, Probe, ProbeRun
from midthought.core.servers.profile import ServerProfile
from midthought.guard.live.callers import credentials_in
from midthought.guard.live.upstream import Upstream
from midthought.guard.proxy import upstream_client
from midthought.guard.proxy.upstream_client import UpstreamClient

_MOST_BYTES = 16 * 2**20


class Prober:
    def __init__(self, upstream: Upstream, client: UpstreamClient) -> None:
        self._upstream = upstream
        self._client = client
        self._running: dict[str, asyncio.Task[ServerProfile]] = {}

    async def profile_for(self, model: str, headers: Mapping[str, str]) -> ServerProfile:
        """The model's profile.

        Only a model's first turn waits. After that a stale profile is renewed in the background.
        """
        known, fresh = self._upstream.known_profile(model)
        if not fresh and model not in self._running:
            self._running[model] = asyncio.create_task(self._detect(model, headers))
        return known or await asyncio.shield(self._running[model])

    async def close(self) -> None:
        for task in self._running.values():
            task.cancel()
        await asyncio.gather(*self._running.values(), return_exceptions=True)

    async def _detect(self, model: str, headers: Mapping[str, str]) -> ServerProfile:
        try:
            found = await run_probes(self._upstream.detection(model), self._client, headers)
            return found or self._upstream.undetected(model)
        finally:
            del self._running[model]


async def run_probes(detection: Detection, client: UpstreamClient, headers: Mapping[str, str]) -> ServerProfile | None:
    """The profile that the probes find. None if the server is down or still loading."""
    run, credentials = ProbeRun(detection), credentials_in(headers)
    for probe in run:
        run.answer = await ask(probe, client, credentials)
    return run.result


async def ask(probe: Probe, client: UpstreamClient, credentials: dict[str, str]) -> Answer:
    headers = CIMultiDict(credentials | probe.headers)
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            async with await client.request(
                probe.method, probe.path, "", headers, probe.body, pooled=True, decode=True
            ) as got:
                return Answer(got.status, await upstream_client.read_whole(got, _MOST_BYTES))
    except upstream_client.CANNOT_CONNECT:
        return Answer(UNAVAILABLE)
    except upstream_client.ERRORS:
        return Answer(0)
