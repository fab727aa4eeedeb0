"""Keeps a harness from sending its requests for the guard to the user's HTTP proxy."""

from collections.abc import Mapping
lazy from urllib.parse import urlsplit

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_BYPASS_VARIABLES = ("no_proxy", "NO_PROXY")


def bypass_for(guard_url: str, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to add to `env`. Programs differ in which spelling they read, so both get the whole list."""
    if not any(value for name, value in env.items() if name.lower() in _PROXY_VARIABLES):
        return {}
    hosts = [host for name in _BYPASS_VARIABLES for host in env.get(name, "").replace(",", " ").split()]
    if "*" in hosts:  # Some programs honour the wildcard only when it stands alone.
        return dict.fromkeys(_BYPASS_VARIABLES, "*")
    hosts.append(urlsplit(guard_url).hostname or "")
    return dict.fromkeys(_BYPASS_VARIABLES, ",".join(dict.fromkeys(hosts)))
