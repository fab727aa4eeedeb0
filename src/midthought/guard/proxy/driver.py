"""Drives one exchange over HTTP. It moves bytes and keeps time, and decides nothing."""

import asyncio
from contextlib import suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from midthought.core.exchange.commands import Ask, Command, Finish, HangUp, Respond, Save, after
from midthought.core.servers.errors import seconds_to_wait
from midthought.guard.live.turn import LAST_SAVE_SECONDS, SAVE_SECONDS, LiveTurn
from midthought.guard.proxy import headers, upstream_client
from midthought.guard.proxy.fast_relay import fast_relay
from midthought.guard.proxy.upstream_client import UpstreamClient

_STREAM = "text/event-stream"


class ClientLeft(Exception):
    """The client has closed its connection.

    Kept apart from the upstream's connection errors, which lead to recovery.
    """


class Driver:
    def __init__(self, request: web.BaseRequest, turn: LiveTurn, client: UpstreamClient, raw_body: bytes) -> None:
        """`raw_body` is as the client sent it, which may be compressed."""
        self._raw_body = raw_body
        self._request = request
        self._live = turn
        self._exchange = turn.exchange
        self._client = client
        self._stream: web.StreamResponse | None = None
        self._socket: asyncio.Transport | None = None
        """The client's, once a chunked reply has begun on it."""
        self._headers: CIMultiDict[str] = CIMultiDict()
        self._first = turn.start()
        self._attempt: asyncio.Timeout | None = None
        self._hung_up: HangUp | None = None
        self._writing = False
        self._unsent = b""

    async def run(self) -> web.StreamResponse:
        ticker = asyncio.create_task(self._tick())
        try:
            return await self._carry_out()
        except ClientLeft:
            return self._stream or web.Response()
        finally:
            ticker.cancel()
            self._live.close()

    async def _carry_out(self) -> web.StreamResponse:
        command = self._first
        while isinstance(command, Ask):
            command = await self._ask(command)
            is_saved = await self._save(LAST_SAVE_SECONDS if isinstance(command, Save) else SAVE_SECONDS)
            if isinstance(command, Save):
                command = after(command.send, self._exchange.saved(is_saved))
        assert not isinstance(command, Save)
        if isinstance(command, Respond) and self._stream is not None:
            command = self._exchange.after_padding(command)
        return self._respond(command) if isinstance(command, Respond) else await self._finish(command)

    async def _save(self, seconds: float) -> bool:
        saving = self._live.attempt_ended()
        if saving:
            await asyncio.wait([asyncio.wrap_future(saving)], timeout=seconds)
        return self._live.is_saved(saving)

    async def _ask(self, ask: Ask) -> Command:
        exchange, request, response = self._exchange, self._request, None
        pooled = not exchange.record.attempts and not exchange.context.profile.closes_connections
        is_unedited = ask.body is exchange.context.request.body
        body, self._hung_up = self._raw_body if is_unedited else ask.body, None
        sent = headers.for_upstream(request.headers, same_body=is_unedited)
        sent["Accept-Encoding"] = "identity"
        await self._send(ask.send)
        if ask.delay:
            await asyncio.sleep(ask.delay)
        try:
            async with asyncio.timeout(None) as self._attempt:
                response = await self._client.request(
                    "POST", ask.path, request.rel_url.raw_query_string, sent, body, pooled=pooled, decode=True
                )
                self._headers = headers.for_client(response.headers, same_body=False)
                if response.status == 200 and exchange.context.is_stream(response.content_type):
                    await self._pump(response)
                    return self._next() or exchange.stream_ended()
                whole = await upstream_client.read_whole(response)
                return self._next() or exchange.replied(response.status, whole, seconds_to_wait(response.headers))
        except upstream_client.ERRORS as error:
            if response is None or response.status != 200:
                return self._next() or exchange.unreachable(self._client.explain(error))
            return self._next() or exchange.stream_ended(broken=True)
        finally:
            self._attempt = None
            if response:
                response.close()  # a body that was read to its end has already returned its connection

    def _next(self) -> Command | None:
        """What to do next, if the exchange has hung up on the attempt."""
        return self._hung_up.then if self._hung_up else None

    async def _pump(self, response: aiohttp.ClientResponse) -> None:
        content, consume = response.content, self._consume
        while not self._hung_up and (chunk := await content.readany()):
            # More may come during a write, and the fast relay sees only what comes after it starts.
            while chunk:
                consume(chunk)
                await self._send(b"")
                chunk = b"" if self._hung_up else content.read_nowait()
            if not self._hung_up:
                await fast_relay(response, consume)
                await self._send(b"")

    def _consume(self, chunk: bytes) -> bool:
        """Writes straight to the client's socket for as long as that takes it all. Anything else is left to `_send`."""
        if self._hung_up:
            return False
        frames, client = self._exchange.feed(chunk), self._socket
        if isinstance(frames, HangUp):
            self._hung_up = frames
            return False
        if frames:
            if client is None or client.get_write_buffer_size() or client.is_closing():
                self._unsent += frames
                return False
            client.write(b"%x\r\n%b\r\n" % (len(frames), frames))
        return True

    async def _send(self, frames: bytes) -> None:
        frames, self._unsent = self._unsent + frames, b""
        if not frames:
            return
        try:
            self._writing = True
            if self._stream is None:
                self._stream = web.StreamResponse(headers=self._headers)
                kind = _STREAM if self._exchange.context.request.streams or frames.strip() else "application/json"
                if self._stream.content_type != kind:
                    self._stream.content_type = kind
                self._stream.headers["X-Accel-Buffering"] = "no"
                await self._stream.prepare(self._request)
            await self._stream.write(frames)
            if self._stream.headers.get("Transfer-Encoding") == "chunked":
                self._socket = self._request.transport
        except ConnectionError:
            raise ClientLeft from None
        finally:
            self._writing = False

    async def _tick(self) -> None:
        with suppress(ClientLeft):
            while True:
                await asyncio.sleep(self._live.tick_seconds)
                client_is_slow = self._writing or self._unsent
                if client_is_slow or not self._attempt:
                    self._exchange.excuse_silence()
                if not client_is_slow and not (self._hung_up and self._attempt):
                    await self._on_tick(self._live.tick())

    async def _on_tick(self, result: bytes | HangUp) -> None:
        if not isinstance(result, HangUp):
            await self._send(result)
        elif self._attempt:
            self._hung_up = result
            self._attempt.reschedule(0)

    def _respond(self, command: Respond) -> web.Response:
        response = web.Response(status=command.status, body=command.body)
        if command.relayed or command.status == 200:
            response.headers.extend(self._headers)
        if not command.relayed:
            response.content_type = "application/json"
        return response

    async def _finish(self, command: Finish) -> web.StreamResponse:
        await self._send(command.send)
        if command.broken and self._request.transport:
            self._request.transport.close()
        return self._stream or web.Response(headers=self._headers)
