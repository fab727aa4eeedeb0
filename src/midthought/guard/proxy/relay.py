"""Forwards a request that is not a turn, byte for byte in both directions."""

from aiohttp import web

from midthought.core.exchange.client_stream import error_body
from midthought.core.policy import words
from midthought.guard.proxy import headers, upstream_client
from midthought.guard.proxy.upstream_client import UpstreamClient


async def relay(
    request: web.BaseRequest, upstream: UpstreamClient, path: str, body: bytes | None = None
) -> web.StreamResponse:
    """Passes a request and its reply through unread. `body` is given if it has already been read."""
    data = request.content if body is None and request.body_exists else body
    sent, url = headers.for_upstream(request.headers, same_body=True), request.rel_url
    try:
        response = await upstream.request(
            request.method,
            path,
            url.raw_query_string,
            sent,
            data,
            pooled=data is not request.content,
            decode=False,
        )
    except upstream_client.ERRORS as error:
        return web.json_response(status=502, body=error_body(words.retryable(upstream.explain(error))))
    stream = web.StreamResponse(status=response.status, headers=headers.for_client(response.headers, same_body=True))
    try:
        await stream.prepare(request)
        async for chunk in response.content.iter_any():
            await stream.write(chunk)
    except upstream_client.ERRORS:
        if request.transport:  # a broken body must not look like a whole one
            request.transport.close()
    finally:
        response.close()
    return stream
