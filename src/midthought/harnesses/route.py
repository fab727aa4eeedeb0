"""Which providers go through the guard.

A harness sends a provider's key wherever that provider's URL points, and the guard has one upstream. So a provider is
redirected only if it was already at that upstream.
"""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from midthought.errors import UsageError
from midthought.harnesses.base import Harness, Provider
from midthought.harnesses.invocation import Invocation
from midthought.harnesses.web_proxy import bypass_for
from midthought.servers.address import Address

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Route(msgspec.Struct, frozen=True):
    harness: Harness
    upstream: str
    providers: list[Provider]

    @classmethod
    def find(cls, harness: Harness, upstream: str | None) -> "Route":
        """The route to `upstream`, or else to the provider that the harness would start with."""
        harness.check_can_redirect()
        if upstream is None:
            selected = harness.selected()
            _ = selected.address
            return cls(harness, selected.url, [selected])
        wanted = Address.parse(upstream)
        candidates = harness.providers(upstream)
        found = [provider for provider in candidates if is_at(provider, wanted)]
        if not found:
            raise UsageError(_no_provider_there(harness, wanted, candidates))
        # A login or a query is lost when the harness's URL is replaced, so the guard's has to carry it.
        own = _extras(found[0].address)
        kept = [provider for provider in found if _extras(provider.address) == own]
        return cls(harness, found[0].url if any(own) and not any(_extras(wanted)) else upstream, kept)

    def urls(self, guard_url: str) -> dict[str, str]:
        return {provider.id: provider.address.through(guard_url) for provider in self.providers}

    def through(self, guard_url: str, scratch: Path) -> Invocation:
        redirected = self.harness.redirect(self.urls(guard_url), scratch)
        return redirected.with_variables(bypass_for(guard_url, redirected.env))


def is_at(provider: Provider, upstream: Address) -> bool:
    with suppress(UsageError):
        return _place(provider.address) == _place(upstream)
    return False


def _place(address: Address) -> tuple[object, ...]:
    origin = urlsplit(address.origin)
    host = "localhost" if address.host in _THIS_MACHINE else address.host
    port = origin.port or (443 if origin.scheme == "https" else 80)
    return origin.scheme, host, port, address.root, address.version or "/v1"


def _extras(address: Address) -> tuple[str, str]:
    return address.login, address.query


def _no_provider_there(harness: Harness, wanted: Address, candidates: list[Provider]) -> str:
    places = []
    for provider in candidates:
        with suppress(UsageError):
            places.append(f"{provider.id} is {provider.address}")
    return (
        f"{harness.name} has no provider at {wanted} ({'; '.join(places) or 'it has none'}), and redirecting another"
        " would send its key there. Give it that base URL first, or name the server that it uses."
    )
