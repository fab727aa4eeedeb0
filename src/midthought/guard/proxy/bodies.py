"""Reads a request's body, within a limit that also holds once it is inflated."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable
from compression import zstd

from aiohttp import web

MAX_REQUEST = 128 * 2**20

_INFLATERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": lambda body, most: gzip.GzipFile(fileobj=io.BytesIO(body)).read(most),
    "deflate": lambda body, most: zlib.decompressobj().decompress(body, most),
    "zstd": lambda body, most: zstd.ZstdFile(io.BytesIO(body)).read(most),
}


class TooLarge(Exception):
    def __init__(self) -> None:
        super().__init__(f"the request is larger than {MAX_REQUEST // 2**20} MB.")


async def read(request: web.BaseRequest) -> bytes:
    chunks: list[bytes] = []
    size = 0
    while (request.content_length or size) <= MAX_REQUEST:
        chunk = await request.content.readany()
        if not chunk:
            return b"".join(chunks)
        chunks.append(chunk)
        size += len(chunk)
    raise TooLarge


async def decoded(body: bytes, encoding: str) -> bytes:
    """Raises ValueError for a body that is not what its `Content-Encoding` says."""
    inflate = _INFLATERS.get(encoding.strip().lower().removeprefix("x-"))
    if inflate is None:
        return body
    try:
        plain = await asyncio.to_thread(inflate, body, MAX_REQUEST + 1)
    except OSError, EOFError, zlib.error, zstd.ZstdError:
        raise ValueError("the body does not inflate") from None
    if len(plain) > MAX_REQUEST:
        raise TooLarge
    return plain
