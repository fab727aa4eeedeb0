"""Reads a server's error: what it objects to, and the limits that it names."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from midthought import jsonio

_LONGEST_MESSAGE = 2_000

# Each has one group, the largest cap allowed.
_MAX_CAP = (
    r"cannot be greater than \D*(\d+)",  # vLLM
    r"supports at most (\d+) completion tokens",  # SGLang, OpenAI
    r"max_tokens: \d+ > (\d+)",  # Anthropic
    r"Expected a value <= (\d+)",  # OpenAI
    r"\[1, ?(\d+)\]",  # DeepSeek, Z.ai, DashScope
    r"less than or equal to `?(\d+)",  # servers that validate with a schema
)
_MAX_CAP_EXCLUSIVE = r"to (\d+) \(exclusive\)"  # Gemini
# Each has one group, the window.
_WINDOW = (
    r"maximum context length (?:is|of) (\d+)",  # OpenAI, DeepSeek, SGLang, vLLM, OpenRouter
    r"exceed context limit: \d+ \+ \d+ > (\d+)",  # Anthropic
    r"prompt is too long: \d+ tokens > (\d+)",  # Anthropic
    r"exceeded model token limit: (\d+)",  # Kimi
    r"available context size \((\d+) tokens\)",  # llama.cpp
    r"Range of input length should be \[1, ?(\d+)\]",  # DashScope
)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|prompt is too long|exceeds the context window|^1261\b"
    r"|maximum context length|context length of only|input token count.*exceeds|prompt exceeds max length",
    re.IGNORECASE,
)
_BROKEN_CALL = re.compile(r"(failed to parse|error parsing) (tool call|input at pos)|invalid tool call arg", re.I)
_PREFILL = re.compile(r"prefill|prefix|\bpartial|continue_final|generation_prompt|(last|final) message|jinja", re.I)
_CLIENT_FAULT = re.compile(r"^4(?!08|09|29)\d\d\b|invalid_|authentication|permission|not_found|quota|policy|content_f")


class Complaint(msgspec.Struct, frozen=True, kw_only=True):
    message: str
    retryable: bool
    ours: bool = False
    """We wrote the message, so it is safe to store."""
    overflow: bool = False
    broken_call: bool = False
    about_prefill: bool = False
    max_cap: int | None = None
    window: int | None = None


def from_response(status: int, body: bytes) -> Complaint:
    try:
        error = jsonio.loads(body)
    except ValueError:
        error = body.decode(errors="replace")
    return _read(error, status in (200, 408, 409, 429) or status >= 500)


def from_event(error: object) -> Complaint:
    """An error inside a stream has no status, so it is retryable unless it blames the request."""
    return _read(error, None)


def seconds_to_wait(headers: Mapping[str, str]) -> float | None:
    value = headers.get("Retry-After", "")
    return float(value) if re.fullmatch(r"\d{1,9}(\.\d+)?", value) else None


def _read(error: Any, retryable: bool | None) -> Complaint:
    error = error[0] if isinstance(error, list) and error else error
    while isinstance(error, dict) and error.get("error"):
        error = error["error"]
    fields = error if isinstance(error, dict) else {"message": error}
    message = str(fields.get("message") or fields.get("detail") or error)[:_LONGEST_MESSAGE]
    labels = f"{fields.get('code')} {fields.get('type')}"
    window = _first(_WINDOW, message)
    exclusive = _first((_MAX_CAP_EXCLUSIVE,), message)
    limit = exclusive - 1 if exclusive else _first(_MAX_CAP, message)
    return Complaint(
        message=message,
        retryable=not _CLIENT_FAULT.search(labels) if retryable is None else retryable,
        overflow=bool(window or _OVERFLOW.search(f"{labels} {message}")),
        broken_call=bool(_BROKEN_CALL.search(message)),
        about_prefill=bool(_PREFILL.search(message)),
        max_cap=limit if not window and "token" in f"{message} {fields.get('param')}".lower() else None,
        window=window,
    )


def _first(patterns: tuple[str, ...], message: str) -> int | None:
    return next((int(found[1]) for pattern in patterns if (found := re.search(pattern, message))), None)
