"""CPU time of turns, library calls and start-up, at usual size and ten times it: `python -m benchmarks.calls`."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import openai

import midthought
from benchmarks.load import client, processes
from benchmarks.load.client import Stream, body_for
from benchmarks.load.model import Plan, model
from benchmarks.load.processes import MIDTHOUGHT, Server
from midthought.base.system import run_async
from midthought.testing import prose
from tests.support.requests import WIRES, request

ROUNDS = 5


def least(clock: Callable[[], float], work: Callable[[], object]) -> float:
    """In milliseconds. Other work on the machine only ever adds time."""
    times = []
    for _ in range(ROUNDS):
        before = clock()
        work()
        times.append(clock() - before)
    return min(times) * 1e3


def through(guard: Server, plan: Plan, **shape: int) -> float:
    """The guard's CPU for one turn, on the worst protocol."""

    async def turn(wire: str, body: bytes) -> None:
        async with client.session() as http:
            await Stream(wire, plan, body).fetch(http, guard)

    bodies = {wire: body_for(wire, plan, **shape) for wire in WIRES}
    return max(least(guard.cpu_seconds, lambda pair=pair: run_async(turn(*pair))) for pair in bodies.items())


def in_process(sdk: openai.OpenAI, tokens: int) -> float:
    body = request("chat", 64_000, ask=str(Plan(tokens)))
    return least(time.process_time, lambda: list(sdk.chat.completions.create(**body)))


def judged(tokens: int) -> float:
    reply = {"choices": [{"message": {"reasoning_content": prose(tokens)}, "finish_reason": "length"}]}
    return least(time.process_time, lambda: midthought.judge_reply(reply))


def command(*argv: str) -> float:
    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    return least(children, lambda: subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL))


def compare(name: str, size: int, cost: Callable[[int], float]) -> None:
    usual, large = cost(size), cost(10 * size)
    print(f"{name.format(size):58}{usual:9.1f}{large:9.1f}{large / usual:7.1f}x", flush=True)


def main() -> None:
    os.environ["MIDTHOUGHT_HOME"] = (home := tempfile.TemporaryDirectory()).name
    with (
        home,
        model("llama.cpp") as upstream,
        processes.started(processes.guard(upstream.url, "--no-raise-cap")) as guard,
    ):
        print(f"{'CPU ms':58}{'usual':>9}{'10x':>9}")
        compare("a non-streaming turn of {:,} tokens", 3_000, lambda n: through(guard, Plan(n), stream=False))
        compare("a streaming turn of {:,} tokens", 3_000, lambda n: through(guard, Plan(n)))
        compare("the same, cut halfway and resumed", 3_000, lambda n: through(guard, Plan(n), cap=n // 2 + 50))
        compare("a request of {:,} bytes", 400_000, lambda n: through(guard, Plan(), size=n))
        sdk = openai.OpenAI(base_url=f"{upstream.url}/v1", api_key="none")
        compare("the openai SDK alone, {:,} tokens", 3_000, lambda n: in_process(sdk, n))
        with midthought.guarded(sdk) as guarded:
            compare("the same, guarded in process", 3_000, lambda n: in_process(guarded, n))
        compare("judge_reply, a cut thought of {:,} tokens", 30_000, judged)
        python = command(sys.executable, "-c", "pass")
        for argv in (
            ("--help",),
            ("run", "--upstream", upstream.url, "--", "true"),
            ("doctor", "--upstream", upstream.url),
            ("demo",),
        ):
            cost = command(*MIDTHOUGHT, *argv)
            print(f"{'midthought ' + argv[0]:58}{cost:9.1f}   {cost / python:.1f} times `python -c pass`")


if __name__ == "__main__":
    main()
