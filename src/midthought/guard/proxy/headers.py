"""Which headers cross the guard."""

from collections.abc import Mapping

from multidict import CIMultiDict

from midthought.guard.live.callers import OUR_HEADERS

_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"}
    | {"te", "trailer", "transfer-encoding", "upgrade"}
)
_NOT_FOR_UPSTREAM = _HOP_BY_HOP | {"host", "expect", *OUR_HEADERS}
_OF_THE_BODY = frozenset({"content-length", "content-encoding"})


def for_upstream(headers: Mapping[str, str], same_body: bool) -> CIMultiDict[str]:
    return _without(headers, _NOT_FOR_UPSTREAM if same_body else _NOT_FOR_UPSTREAM | _OF_THE_BODY)


def for_client(headers: Mapping[str, str], same_body: bool) -> CIMultiDict[str]:
    return _without(headers, _HOP_BY_HOP if same_body else _HOP_BY_HOP | _OF_THE_BODY)


def _without(headers: Mapping[str, str], names: frozenset[str]) -> CIMultiDict[str]:
    if named := headers.get("Connection"):
        names |= {name.strip() for name in named.lower().split(",")}
    return CIMultiDict([(name, value) for name, value in headers.items() if name.lower() not in names])
