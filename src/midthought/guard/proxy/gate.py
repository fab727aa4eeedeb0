"""Turns away what must never reach the upstream."""

from aiohttp import web

from midthought.core.exchange.client_stream import error_body
from midthought.core.policy import words
from midthought.core.servers.address import is_loopback
from midthought.settings import Settings


def refusal(status: int, reason: str) -> web.Response:
    return web.json_response(status=status, body=error_body(words.final(f"midthought: {reason}")))


class Gate:
    def __init__(self, settings: Settings) -> None:
        self._loopback = is_loopback(settings.host)
        self._hosts = {host.lower() for host in settings.allow_hosts}
        self._origins = set(settings.allow_origins)

    def check(self, request: web.BaseRequest) -> web.Response | None:
        if self._is_from_a_page(request):
            return refusal(403, "a web page may not use this guard. To allow one, pass --allow-origins.")
        if self._loopback and not self._knows(request.headers.get("Host", "localhost")):  # a name rebound to loopback
            return refusal(403, "this guard answers only to localhost. To add a name, pass --allow-hosts.")
        if ".." in request.path.replace("\\", "/").split("/"):
            return refusal(400, "a path may not leave the upstream's own.")
        if request.headers.get("Upgrade", "").lower() == "websocket":  # on this status Codex turns to HTTP at once
            return refusal(426, "a WebSocket cannot be guarded. Use HTTP.")
        return None

    def _is_from_a_page(self, request: web.BaseRequest) -> bool:
        if origin := request.headers.get("Origin"):
            return origin not in self._origins
        return request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")

    def _knows(self, host: str) -> bool:
        name = (host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]).lower()
        return name in self._hosts or name == "127.0.0.1" or is_loopback(name)
