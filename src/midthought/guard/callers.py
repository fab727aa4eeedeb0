"""Tells who is asking from a request, by what each harness declares about its own."""

import secrets
from collections.abc import Mapping

from midthought import jsonio
from midthought.exchange.memory import Caller, digest
from midthought.harnesses import known_harnesses
from midthought.record import Role
from midthought.wire.request import Request

LABEL_HEADER = "x-midthought-label"
_CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_TRAFFIC = [harness.traffic for harness in known_harnesses()]
_SESSION_HEADERS = [name for traffic in _TRAFFIC for name in traffic.session_headers]
_DELEGATE_HEADERS = [name for traffic in _TRAFFIC for name in traffic.delegate_headers]
_SUMMARY_PHRASES = [traffic.summary_phrase for traffic in _TRAFFIC if traffic.summary_phrase]
_LONGEST_LABEL = 200
_SALT = secrets.token_hex(16)  # so that an identity in a log is no way to test guesses at a key


def caller_of(request: Request, headers: Mapping[str, str], label: str = "") -> Caller:
    """`headers` must ignore case."""
    session = next((headers[name] for name in _SESSION_HEADERS if name in headers), "")
    delegate = next((headers[name] for name in _DELEGATE_HEADERS if name in headers), None)
    label, agent = headers.get(LABEL_HEADER, label)[:_LONGEST_LABEL], headers.get("user-agent", "")
    seat = digest(session, delegate or "") if session else ""
    identity = digest(_SALT, seat, label, *(headers.get(name, "") for name in _CREDENTIAL_HEADERS))
    prompt = None if seat else request.get("system") or request.get("instructions") or _system(request)
    return Caller(
        identity=identity,
        conversation=digest(identity, jsonio.dumps(prompt)),
        session=seat,
        label=label,
        role=_role(request, delegate),
        wants_full_length=any(each.wants_full_length and agent.startswith(each.user_agent) for each in _TRAFFIC),
    )


def credentials_in(headers: Mapping[str, str]) -> dict[str, str]:
    """For probes of the upstream that the request itself goes to."""
    return {name: headers[name] for name in _CREDENTIAL_HEADERS if name in headers}


def _system(request: Request) -> object:
    first = request.item(0)
    return first if first.get("role") in ("system", "developer") else None


def _role(request: Request, delegate: str | None) -> Role:
    last = jsonio.dumps(request.history[-2:])
    if not request.has_tools or any(phrase.encode() in last for phrase in _SUMMARY_PHRASES):
        return Role.SIDE
    return Role.MAIN if delegate is None else Role.DELEGATE
