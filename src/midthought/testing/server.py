"""Serves a scripted model on loopback."""

import asyncio
import itertools
import socket
import ssl
import threading
import time
from concurrent.futures import Future
from typing import Any, Self

from aiohttp import web

from midthought.base.errors import UsageError
from midthought.testing.model import Model, Response
from midthought.testing.script import Reply, Script

_BATCH = 64


class ScriptedServer(Model):
    """A context manager. It serves from a thread of its own, so sync and async tests can both use it."""

    def __init__(
        self,
        script: Script | Reply,
        plays: str = "unknown",
        port: int = 0,
        tls: ssl.SSLContext | None = None,
        **quirks: Any,
    ) -> None:
        super().__init__(script, plays, **quirks)
        try:
            self._socket = socket.create_server(("127.0.0.1", port), backlog=4_096)
        except OSError:
            raise UsageError(f"Port {port} is taken: pass another with --port.") from None
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._socket.getsockname()[1]}"
        self.streamed: list[bytearray] = []
        """The bytes written for each stream."""
        self.hang_ups: list[float] = []
        """When, by `time.monotonic`, each client that left in the middle of a reply did so."""
        self.keeps_traffic = True
        self._tls = tls
        self._running: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._running.result(timeout=10)
        return self

    def __exit__(self, *_: object) -> None:
        loop, stop = self._running.result()
        loop.call_soon_threadsafe(stop.set)
        self._thread.join()

    async def _serve(self) -> None:
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, self._socket, backlog=4_096, ssl_context=self._tls).start()
        self._running.set_result((asyncio.get_running_loop(), stop := asyncio.Event()))
        await stop.wait()
        await runner.cleanup()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        response = self.respond(request.method, request.path, await request.content.read(), headers)
        if not self.keeps_traffic:
            self.prompts.clear()
            self.streamed.clear()
        try:
            if response.reply.pause and response.reply.pause[0] == 0:
                await asyncio.sleep(response.reply.pause[1])
            if response.frames is None:
                return web.json_response(status=response.status, body=response.body, headers=response.headers)
            return await self._stream(request, response)
        except asyncio.CancelledError, ConnectionError:
            self.hang_ups.append(time.monotonic())
            raise asyncio.CancelledError from None

    async def _stream(self, request: web.BaseRequest, response: Response) -> web.StreamResponse:
        reply, frames = response.reply, iter(response.frames or ())
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        self.streamed.append(written := bytearray())
        for number in itertools.count(1):
            chunk = b"".join(itertools.islice(frames, 1 if reply.pace or reply.pause else _BATCH))
            if not chunk:
                break
            written += chunk if self.keeps_traffic else b""
            await stream.write(chunk)
            await asyncio.sleep(reply.pause[1] if reply.pause and reply.pause[0] == number else reply.pace)
        if reply.end == "drop" and request.transport:
            await asyncio.sleep(0.05)  # so that the client reads what came before the break
            request.transport.close()
        return stream
