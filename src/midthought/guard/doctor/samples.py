"""Sends one small request for a reply, and measures what comes back."""

import asyncio
import secrets
import time
from collections.abc import Callable

import aiohttp
import msgspec
from multidict import CIMultiDict

from midthought.base import jsonio
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json
from midthought.core.reading.reply import ReplyReading
from midthought.core.servers import errors
from midthought.core.servers.errors import UpstreamError
from midthought.core.servers.profile import ServerProfile
from midthought.core.turn import Turn
from midthought.core.wire.protocols import Wire
from midthought.guard.proxy import upstream_client
from midthought.guard.proxy.upstream_client import UpstreamClient

_TASK = "Think it through, then use the tool to write merge.py: a function that merges overlapping intervals."
_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "content": {"type": "string"}}}
_TOOLS: dict[str, Json] = {
    "chat": {"type": "function", "function": {"name": "write", "description": "Write a file", "parameters": _SCHEMA}},
    "messages": {"name": "write", "description": "Write a file", "input_schema": _SCHEMA},
    "responses": {"type": "function", "name": "write", "description": "Write a file", "parameters": _SCHEMA},
}
_LONGEST_SECONDS = 300

OnProgress = Callable[[str, int], None]
"""Told what is being checked, and how many tokens have come for it."""


class Enough(msgspec.Struct, frozen=True):
    """We hang up once the reply has both this many tokens and this age."""

    tokens: int
    seconds: float = 0


class Sample(msgspec.Struct):
    status: int = 200
    error: UpstreamError | None = None
    turn: Turn = msgspec.field(default_factory=Turn)
    tokens: int = 0
    thought_tokens: int = 0
    thought_ended: bool = False
    signed: bool = False
    tokens_per_second: float | None = None


class Sampler(msgspec.Struct):
    client: UpstreamClient
    credentials: dict[str, str]
    model: str
    profile: ServerProfile
    wire: Wire
    on_progress: OnProgress

    async def take(self, purpose: str, cap: int | None, enough: Enough, fields: Json | None = None) -> Sample:
        self.on_progress(purpose, 0)
        headers = CIMultiDict(
            self.credentials | {"Content-Type": "application/json", "User-Agent": "midthought-doctor"}
        )
        body = self._body(cap, fields or {})
        try:
            async with asyncio.timeout(_LONGEST_SECONDS):
                sending = self.client.request(
                    "POST", f"/v1{self.wire.path}", "", headers, body, pooled=False, decode=True
                )
                async with await sending as response:
                    if response.status != 200:
                        return Sample(response.status, errors.from_response(response.status, await response.read()))
                    return await self._read(response, enough, purpose)
        except TimeoutError:
            raise UsageError(
                f"{self.client.address} gave no reply in five minutes: check that its model is loaded."
            ) from None
        except upstream_client.ERRORS as error:
            raise UsageError(self.client.explain(error)) from None

    def _body(self, cap: int | None, fields: Json) -> bytes:
        # A prompt that equals its cache can crash llama-server on a recurrent model, so no two are the same.
        question = {"role": "user", "content": f"({secrets.token_hex(4)}) {_TASK}"}
        wanted = {"model": self.model, "stream": True, "tools": [_TOOLS[self.wire.name]]}
        request = self.wire.request(jsonio.dumps(wanted | {self.wire.request.history_field: [question]}))
        return request.edited(request.with_usage() | (request.with_cap(cap, self.profile) if cap else {}) | fields)

    async def _read(self, response: aiohttp.ClientResponse, enough: Enough, purpose: str) -> Sample:
        reply = ReplyReading(self.wire.reader())
        first, first_tokens, thought_tokens = 0.0, 0, 0
        async for chunk in response.content.iter_any():
            for frame in reply.splitter.feed(chunk):
                reply.read(frame)
                reply.review()
                thought_tokens = reply.estimate if reply.thinking else thought_tokens
            self.on_progress(purpose, reply.estimate)
            if reply.deltas and not first:
                first, first_tokens = time.monotonic(), reply.estimate
            if reply.estimate >= enough.tokens and time.monotonic() - first >= enough.seconds:
                break
        seconds, turn = time.monotonic() - first, reply.turn(self.wire.name in self.profile.unlabelled)
        later_share = 1 - first_tokens / reply.estimate if reply.estimate else 0
        return Sample(
            error=reply.error,
            turn=turn,
            tokens=reply.output_tokens,
            thought_tokens=reply.reader.thought_tokens or thought_tokens,
            thought_ended=bool(turn.calls or turn.text.strip()),
            signed=reply.signed,
            tokens_per_second=reply.output_tokens * later_share / seconds if later_share else None,
        )
