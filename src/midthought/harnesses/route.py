"""Which providers go through the guard, and by which of its routes.

A harness sends a provider's key wherever that provider's URL points. So a provider is only ever redirected to a route
whose upstream is the address that it already had.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
lazy from urllib.parse import urlsplit

import msgspec

from midthought.base.errors import UsageError
from midthought.harnesses.base import Harness, Provider
from midthought.harnesses.invocation import Invocation
lazy from midthought.core.servers.address import Address
lazy from midthought.harnesses.web_proxy import bypass_for
lazy from midthought.settings import route_url

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Route(msgspec.Struct, frozen=True):
    harness: Harness
    upstream: str
    """The one at the guard's root."""
    providers: dict[Provider, str]
    """Each that is redirected, with the name of its route. That of the root is empty."""
    unguarded: list[Provider]

    @classmethod
    def find(cls, harness: Harness, upstream: str | None) -> Route:
        """The root is `upstream`, or else the provider that the harness would start with."""
        harness.check_can_redirect()
        if upstream is None:
            at_root = [harness.selected().guardable()]
            upstream, candidates = at_root[0].url, harness.providers(None)
            _ = at_root[0].address
        else:
            candidates = harness.providers(upstream)
            upstream, at_root = _providers_at(harness, upstream, candidates)
        routes, unguarded = dict.fromkeys(at_root, ""), []
        for provider in map(_checked, candidates):
            if any(provider.id == each.id for each in routes):
                continue
            if provider.obstacle:
                unguarded.append(provider)
            elif is_at(provider, root := at_root[0].address) and _extras(provider.address) == _extras(root):
                routes[provider] = ""
            else:
                routes[provider] = _unused_name(provider.id, routes.values())
        return cls(harness, upstream, routes, unguarded)

    @property
    def upstreams(self) -> dict[str, str]:
        """Those that have a name."""
        return {name: provider.url for provider, name in self.providers.items() if name}

    def urls(self, guard_url: str) -> dict[str, str]:
        return {each.id: each.address.through(route_url(guard_url, name)) for each, name in self.providers.items()}

    def through(self, guard_url: str, scratch: Path) -> Invocation:
        redirected = self.harness.redirect(self.urls(guard_url), scratch)
        return redirected.with_variables(bypass_for(guard_url, redirected.env))

    def notices(self, guard_url: str) -> list[str]:
        """What the user must know before the command starts."""
        unguarded = (f"the provider `{each.id}` is not guarded, since {each.obstacle}." for each in self.unguarded)
        return [*filter(None, [self.harness.announce(self.urls(guard_url))]), *unguarded]


def _providers_at(harness: Harness, upstream: str, candidates: list[Provider]) -> tuple[str, list[Provider]]:
    wanted = Address.parse(upstream)
    found = [provider for provider in candidates if not provider.obstacle and is_at(provider, wanted)]
    if not found:
        raise UsageError(_no_provider_there(harness, wanted, candidates))
    # A login or a query is lost when the harness's URL is replaced, so the guard's has to carry it.
    own = _extras(found[0].address)
    kept = [provider for provider in found if _extras(provider.address) == own]
    return found[0].url if any(own) and not any(_extras(wanted)) else upstream, kept


def _checked(provider: Provider) -> Provider:
    with suppress(UsageError):
        if "{" not in provider.address.url_for(""):  # a blank that only the harness can fill
            return provider
    return Provider(provider.id, "", provider.obstacle or "its settings give no http or https base URL")


def _unused_name(wanted: str, taken: Collection[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9_]+", "-", wanted).strip("-") or "provider"
    while name in taken:
        name += "_"
    return name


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
