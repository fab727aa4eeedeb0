"""Reads a server's error: what it objects to, and the limits that it names."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from midthought.base import jsonio
from midthought.core.servers.known import KNOWN

_LONGEST_MESSAGE = 2_000

# A gateway passes on the errors of whatever is behind it, so every server's phrases are tried on every error.
_MAX_CAP = [pattern for profile in KNOWN for pattern in profile.errors.max_cap]
_CAP_BOUND = [pattern for profile in KNOWN for pattern in profile.errors.cap_bound]
_ALLOWANCE = [pattern for profile in KNOWN for pattern in profile.errors.allowance]
_WINDOW = [pattern for profile in KNOWN for pattern in profile.errors.window]
_OVERFLOW, _COUNTS_CAP, _CAP_HIT, _REFUSAL, _BROKEN_CALL = (
    re.compile("|".join(pattern for profile in KNOWN for pattern in getattr(profile.errors, kind)), re.IGNORECASE)
    for kind in ("overflow", "counts_cap", "cap_hit", "refusal", "broken_call")
)
_PREFILL = re.compile(r"prefill|prefix|\bpartial|continue_final|generation_prompt|(last|final) message|jinja", re.I)
_CLIENT_FAULT = re.compile(r"^4(?!08|09|29)\d\d\b|invalid_|authentication|permission|not_found|quota|policy|content_f")


class UpstreamError(msgspec.Struct, frozen=True, kw_only=True):
    message: str
    retryable: bool
    status: int | None = None
    """200 for an error inside a stream, and None if there was no answer at all."""
    in_stream: bool = False
    retry_after: float | None = None
    ours: bool = False
    """We wrote the message, so it is safe to store."""
    overflow: bool = False
    counts_cap: bool = False
    """It was the prompt and the cap together that did not fit."""
    cap_hit: bool = False
    refusal: bool = False
    broken_call: bool = False
    about_prefill: bool = False
    about_signature: bool = False
    max_cap: int | None = None
    excess: int | None = None
    """By how many tokens the request is over a rate limit."""
    window: int | None = None
    fields: jsonio.Json = {}
    """The server's own error object. A client may act on any of it."""

    @property
    def summary(self) -> str:
        """The error in our own words, for the journal. A server's can quote a key or a prompt."""
        if self.overflow:
            return "the prompt and cap do not fit the window"
        if self.max_cap:
            return f"the server allows a cap of {self.max_cap:,}"
        if self.status not in (None, 200):
            return f"HTTP {self.status}"
        return self.message if self.ours else "an error in the stream"


def from_response(status: int, body: bytes, retry_after: float | None = None) -> UpstreamError:
    try:
        error = jsonio.loads(body)
    except ValueError:
        error = body.decode(errors="replace")
    found = _read(error, is_retryable(status))
    return msgspec.structs.replace(found, status=status, retry_after=retry_after)


def is_retryable(status: int) -> bool:
    return status in (200, 408, 409, 429) or status >= 500


def from_event(error: object) -> UpstreamError:
    """The error in a stream's event.

    An error inside a stream has no status, so it is retryable unless it blames the request.
    """
    return msgspec.structs.replace(_read(error, None), status=200, in_stream=True)


def seconds_to_wait(headers: Mapping[str, str]) -> float | None:
    value = headers.get("Retry-After", "")
    return float(value) if re.fullmatch(r"\d{1,9}(\.\d+)?", value) else None


def _read(error: Any, retryable: bool | None) -> UpstreamError:
    error = error[0] if isinstance(error, list) and error else error
    while isinstance(error, dict) and error.get("error"):
        error = error["error"]
    fields = error if isinstance(error, dict) else {"message": error}
    message = str(fields.get("message") or fields.get("detail") or error)[:_LONGEST_MESSAGE]
    labels = f"{fields.get('code')} {fields.get('type')}"
    kinds = " ".join(str(entry["error_type"]) for entry in jsonio.objects(fields) if "error_type" in entry)
    said = f"{labels} {kinds} {message}"
    is_refusal = bool(_REFUSAL.search(said))
    window = _first(_WINDOW, message)
    exclusive = _first(_CAP_BOUND, message)
    limit = exclusive - 1 if exclusive else _first(_MAX_CAP, message)
    over = next((found for pattern in _ALLOWANCE if (found := re.search(pattern, message))), None)
    return UpstreamError(
        message=message,
        retryable=not (is_refusal or _CLIENT_FAULT.search(labels)) if retryable is None else retryable,
        overflow=bool(window or _OVERFLOW.search(said)),
        counts_cap=bool(_COUNTS_CAP.search(said)),
        cap_hit=bool(_CAP_HIT.search(said)),
        refusal=is_refusal,
        broken_call=bool(_BROKEN_CALL.search(said)),
        about_prefill=bool(_PREFILL.search(message)),
        max_cap=limit if not window and "token" in f"{message} {fields.get('param')}".lower() else None,
        excess=max(int(over[2]) - int(over[1]), 0) if over else None,
        about_signature="signature" in message,
        window=window,
        fields=fields if isinstance(error, dict) else {},
    )


def _first(patterns: list[str], message: str) -> int | None:
    return next((int(found[1]) for pattern in patterns if (found := re.search(pattern, message))), None)
