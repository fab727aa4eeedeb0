"""Which upstream a path leads to. A request goes to the one that it names, or to none."""

import asyncio
from collections.abc import Mapping
from urllib.parse import unquote

import msgspec

from midthought.guard.live.upstream import Upstream
from midthought.guard.proxy.probing import Prober
from midthought.guard.proxy.upstream_client import UpstreamClient
from midthought.settings import ROUTE_PREFIX


class Destination(msgspec.Struct, frozen=True):
    name: str
    client: UpstreamClient
    prober: Prober


class Routes:
    def __init__(self, upstreams: Mapping[str, Upstream], environment: Mapping[str, str]) -> None:
        self._upstreams = upstreams
        self._environment = environment
        self._opened: dict[str, Destination] = {}
        if "" in upstreams:  # the others wait until they are used, since loading certificates is slow
            self._open("")

    def find(self, path: str) -> tuple[Destination, str] | None:
        """Where a request goes, and its path there."""
        name = ""
        if path.startswith(ROUTE_PREFIX):
            name, _, rest = path.removeprefix(ROUTE_PREFIX).partition("/")
            if not name:
                return None
            path = f"/{rest}"
        elif self._is_meant_for_another(path):
            return None
        return (self._opened.get(name) or self._open(name), path) if name in self._upstreams else None

    def _is_meant_for_another(self, path: str) -> bool:
        """Whether the path names another upstream.

        A mistyped route, such as `//to/NAME`, `/v1/to/NAME` or `/NAME/v1`, must not take its key to the root.
        """
        parts = [part for part in unquote(path).lower().split("/") if part]
        names = {name.lower() for name in self._upstreams}
        return "to" in parts or (parts[1:2] == ["v1"] and parts[0] in names)

    def __str__(self) -> str:
        return ", ".join(ROUTE_PREFIX + name if name else "/" for name in self._upstreams)

    async def close(self) -> None:
        await asyncio.gather(*(each.prober.close() for each in self._opened.values()))
        await asyncio.gather(*(each.client.close() for each in self._opened.values()))

    def _open(self, name: str) -> Destination:
        upstream = self._upstreams[name]
        client = UpstreamClient(upstream.address, self._environment)
        return self._opened.setdefault(name, Destination(name, client, Prober(upstream, client)))
