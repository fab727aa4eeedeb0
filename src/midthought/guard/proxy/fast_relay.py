"""Relays a stream from inside the socket's own callback.

A token is a few hundred bytes, and waking a task for each one costs as much as the two system calls that move it.
"""

import asyncio
from collections.abc import Callable
from typing import Any

import aiohttp

Consumer = Callable[[bytes], bool]
"""Takes a chunk of the body, and says whether it wants another."""


async def fast_relay(response: aiohttp.ClientResponse, consume: Consumer) -> None:
    """Returns when `consume` has had enough, or when the body has ended or broken. Reading on tells which."""
    connection = response.connection
    is_plain = "Content-Encoding" not in response.headers  # inflating pauses until a task reads
    if is_plain and connection and connection.transport and not connection.transport.is_closing():
        chunked = response.headers.get("Transfer-Encoding") == "chunked"
        protocol = _Interceptor(connection.transport, response.content, consume, chunked)
        try:
            await protocol.done
        finally:
            protocol.leave()


class _Interceptor(asyncio.Protocol):
    """Stands in front of aiohttp's protocol, which still sees everything that changes the connection's state."""

    def __init__(
        self, transport: asyncio.Transport, body: aiohttp.StreamReader, consume: Consumer, chunked: bool
    ) -> None:
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._transport = transport
        self._inner: Any = transport.get_protocol()
        self._body = body
        self._consume = consume
        self._chunked = chunked
        self._between_chunks = False
        self._intercepting = True
        transport.set_protocol(self)

    def data_received(self, data: bytes) -> None:
        try:
            inside = data[data.find(b"\r\n") + 2 : -2]
            is_one_chunk = self._chunked and inside and data == b"%x\r\n%b\r\n" % (len(inside), inside)
            # A whole HTTP chunk leaves the parser where it was, so once in step the parser need not see it.
            if not (is_one_chunk and self._between_chunks):
                self._inner.data_received(data)
                parsed = b"".join(iter(self._body.read_nowait, b""))  # a read can let the parser go on
                self._between_chunks, inside = bool(is_one_chunk) and parsed == inside, parsed
                if self._body.is_eof():
                    self._consume(inside)
                    return self.leave()
            if inside and not self._consume(inside):
                self.leave()
        except Exception as error:
            if not self.done.done():
                self.done.set_exception(error)
            self.leave()

    def eof_received(self) -> bool | None:
        self.leave()
        keep_open: bool | None = self._inner.eof_received()
        return keep_open

    def connection_lost(self, exc: Exception | None) -> None:
        self.leave()
        self._inner.connection_lost(exc)

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()

    def leave(self) -> None:
        if self._intercepting and self._transport.get_protocol() is self:
            self._transport.set_protocol(self._inner)
        self._intercepting = False
        if not self.done.done():
            self.done.set_result(None)
