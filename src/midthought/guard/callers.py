"""Tells who is asking from a request, by what each harness declares about its own."""

import secrets
from collections.abc import Mapping

from midthought.exchange.memory import Caller, digest
from midthought.harnesses import known_harnesses
from midthought.harnesses.base import Traffic
from midthought.record import Role
from midthought.wire.request import Request

LABEL_HEADER = "x-midthought-label"
_CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_TRAFFIC = [harness.traffic for harness in known_harnesses()]
_SESSION_HEADERS = [name for traffic in _TRAFFIC for name in traffic.session_headers]
_DELEGATE_HEADERS = [name for traffic in _TRAFFIC for name in traffic.delegate_headers]
_SUMMARY_PHRASES = [traffic.summary_phrases for traffic in _TRAFFIC if traffic.summary_phrases]
_ANY_OTHER = Traffic()
_RETRY_HEADER = "x-stainless-retry-count"
_LONGEST_LABEL = 200
_SALT = secrets.token_hex(16)  # so that an identity in a log is no way to test guesses at a key


def caller_of(request: Request, headers: Mapping[str, str], label: str = "", one_agent: bool = False) -> Caller:
    """`headers` must ignore case. With `one_agent`, nobody but one harness uses the guard."""
    session = next((headers[name] for name in _SESSION_HEADERS if name in headers), "")
    delegate = next((headers[name] for name in _DELEGATE_HEADERS if name in headers), None)
    label, agent = headers.get(LABEL_HEADER, label)[:_LONGEST_LABEL], headers.get("user-agent", "")
    seat = digest(session, delegate or "") if session else ""
    traffic = next((each for each in _TRAFFIC if agent.startswith(each.user_agent)), _ANY_OTHER)
    return Caller(
        identity=digest(_SALT, seat, label, *(headers.get(name, "") for name in _CREDENTIAL_HEADERS)),
        session=seat,
        label=label,
        role=_role(request, delegate),
        is_one_agent=one_agent or bool(seat),
        retries=headers.get(_RETRY_HEADER, "0") != "0",
        wants_full_length=traffic.wants_full_length,
        needs_events=traffic.needs_events,
        delta_patience=traffic.delta_patience,
    )


def credentials_in(headers: Mapping[str, str]) -> dict[str, str]:
    """For probes of the upstream that the request itself goes to."""
    return {name: headers[name] for name in _CREDENTIAL_HEADERS if name in headers}


def _role(request: Request, delegate: str | None) -> Role:
    if not request.has_tools or any(all(each in request.user_text for each in phrases) for phrases in _SUMMARY_PHRASES):
        return Role.SIDE
    return Role.MAIN if delegate is None else Role.DELEGATE
