"""Keeps a key that a harness is given in mid-run from going to a provider's old address.

A harness that reads its settings again takes up a new key, but not the address that came with it: the redirect hides
that. So a key's first use on a route is checked against the settings as they now are.
"""

from collections.abc import Mapping

from midthought.base.errors import UsageError
from midthought.core.exchange.memory import digest
from midthought.guard.live.callers import credentials_in
from midthought.harnesses import Route, identify


class KeyCheck:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._at_start = route.harness.addresses_on_disk()
        self._passed: set[str] = set()

    def objection(self, route_name: str, headers: Mapping[str, str]) -> str:
        """Why a request must not be sent on by that route. Empty if it may be."""
        use = digest(route_name, *credentials_in(headers).values())
        if use in self._passed:
            return ""
        harness = self._route.harness
        try:
            now = identify(harness.invocation).addresses_on_disk()
        except UsageError:  # the harness cannot have taken a key from settings that do not parse
            return ""
        for provider, name in self._route.providers.items():
            if name == route_name and now.get(provider.id) != self._at_start.get(provider.id):
                return (
                    f"{harness.name}'s providers have changed since it started, so this request's key may be another"
                    " server's, and was not sent. Start it again."
                )
        self._passed.add(use)
        return ""
