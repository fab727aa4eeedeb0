"""Times the relay beside nginx, Portkey and LiteLLM: `python -m benchmarks.relay`.

The proxies are loaded at the same moment, so other work on the machine affects them alike. The guard runs with its
default settings: the loop detector and the journal are on.
"""

import argparse
import asyncio
import statistics
import sys
import time
from contextlib import ExitStack

from benchmarks.load import client, peers, processes
from benchmarks.load.client import Stream, body_for
from benchmarks.load.model import Plan, model
from benchmarks.load.processes import Server
from midthought.base.system import raise_descriptor_limit, run_async
from tests.real.rig import offline
from tests.support.requests import WIRES

GUARD = "midthought"
LEAD = 1_800  # tokens; about 8,000 characters
RATE = 50


async def load(server: Server, wire: str, count: int, chunks: int) -> dict[str, float]:
    # Leads differ, so that periodic work does not all fall due together.
    plans = [Plan(chunks, LEAD + 40 * (number % 25), RATE) for number in range(count)]
    streams, tasks, at_start = [Stream(wire, plan, body_for(wire, plan)) for plan in plans], [], server.cpu_seconds()
    async with client.session() as http:
        for stream in streams:
            tasks.append(asyncio.create_task(stream.fetch(http, server)))
            await asyncio.sleep(0.3 / count)
        while not all(len(stream.pieces) > 4 for stream in streams) and not any(task.done() for task in tasks):
            await asyncio.sleep(0.02)
        start, before = time.monotonic(), server.cpu_seconds()
        while max(len(stream.pieces) for stream in streams) < chunks * 0.95 and not any(task.done() for task in tasks):
            await asyncio.sleep(0.02)
        end, spent = time.monotonic(), server.cpu_seconds() - before
        await asyncio.gather(*tasks)
    return {"streams": streams, "start": start, "end": end, "spent": spent, "in_all": server.cpu_seconds() - at_start}


def figures(name: str, run: dict) -> dict[str, float]:
    streams = run["streams"]
    if not all(stream.is_whole() for stream in streams):
        sys.exit(f"{name} did not relay every stream whole")
    timed = sum(
        bool(thought) and run["start"] < when < run["end"] for each in streams for when, thought, _ in each.events()
    )
    lags = [lag for stream in streams for lag in stream.lags()]
    return {
        "µs a chunk": run["spent"] / timed * 1e6 if timed else float("nan"),
        "µs, with start and end": run["in_all"] / sum(stream.plan.tokens for stream in streams) * 1e6,
        "median lag, ms": statistics.median(lags) * 1e3 if lags else float("nan"),
    }


async def added_milliseconds(server: Server, upstream: Server, wire: str, size: int, count: int = 40) -> float:
    """The lowest decile, less that of direct requests made in between: other work only ever adds time."""
    plan = Plan(1, rate=200)
    body, waits = body_for(wire, plan, size), ([], [])
    async with client.session() as http:
        for _ in range(count):
            for target, times in zip((upstream, server), waits, strict=True):
                times.append((await Stream(wire, plan, body).fetch(http, target)).first_token_seconds())
    direct, proxied = (sorted(times)[count // 10] for times in waits)
    return (proxied - direct) * 1e3


async def measure(servers: dict[str, Server], upstream: Server, wire: str, options: argparse.Namespace) -> None:
    await asyncio.gather(*(load(server, wire, 10, 60) for server in servers.values()))  # imports, pools and the JIT
    rounds = []
    for _ in range(options.rounds):
        runs = await asyncio.gather(
            *(load(server, wire, options.streams, options.chunks) for server in servers.values())
        )
        rounds.append({name: figures(name, run) for name, run in zip(servers, runs, strict=True)})
    table = {
        name: {row: statistics.median(each[name][row] for each in rounds) for row in rounds[0][name]}
        for name in servers
    }
    for name, server in servers.items():
        table[name]["first token, added ms"] = await added_milliseconds(server, upstream, wire, 0)
        table[name]["the same, 400 KB request"] = await added_milliseconds(server, upstream, wire, 400_000)
    print(f"\n{wire:26}" + "".join(f"{name:>20}" for name in servers))
    for row, ours in table[GUARD].items():
        cells = (
            f"{each[row]:.1f}" + ("" if name == GUARD else f" ({each[row] / ours:.2f}x)")
            for name, each in table.items()
        )
        print(f"{row:26}" + "".join(f"{cell:>20}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", action="append", choices=peers.PEERS, help="default: all")
    parser.add_argument("--wire", action="append", choices=WIRES, help="default: all")
    parser.add_argument("--streams", type=int, default=50)
    parser.add_argument("--chunks", type=int, default=250)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    chosen = {name: peers.PEERS[name] for name in options.peer or peers.PEERS}
    for install, _ in chosen.values():
        install()
    offline.go_offline()
    raise_descriptor_limit()
    with ExitStack() as stack:
        upstream = stack.enter_context(model())
        servers = {GUARD: stack.enter_context(processes.started(processes.guard(upstream.url)))}
        servers |= {name: stack.enter_context(start(upstream.url)) for name, (_, start) in chosen.items()}
        print("idle MB: " + ", ".join(f"{name} {server.megabytes():.0f}" for name, server in servers.items()))
        print(f"In brackets: the peer's figure over {GUARD}'s. nan: it delivered nothing that could be timed.")
        for wire in options.wire or WIRES:
            run_async(measure(servers, upstream, wire, options))


if __name__ == "__main__":
    main()
