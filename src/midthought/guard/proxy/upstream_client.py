"""The connection to one upstream."""

import asyncio
import base64
import os
import ssl
import urllib.request
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_to_bytes

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from midthought.core.servers.address import Address, is_loopback
from midthought.harnesses import known_harnesses

MAX_WHOLE_BODY = 256 * 2**20
LONGEST_HEADER = 2**20
ERRORS = (aiohttp.ClientError, OSError, TimeoutError)
CANNOT_CONNECT = aiohttp.ClientConnectorError
_CONNECT_SECONDS = 30
_CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_STALE = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)


class UpstreamClient:
    def __init__(self, address: Address, environment: Mapping[str, str] = os.environ) -> None:
        self.address = address
        trust = _trusted(environment) if address.origin.startswith("https:") else True
        self._proxy = _system_proxy(address)
        self._pooled = _session(aiohttp.TCPConnector(limit=0, ssl=trust))
        self._unpooled = _session(aiohttp.TCPConnector(limit=0, ssl=trust, force_close=True))

    async def close(self) -> None:
        await asyncio.gather(self._pooled.close(), self._unpooled.close())

    async def request(
        self, method: str, path: str, query: str, headers: CIMultiDict[str], body: Any, *, pooled: bool, decode: bool
    ) -> aiohttp.ClientResponse:
        """`pooled` needs a body that can be sent twice, because the server may have closed an idle connection."""
        # As in the SDKs' HTTP libraries, a login in the URL takes the place of their key.
        if self.address.login and not headers.get("Authorization", "").startswith("Basic "):
            headers["Authorization"] = f"Basic {base64.b64encode(unquote_to_bytes(self.address.login)).decode()}"
        url = URL(self.address.url_for(path, query), encoded=True)
        options: dict[str, Any] = {"headers": headers, "data": body, "proxy": self._proxy, "auto_decompress": decode}
        if pooled:
            try:
                return await self._pooled.request(method, url, allow_redirects=False, **options)
            except CANNOT_CONNECT:
                raise
            except _STALE:
                pass
        return await self._unpooled.request(method, url, allow_redirects=False, **options)

    def explain(self, error: BaseException) -> str:
        """The error in our own words. The library's own message can quote the URL, secrets and all."""
        if isinstance(error, aiohttp.ClientSSLError):
            fix = "name its certificate authority in SSL_CERT_FILE, or use http:// if it has none"
        elif isinstance(error, aiohttp.ClientConnectorDNSError):
            fix = "check the host name in --upstream"
        else:
            fix = "start the model server, or correct --upstream"
        return f"Cannot reach the upstream at {self.address}: {fix}."


async def read_whole(response: aiohttp.ClientResponse, limit: int = MAX_WHOLE_BODY) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise aiohttp.ClientPayloadError("the body is too large")
    return bytes(body)


def _session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        max_field_size=LONGEST_HEADER,
        max_line_size=LONGEST_HEADER,
    )


def _trusted(environment: Mapping[str, str]) -> ssl.SSLContext:
    """The system's authorities, and those that any harness or SDK has been told of."""
    context = ssl.create_default_context()
    declared = (name for harness in known_harnesses() for name in harness.certificate_variables)
    for path in filter(None, map(environment.get, (*_CA_VARIABLES, *declared))):
        with suppress(OSError):  # the harness goes on without it too
            context.load_verify_locations(path)
    return context


def _system_proxy(address: Address) -> str | None:
    """The web proxy for this URL. Looked up once. aiohttp's own lookup would also send credentials from `.netrc`."""
    if is_loopback(address.host) or urllib.request.proxy_bypass(address.host):
        return None
    return urllib.request.getproxies().get(address.origin.partition(":")[0])
