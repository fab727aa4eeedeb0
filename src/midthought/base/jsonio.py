"""JSON in and out: msgspec for speed, and the standard library for what msgspec refuses.

Harnesses write half an emoji (a lone surrogate) into requests and files, and msgspec rejects it.
"""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

Json = dict[str, Any]

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def loads(data: bytes | str | msgspec.Raw) -> Any:
    """Raises ValueError for anything that is not JSON."""
    try:
        return _decode(data)
    except ValueError, RecursionError:
        try:
            return json.loads(data if isinstance(data, str) else bytes(data))
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


def loads_object(data: bytes | str) -> Json | None:
    """The JSON object in `data`, or None if it holds anything else."""
    try:
        value = loads(data)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def dumps(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":"), default=_plain).encode()


def _plain(value: object) -> Any:
    return loads(value) if isinstance(value, msgspec.Raw) else msgspec.to_builtins(value)


def merged(base: Json, patch: Json) -> Json:
    """`base` with `patch` laid over it, object by object. Neither is changed."""
    result = dict(base)
    for key, value in patch.items():
        old = result.get(key)
        result[key] = merged(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
    return result


def objects(value: Any) -> Iterator[Json]:
    """Every object inside `value`, at any depth."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def nested(path: tuple[str, ...], value: Any) -> Json:
    return {path[0]: nested(path[1:], value) if path[1:] else value}
