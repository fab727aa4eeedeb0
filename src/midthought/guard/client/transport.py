"""HTTP transports that carry out the driver's effects, one blocking and one async.

The SDKs use `httpx` or its successor `httpx2`. Both have the same interface, so the module is a parameter.
"""

import asyncio
import concurrent.futures
import time
from collections.abc import AsyncGenerator, Generator
from contextlib import closing
from functools import cache
from typing import Any

from midthought.core.wire.protocols import wire_for
from midthought.guard.client.driver import Driver, Effects, Head, Open, Pause, Read
from midthought.guard.client.errors import GaveUp
from midthought.guard.live.guard import Guard
from midthought.guard.live.turn import SAVE_SECONDS


class Transport:
    def __init__(self, guard: Guard, http: Any, inner: Any, gave_up: type[GaveUp]) -> None:
        """`inner` is the client's own HTTP client, so its proxies and certificates still apply."""
        self._guard, self._http, self._inner, self._gave_up = guard, http, inner, gave_up

    def handle_request(self, request: Any) -> Any:
        effects = self._effects(request)
        if effects is None:
            return self._inner.send(request, stream=True, follow_redirects=False)
        output = self._carry_out(effects)
        return self._response(next(output), output)

    async def handle_async_request(self, request: Any) -> Any:
        effects = self._effects(request)
        if effects is None:
            return await self._inner.send(request, stream=True, follow_redirects=False)
        output = self._carry_out_async(effects)
        return self._response(await anext(output), output)

    def close(self) -> None:
        """The connections are the original client's, and stay open for it."""
        self._guard.close()

    async def aclose(self) -> None:
        await asyncio.to_thread(self._guard.close)

    def _effects(self, request: Any) -> Effects | None:
        wire = wire_for(request.url.path) if request.method == "POST" else None
        # A copy of the client with another base URL must not have its key sent to this one in a probe.
        if wire is None or self._http.URL(self._guard.upstream.address.origin).netloc != request.url.netloc:
            return None
        try:
            parsed = wire.request(request.content)
        except ValueError, self._http.RequestNotRead:
            return None
        return Driver(self._guard, self._http, self._gave_up, request).run(wire, parsed)

    def _response(self, head: Head, output: Any) -> Any:
        return self._http.Response(head.status, headers=head.headers, stream=_body_type(self._http)(output))

    def _carry_out(self, effects: Effects) -> Generator[Any]:
        response, chunks, result = None, iter(()), None
        with closing(effects):
            try:
                while (effect := _advance(effects, result)) is not None:
                    result = None
                    if response and isinstance(effect, Open | Pause):
                        response.close()
                    try:
                        match effect:
                            case Read():
                                result = next(chunks, None)
                            case Open(request):
                                result = response = self._inner.send(request, stream=True, follow_redirects=False)
                                chunks = response.iter_bytes()
                            case Pause(saving, seconds):
                                concurrent.futures.wait([saving] if saving else [], SAVE_SECONDS)
                                time.sleep(seconds)
                            case _:
                                yield effect
                    except self._http.TransportError as error:
                        result = error
            finally:
                if response:
                    response.close()

    async def _carry_out_async(self, effects: Effects) -> AsyncGenerator[Any]:
        response: Any = None
        chunks: Any = None
        result = None
        with closing(effects):
            try:
                while (effect := _advance(effects, result)) is not None:
                    result = None
                    if response and isinstance(effect, Open | Pause):
                        await response.aclose()
                    try:
                        match effect:
                            case Read():
                                result = await anext(chunks, None)
                            case Open(request):
                                result = response = await self._inner.send(request, stream=True, follow_redirects=False)
                                chunks = response.aiter_bytes()
                            case Pause(saving, seconds):
                                if saving:
                                    await asyncio.wait([asyncio.wrap_future(saving)], timeout=SAVE_SECONDS)
                                await asyncio.sleep(seconds)
                            case _:
                                yield effect
                    except self._http.TransportError as error:
                        result = error
            finally:
                if response:
                    await response.aclose()


def _advance(effects: Effects, result: object) -> object:
    """The next effect, or None when there are no more."""
    try:
        return effects.throw(result) if isinstance(result, Exception) else effects.send(result)
    except StopIteration:
        return None


@cache
def _body_type(http: Any) -> type:
    class Body(http.SyncByteStream, http.AsyncByteStream):  # type: ignore[misc]
        def __init__(self, output: Any) -> None:
            self._output = output

        def __iter__(self) -> Any:
            return self._output

        def __aiter__(self) -> Any:
            return self._output

        def close(self) -> None:
            self._output.close()

        async def aclose(self) -> None:
            await self._output.aclose()

    return Body
