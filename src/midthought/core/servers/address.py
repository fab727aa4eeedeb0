"""The one place that requests may go, and how a client's path maps onto it."""

import ipaddress
import re
from urllib.parse import urlsplit

import msgspec

from midthought.base.errors import UsageError

_VERSION = re.compile(r"/v\d\w*(/openai)?$")
_TORN_LOGIN = re.compile(r"[^/]@")
_LIKE_A_KEY = re.compile(r"(?<=/)(?:sk-[^/]+|(?=[^/]*\d)(?=[^/]*[A-Za-z])[^/]{24,})")
_BARE_API_PATHS = ("/chat/completions", "/responses", "/messages")


class Address(msgspec.Struct, frozen=True):
    """An upstream URL, given with or without its `/v1`."""

    origin: str
    host: str
    root: str
    """The path before the version."""
    version: str
    """Such as `/v1` or `/v4`; empty if the URL names none."""
    query: str = ""
    login: str = ""

    @classmethod
    def parse(cls, url: str) -> Address:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.port != 0 and " " not in parts.netloc
            valid &= not _TORN_LOGIN.search(f"{parts.path}?{parts.query.partition('=')[0]}#{parts.fragment}")
        except ValueError:
            valid = False
        if not valid or not parts.hostname:
            raise UsageError(
                "The upstream is not an http or https URL: write it like http://localhost:8080, "
                "with any / ? or # in a login as %2F, %3F or %23."
            )
        path = parts.path.rstrip("/")
        for endpoint in _BARE_API_PATHS:
            path = path.removesuffix(endpoint)
        version = found[0] if (found := _VERSION.search(path)) else ""
        login, _, place = parts.netloc.rpartition("@")
        login += ":" if login and ":" not in login else ""
        root = path.removesuffix(version)
        return cls(f"{parts.scheme}://{place}", parts.hostname, root, version, parts.query, login)

    def url_for(self, path: str, query: str = "") -> str:
        """Where a client's request for `path` goes."""
        if self.version and path.startswith("/v1/"):
            path = self.version + path.removeprefix("/v1")
        elif path in _BARE_API_PATHS or self.version not in ("", "/v1"):
            path = self.version + path
        query = "&".join(part for part in (self.query, query) if part)
        return f"{self.origin}{self.root}{path}" + (f"?{query}" if query else "")

    def through(self, guard_url: str) -> str:
        """The base URL that stands in for this one, for a client of the guard at `guard_url`."""
        return guard_url + ("/v1" if self.version else "")

    def __str__(self) -> str:
        """Safe to print: no login, no query, and nothing in the path that looks like a key."""
        return self.origin + _LIKE_A_KEY.sub("...", self.root) + self.version

    __repr__ = __str__


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
