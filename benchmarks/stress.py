"""The guard under load, on loopback: `python -m benchmarks.stress`. It exits 1 if any bound is broken."""

import argparse
import asyncio
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import aiohttp

from benchmarks.load import client, processes
from benchmarks.load.client import Stream, body_for
from benchmarks.load.model import Plan, model
from benchmarks.load.processes import Server
from midthought.base.system import raise_descriptor_limit, run_async
from tests.support.requests import PATHS, WIRES

Result = tuple[bool, str]


@contextmanager
def guarded(limits: dict[int, int] | None = None) -> Iterator[tuple[Server, Server]]:
    with (
        model("llama.cpp") as upstream,
        processes.started(processes.guard(upstream.url, "--no-raise-cap"), limits) as guard,
    ):
        yield guard, upstream


async def metric(http: aiohttp.ClientSession, guard: Server, name: str) -> float:
    async with http.get(f"{guard.url}/midthought/metrics") as response:
        return sum(float(line.split()[-1]) for line in (await response.text()).splitlines() if line.startswith(name))


async def many_streams(count: int = 1_000) -> Result:
    """Slow streams with 40 KB requests, a tenth of them cut, under the usual limit of 1,024 descriptors."""
    plan = Plan(60, lead=1_000, rate=2)
    bodies = {
        (wire, cut): body_for(wire, plan, 40_000, cap=1_030 if cut else 32_000)
        for wire in WIRES
        for cut in (False, True)
    }
    streams = [Stream(WIRES[n % 3], plan, bodies[WIRES[n % 3], n % 10 == 0]) for n in range(count)]
    with guarded({resource.RLIMIT_NOFILE: 1_024}) as (guard, _):
        async with client.session() as http:
            fetching, slowest, most_open = asyncio.gather(*(stream.fetch(http, guard) for stream in streams)), 0.0, 0.0
            while not fetching.done():
                asked = time.monotonic()
                async with http.get(f"{guard.url}/midthought/health"):
                    slowest = max(slowest, time.monotonic() - asked)
                most_open = max(most_open, await metric(http, guard, "midthought_open_turns"))
                await asyncio.wait([fetching], timeout=0.5)
            await fetching
            rescued = await metric(http, guard, 'midthought_turns_total{outcome="rescued"')
        whole, peak = sum(stream.is_whole() for stream in streams), guard.peak_megabytes()
    holds = whole == most_open == count and rescued == count // 10 and peak <= 300 and slowest <= 2
    return (
        holds,
        f"{most_open:.0f} at once, {whole} whole, {rescued:.0f} rescued, {peak:.0f} MB; health in {slowest:.2f} s",
    )


async def stalled_readers() -> Result:
    """Three clients stop reading 64 MB replies, while a fourth goes on."""
    heavy, light = Plan(2_000, pad=32_768), Plan(200)
    with guarded() as (guard, _):
        async with client.session() as http:
            await Stream("chat", light, body_for("chat", light)).fetch(http, guard)
            before, go_on = guard.megabytes(), asyncio.Event()
            stalled = asyncio.gather(
                *(Stream(wire, heavy, body_for(wire, heavy)).fetch(http, guard, go_on) for wire in WIRES)
            )
            await asyncio.sleep(5)
            other = await Stream("chat", light, body_for("chat", light)).fetch(http, guard)
            grown = guard.peak_megabytes() - before
            go_on.set()
            whole = sum(stream.is_whole() for stream in (other, *await stalled))
    return whole == 4 and grown <= 40, f"{grown:.0f} MB more; {whole} of 4 whole"


async def hang_up() -> Result:
    """How soon a silent upstream's connection closes after the client's does."""
    plan = Plan(50, rate=1)
    with guarded() as (guard, upstream):
        async with client.session() as http:
            response = await http.post(guard.url + PATHS["chat"], data=body_for("chat", plan))
            await response.content.readany()
            connected, left = len(upstream.process.net_connections()), time.monotonic()
            response.close()
            while len(upstream.process.net_connections()) >= connected and time.monotonic() - left < 5:
                await asyncio.sleep(0.002)
            seconds = time.monotonic() - left
    return seconds <= 1, f"{seconds * 1e3:.0f} ms"


async def soak(turns: int) -> Result:
    """Short turns, a twentieth of them rescued. The first fifth fills the bounded caches, and is not counted."""
    short, cut = Plan(5), Plan(20, lead=1_020)

    async def worker(http: aiohttp.ClientSession, guard: Server, numbers: Iterator[int]) -> int:
        broken = 0
        for number in numbers:
            wire, plan = WIRES[number % 3], short if number % 20 else cut
            guard.headers = lambda _, number=number: {"x-session-id": str(number)}
            broken += not (await Stream(wire, plan, body_for(wire, plan, cap=1_024)).fetch(http, guard)).is_whole()
        return broken

    readings, broken = [], 0
    with guarded() as (guard, _):
        for numbers in (iter(range(turns // 5)), iter(range(turns // 5, turns))):
            async with client.session() as http:
                broken += sum(await asyncio.gather(*(worker(http, guard, numbers) for _ in range(16))))
            await asyncio.sleep(1)
            readings.append((guard.megabytes(), guard.process.num_fds()))
    (first_size, first_open), (last_size, last_open) = readings
    summary = f"{turns:,} turns, {broken} broken; {first_size:.0f} to {last_size:.0f} MB"
    summary += f", {first_open} to {last_open} descriptors"
    return not broken and last_size - first_size <= 10 and last_open <= first_open, summary


async def past_the_limits() -> Result:
    """An endless request and an endless frame, with the guard's memory capped at 1 GB."""

    async def endless():
        for _ in range(2_048):
            yield b" " * 2**20

    huge, healthy = Plan(1, rate=1, pad=100 * 2**20), Plan(5)
    with guarded({resource.RLIMIT_DATA: 2**30}) as (guard, _):
        async with client.session() as http:
            started, status = time.monotonic(), None
            with suppress(aiohttp.ClientConnectionError):
                async with http.post(guard.url + PATHS["chat"], data=endless()) as response:
                    status = response.status
            frame = await Stream("chat", huge, body_for("chat", huge)).fetch(http, guard)
            seconds, named = time.monotonic() - started, any(b"more than 64 MB" in piece for _, piece in frame.pieces)
            alive = (await Stream("chat", healthy, body_for("chat", healthy)).fetch(http, guard)).is_whole()
        peak = guard.peak_megabytes()
    return (
        status == 413 and named and alive,
        f"HTTP {status}; frame refused: {named}; {seconds:.1f} s, peak {peak:.0f} MB",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000, help="the length of the soak")
    options = parser.parse_args()
    raise_descriptor_limit()
    held = []
    for check in (many_streams(), stalled_readers(), hang_up(), past_the_limits(), soak(options.turns)):
        holds, summary = run_async(check)
        print(f"{'ok' if holds else 'BROKEN':7}{check.__name__:17}{summary}", flush=True)
        held.append(holds)
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main()
