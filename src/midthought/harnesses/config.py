"""Reads harnesses' configuration files. They hold keys, so no message quotes their text."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from midthought import jsonio
from midthought.errors import UsageError
from midthought.jsonio import Json

Parser = Callable[[str], Any]


def jsonc(text: str) -> Any:
    """JSON with comments and trailing commas."""
    try:
        return json.loads(text)
    except ValueError:
        import json5  # Slow to import and to run, and most files do not need it.

        return json5.loads(text)


def read(path: Path, parser: Parser = json.loads) -> Json:
    """The table in a file. One that is missing or blank is an empty table."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    return parse(text, str(path), parser)


def parse(text: str, source: str, parser: Parser = json.loads) -> Json:
    try:
        value = parser(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        line = re.search(r"(?:line |<string>:)(\d+)", str(error))
        kind = "TOML" if parser is tomllib.loads else "JSON"
        where = f"line {line[1]}" if line else "it"
        raise UsageError(f"{source} is not valid {kind} in UTF-8: fix {where}, then run again.") from None
    if not isinstance(value, dict):
        raise UsageError(f"{source} must hold one JSON object.")
    return value


def layered(*layers: Json) -> Json:
    """The layers as one table. Later ones win."""
    result: Json = {}
    for layer in layers:
        result = jsonio.merged(result, layer)
    return result


def table(config: Any, *keys: str) -> Json:
    value = _at(config, keys)
    return value if isinstance(value, dict) else {}


def entries(config: Any, *keys: str) -> list[Json]:
    value = _at(config, keys)
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def text(config: Any, *keys: str) -> str:
    value = _at(config, keys)
    return value.strip() if isinstance(value, str) else ""


def count(config: Any, *keys: str) -> int | None:
    """A positive whole number, written as one or as the text of a variable."""
    try:
        number = int(float(_at(config, keys)))
    except (TypeError, ValueError, OverflowError):
        return None
    return number if number > 0 else None


def _at(config: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config
