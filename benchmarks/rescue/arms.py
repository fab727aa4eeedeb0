"""The ways of recovering that are compared. Each starts from the same recorded first attempt."""

import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from aiohttp import web

from benchmarks.rescue.recordings import Recording, Recordings, Said
from benchmarks.rescue.tasks import Task
from midthought.core.record import TurnRecord
from midthought.core.servers.address import Address
from midthought.core.servers.prefilling import Start, prove
from midthought.core.servers.profile import ServerProfile
from midthought.guard.proxy import serving
from midthought.settings import Settings

PATH = "/v1/chat/completions"
_THINKING_OFF = {"chat_template_kwargs": {"enable_thinking": False}}


@dataclass(frozen=True)
class Outcome:
    said: Said
    generated: int
    read: int
    """Prompt tokens that were not in the server's cache, after the first attempt."""
    steps: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    """One task on one server."""

    task: Task
    recordings: Recordings
    address: Address
    profile: ServerProfile
    model: str
    cap: int

    @property
    def request(self) -> dict:
        return self.task.request(self.model, self.cap)

    async def ask(self, request: dict) -> Recording:
        recording = await self.recordings.ask(self.address.url_for(PATH), PATH, request)
        if recording.status != 200:
            raise RuntimeError(f"{self.address} answered HTTP {recording.status}: {recording.body[:300]}")
        return recording


async def no_guard(trial: Trial) -> Outcome:
    first = await trial.ask(trial.request)
    return Outcome(first.said, first.tokens_generated, 0)


async def uncut(trial: Trial) -> Outcome:
    """No guard, and twice the cap. Where a thought can be resumed exactly, the resume's own request serves for it."""
    first, prefill = await trial.ask(trial.request), trial.profile.prefill.get("chat")
    if first.said.stop != "length":
        return await no_guard(trial)
    if not (prefill and prefill.resume) or first.said.text or first.said.calls:
        return await _asked_again(trial)
    proved = await trial.recordings.probe(
        trial.address, prove(trial.profile, prefill, trial.request, Start(first.said.thought))
    )
    if proved is None or proved.raw_path:
        return await _asked_again(trial)
    rest = await trial.ask(proved.request)
    return Outcome(rest.said, first.tokens_generated + rest.tokens_generated, 0)


async def _asked_again(trial: Trial) -> Outcome:
    again = await trial.ask(trial.request | {"max_tokens": 2 * trial.cap})
    return Outcome(again.said, again.tokens_generated, 0)


async def drop(trial: Trial) -> Outcome:
    """What some harnesses do: throw the thought away, and ask again with thinking off."""
    first = await trial.ask(trial.request)
    if first.said.stop != "length":
        return await no_guard(trial)
    again = await trial.ask(trial.request | _THINKING_OFF)
    return Outcome(again.said, first.tokens_generated + again.tokens_generated, again.tokens_read)


def guarded(ceiling_in_caps: int, prefills: bool) -> Callable[[Trial], Awaitable[Outcome]]:
    async def arm(trial: Trial) -> Outcome:
        records: list[TurnRecord] = []
        bounds = {"raise_cap": False, "max_thinking": ceiling_in_caps * trial.cap, "answer_room": 2 * trial.cap}
        no_prefill = {"server": "bare", "servers": {"bare": {"like": trial.profile.name, "prefill": {}}}}
        async with _replaying(trial) as (upstream, replies), aiohttp.ClientSession() as client:
            settings = Settings(upstream=upstream, port=0, **bounds, **({} if prefills else no_prefill))
            with tempfile.TemporaryDirectory() as scratch:
                async with (
                    serving(settings, [records.append], one_run=True, journal=Path(scratch, "journal.db")) as url,
                    client.post(url + PATH, json=trial.request, timeout=aiohttp.ClientTimeout()) as reply,
                ):
                    said = Said.of(await reply.text())
        (record,) = records
        if record.outcome == "failed":
            raise RuntimeError(f"{trial.address} failed: {said.error}")
        steps = [attempt.step for attempt in record.attempts]
        return Outcome(said, record.billed_tokens, sum(each.tokens_read for each in replies[1:]), steps)

    return arm


@asynccontextmanager
async def _replaying(trial: Trial) -> AsyncIterator[tuple[str, list[Recording]]]:
    """A server for the guard to ask, and the list of its replies."""
    replies: list[Recording] = []

    async def handle(request: web.BaseRequest) -> web.Response:
        body = await request.json() if request.method == "POST" else None
        recording = await trial.recordings.ask(trial.address.url_for(request.path), request.path, body)
        if request.path == PATH:
            replies.append(recording)
        return web.Response(status=recording.status, text=recording.body, content_type=recording.content_type)

    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}", replies
    finally:
        await runner.cleanup()


# In the order that keeps the most of a task's prompt in the server's cache.
ARMS: dict[str, Callable[[Trial], Awaitable[Outcome]]] = {
    "no-guard": no_guard,
    "uncut": uncut,
    "resume": guarded(ceiling_in_caps=2, prefills=True),
    "close": guarded(ceiling_in_caps=1, prefills=True),
    "hand-back": guarded(ceiling_in_caps=2, prefills=False),
    "hand-back-at-once": guarded(ceiling_in_caps=1, prefills=False),
    "drop": drop,
}
