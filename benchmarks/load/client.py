"""The load client. It only records while a stream runs, and checks afterwards."""

import asyncio
import json
import re
import time
from dataclasses import dataclass, field

import aiohttp

from benchmarks.load.model import ANSWER, Plan
from benchmarks.load.processes import Server
from midthought.testing import prose
from tests.support.requests import PATHS, history_field, request

KEY = "sk-" + "load" * 12


def session() -> aiohttp.ClientSession:
    headers = {"Authorization": f"Bearer {KEY}", "anthropic-version": "2023-06-01", "Content-Type": "application/json"}
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), headers=headers, timeout=aiohttp.ClientTimeout(600)
    )


def body_for(wire: str, plan: Plan, size: int = 0, cap: int = 32_000, stream: bool = True) -> bytes:
    """With about `size` bytes of history."""
    body = request(wire, cap, stream, ask=f"Fix the failing test. {plan}", model=f"load-{wire}")
    history = [{"role": role, "content": prose(480, seed=1)} for role in ("user", "assistant")] * (size // 4_000)
    body[history_field(wire)][:0] = history
    return json.dumps(body).encode()


@dataclass
class Stream:
    wire: str
    plan: Plan
    body: bytes
    started: float = 0
    pieces: list[tuple[float, bytes]] = field(default_factory=list)

    async def fetch(self, http: aiohttp.ClientSession, server: Server, go_on: asyncio.Event | None = None) -> Stream:
        """With `go_on`, nothing is read until that is set."""
        self.started = time.monotonic()
        async with http.post(
            server.url + PATHS[self.wire], data=self.body, headers=server.headers(self.wire)
        ) as response:
            if go_on:
                await go_on.wait()
            async for piece in response.content.iter_any():
                self.pieces.append((time.monotonic(), piece))
        return self

    def events(self) -> list[tuple[float, str, str]]:
        """Arrival time, thought and text, for each event."""
        found, rest = [], b""
        for when, piece in self.pieces:
            *lines, rest = (rest + piece).split(b"\n")
            found += [(when, *_content(json.loads(line[5:]))) for line in lines if line.startswith(b"data: {")]
        return found

    def is_whole(self) -> bool:
        _, thoughts, texts = zip(*self.events() or [(0, "", "")], strict=True)
        return ("".join(thoughts), "".join(texts)) == (self.plan.thought, ANSWER)

    def first_token_seconds(self) -> float:
        return next(when for when, thought, _ in self.events() if thought) - self.started

    def lags(self) -> list[float]:
        return [when - float(left) for when, piece in self.pieces for left in re.findall(rb'"left": ([\d.]+),', piece)]


def _content(event: dict) -> tuple[str, str]:
    if "choices" in event:
        delta = (event["choices"] or [{}])[0].get("delta") or {}
        return delta.get("reasoning_content") or "", delta.get("content") or ""
    delta = event.get("delta")
    if isinstance(delta, str):
        return (delta, "") if "reasoning" in event["type"] else ("", delta)
    return (delta or {}).get("thinking", ""), (delta or {}).get("text", "")
