"""Keeps a key from going to a server that a redirect has put in the place of its own.

A harness that reads its settings again takes up a new key, but not the address that came with it: the redirect hides
that. So a key's first use on a route is checked against the settings as they now are.
"""

import logging
from collections.abc import Mapping

from midthought.base.errors import UsageError
from midthought.core.exchange.memory import digest
from midthought.guard.live.callers import credentials_in
from midthought.harnesses import Route

log = logging.getLogger("midthought")


class KeyCheck:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._at_start = route.harness.addresses_on_disk()
        self._passed: set[str] = set()
        self._has_warned = False

    def withheld(self, route_name: str, headers: Mapping[str, str]) -> list[str]:
        """The headers that hold a key which another service evidently issued."""
        names = []
        for provider in (each for each, name in self._route.providers.items() if name == route_name):
            for name, value in credentials_in(headers).items():
                if value.removeprefix("Bearer ").startswith(provider.foreign_keys):
                    names.append(name)
                    self._warn(provider.id)
        return names

    def _warn(self, variable: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("Another service's key was kept from the upstream. To send it, set %s yourself.", variable)

    def objection(self, route_name: str, headers: Mapping[str, str]) -> str:
        """Why a request must not be sent on by that route. Empty if it may be."""
        use = digest(route_name, *credentials_in(headers).values())
        if use in self._passed:
            return ""
        harness = self._route.harness
        try:
            now = harness.read_again().addresses_on_disk()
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
