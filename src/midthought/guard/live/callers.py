"""Tells who is asking from a request, by what each harness declares about its own."""

import re
import secrets
from collections.abc import Mapping

import msgspec

from midthought.base import jsonio
from midthought.core.exchange.memory import Caller, digest
from midthought.core.record import Role
from midthought.core.wire.request import Request
from midthought.harnesses import known_harnesses
from midthought.harnesses.base import SESSION_HEADER, Traffic

LABEL_HEADER = "x-midthought-label"
OUR_HEADERS = (LABEL_HEADER, SESSION_HEADER)
"""They are for the guard, and do not go upstream."""
_CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_TRAFFIC = [harness.traffic for harness in known_harnesses()]
_SESSION_HEADERS = [SESSION_HEADER, *(name for traffic in _TRAFFIC for name in traffic.session_headers)]
_DELEGATE_HEADERS = [name for traffic in _TRAFFIC for name in traffic.delegate_headers]
_ANY_OTHER = Traffic()
_LONGEST_LABEL = 200
_OPENING_BYTES = 256
_SALT = secrets.token_hex(16)  # so that an identity in a log is no way to test guesses at a key


def caller_of(request: Request, headers: Mapping[str, str], label: str = "", sole: Traffic | None = None) -> Caller:
    """Who sent a request. `headers` must ignore case. `sole` is given if only that one harness uses the guard."""
    session = next((headers[name] for name in _SESSION_HEADERS if name in headers), "")
    delegate = next((headers[name] for name in _DELEGATE_HEADERS if name in headers), None)
    label, agent = headers.get(LABEL_HEADER, label)[:_LONGEST_LABEL], headers.get("user-agent", "")
    seat = digest(session, delegate or "") if session else ""
    credentials = digest(*(headers.get(name, "") for name in _CREDENTIAL_HEADERS))
    opening = _opening(request)
    traffic = next((each for each in _TRAFFIC if each.recognises(agent, opening)), sole or _ANY_OTHER)
    return Caller(
        identity=digest(_SALT, seat, label, credentials),
        credentials=credentials,
        session=seat,
        label=label,
        role=_role(request, headers, delegate, traffic, opening),
        is_one_agent=sole is not None or bool(seat),
        retries=int(_number(headers, "x-stainless-retry-count") or 0),
        read_timeout=_number(headers, "x-stainless-read-timeout") or _number(headers, "x-stainless-timeout"),
        wants_full_length=traffic.wants_full_length,
        needs_events=traffic.needs_events,
        delta_patience=traffic.delta_patience,
        give_up_status=traffic.give_up_status,
    )


def credentials_in(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers that hold a key. They may go only to the upstream that the request itself goes to."""
    return {name: headers[name] for name in _CREDENTIAL_HEADERS if name in headers}


def _number(headers: Mapping[str, str], name: str) -> float | None:
    value = headers.get(name)
    return float(value) if value and re.fullmatch(r"\d{1,9}(\.\d+)?", value) else None


def _opening(request: Request) -> bytes:
    """The start of the first message, undecoded: on Chat, that of the system prompt."""
    first = request.history[0] if request.history else None
    return bytes(memoryview(first if isinstance(first, msgspec.Raw) else jsonio.dumps(first))[:_OPENING_BYTES])


def _role(request: Request, headers: Mapping[str, str], delegate: str | None, own: Traffic, opening: bytes) -> Role:
    if not (request.has_tools or own.acts_in_text) or any(phrase in opening for phrase in own.side_prompts):
        return Role.SIDE
    if own.side_tools and own.side_tools.issuperset(request.tools):
        return Role.SIDE
    if _asks_for_summary(request, headers, own):
        return Role.SIDE
    return Role.MAIN if delegate is None else Role.DELEGATE


def _asks_for_summary(request: Request, headers: Mapping[str, str], own: Traffic) -> bool:
    """Whether a harness asks for a summary in its own words. In another's request they may be a command's output."""
    return any(
        all(phrase in request.user_text for phrase in traffic.summary_phrases)
        for traffic in _TRAFFIC
        if traffic.summary_phrases and (traffic is own or any(name in headers for name in traffic.session_headers))
    )
