"""Drives one exchange over HTTP. It moves bytes and keeps time, and decides nothing."""

import asyncio
from contextlib import suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from midthought.exchange.commands import Ask, Command, Finish, Respond
from midthought.guard.session import SAVE_SECONDS, Session
from midthought.proxy import headers, link
from midthought.proxy.link import Link
from midthought.proxy.tap import Consumer, tap
from midthought.upstreams.complaints import seconds_to_wait

_STREAM = "text/event-stream"


class ClientLeft(Exception):
    """Kept apart from the upstream's connection errors, which lead to recovery."""


class Driver:
    def __init__(self, request: web.BaseRequest, session: Session, upstream: Link) -> None:
        self._request = request
        self._session = session
        self._exchange = session.exchange
        self._link = upstream
        self._stream: web.StreamResponse | None = None
        self._headers: CIMultiDict[str] = CIMultiDict()
        self._first = self._exchange.start()
        self._attempt: asyncio.Timeout | None = None
        self._writing = False
        self._unsent = b""

    async def run(self) -> web.StreamResponse:
        ticker = asyncio.create_task(self._tick())
        try:
            return await self._turn()
        except ClientLeft:
            return self._stream or web.Response()
        finally:
            ticker.cancel()
            self._session.close()

    async def _turn(self) -> web.StreamResponse:
        command = self._first
        while isinstance(command, Ask):
            await self._send(command.send)
            if command.delay:
                await asyncio.sleep(command.delay)
            command = await self._ask(command.body)
            if saving := self._session.attempt_ended():
                await asyncio.wait([asyncio.wrap_future(saving)], timeout=SAVE_SECONDS)
        return self._respond(command) if isinstance(command, Respond) else await self._finish(command)

    async def _ask(self, body: bytes) -> Command:
        exchange, request, response = self._exchange, self._request, None
        pooled = not exchange.record.attempts and not exchange.context.upstream.closes_connections
        sent = headers.for_upstream(request.headers, same_body=False)
        try:
            async with asyncio.timeout(None) as self._attempt:
                url = request.rel_url
                response = await self._link.request(
                    "POST", url.raw_path, url.raw_query_string, sent, body, pooled=pooled, decode=True
                )
                self._headers = headers.for_client(response.headers, same_body=False)
                if response.status != 200 or not exchange.is_stream(response.content_type):
                    return exchange.replied(
                        response.status, await link.read_whole(response), seconds_to_wait(response.headers)
                    )
                await self._pump(response)
        except link.ERRORS as error:
            if not exchange.hang_up and (response is None or response.status != 200):
                return exchange.unreachable(self._link.explain(error))
            return exchange.stream_ended(broken=True)
        finally:
            self._attempt = None
            if response:
                response.close()  # a body that was read to its end has already returned its connection
        return exchange.stream_ended()

    async def _pump(self, response: aiohttp.ClientResponse) -> None:
        exchange, content = self._exchange, response.content
        while not exchange.hang_up and (chunk := await content.readany()):
            await self._send(exchange.feed(chunk))
            # More may have come during the write. The tap sees only what comes after it starts.
            while not exchange.hang_up and (chunk := content.read_nowait()):
                await self._send(exchange.feed(chunk))
            if not exchange.hang_up:
                await tap(response, self._consumer())
                await self._send(b"")

    def _consumer(self) -> Consumer:
        """Writes straight to the client's socket for as long as that takes it all. Anything else is left to `_send`."""
        exchange, feed, client = self._exchange, self._exchange.feed, self._request.transport
        direct = self._stream is not None and self._stream.headers.get("Transfer-Encoding") == "chunked"

        def consume(chunk: bytes) -> bool:
            if frames := feed(chunk):
                if not direct or client is None or client.get_write_buffer_size() or client.is_closing():
                    self._unsent = frames
                    return False
                client.write(b"%x\r\n%b\r\n" % (len(frames), frames))
            return not exchange.hang_up

        return consume

    async def _send(self, frames: bytes) -> None:
        frames, self._unsent = self._unsent + frames, b""
        if not frames:
            return
        try:
            self._writing = True
            if self._stream is None:
                self._stream = web.StreamResponse(headers=self._headers)
                if self._stream.content_type != _STREAM:
                    self._stream.content_type = _STREAM
                self._stream.headers["X-Accel-Buffering"] = "no"
                await self._stream.prepare(self._request)
            await self._stream.write(frames)
        except ConnectionError:
            raise ClientLeft from None
        finally:
            self._writing = False

    async def _tick(self) -> None:
        with suppress(ClientLeft):
            while True:
                await asyncio.sleep(self._session.tick_seconds)
                if (
                    self._writing or self._unsent
                ):  # it is the client that is slow, so the upstream's silence means nothing
                    self._exchange.excuse_silence()
                    continue
                filler = self._session.tick()
                if self._exchange.hang_up and self._attempt and not self._attempt.expired():
                    self._attempt.reschedule(0)
                await self._send(filler)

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
