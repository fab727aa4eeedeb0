"""Reads harnesses' configuration files. They hold keys, so no message quotes their text."""

import io
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy import shutil
lazy import tomllib

lazy import json5
lazy import yaml as pyyaml
lazy from dotenv import dotenv_values

from midthought.base import jsonio
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json

Parser = Callable[[str], Any]


def jsonc(text: str) -> Any:
    """JSON with comments and trailing commas."""
    try:
        return json.loads(text)
    except ValueError:
        return json5.loads(text)


def yaml(text: str) -> Any:
    try:
        return pyyaml.safe_load(text) or {}
    except pyyaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"line {mark.line + 1}" if mark else "") from None


def yaml_list(text: str) -> Any:
    """A file that is one list, as a table with that under `items`."""
    return {"items": yaml(text)}


def dotenv(path: Path) -> dict[str, str]:
    """The variables in a `.env` file. A folder of that name is a virtual environment."""
    if not path.is_file():
        return {}

    values = dotenv_values(stream=io.StringIO(text_of(path), newline=None))
    return {name: value for name, value in values.items() if value is not None}


def write_private(path: Path, content: bytes) -> str:
    """Writes a file that only its owner may read, since a configuration can hold keys. Returns its path."""
    path.touch(mode=0o600)
    path.write_bytes(content)
    return str(path)


def replace_file(path: Path, text: str) -> None:
    """Replaces a file all at once, with the same permissions, and through any link."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    write_private(draft, text.encode(errors="surrogateescape"))
    shutil.copymode(path, draft)
    draft.replace(path)


def read(path: Path, parser: Parser = json.loads) -> Json:
    """The table in a file. One that is missing or blank is an empty table."""
    return parse(text_of(path), str(path), parser)


def text_of(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError, NotADirectoryError:
        return ""
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise UsageError(f"{path} is not text in UTF-8: save it again as UTF-8.")
    return text


def parse(text: str, source: str, parser: Parser = json.loads) -> Json:
    kind = {tomllib.loads: "TOML", yaml: "YAML", yaml_list: "YAML"}.get(parser, "JSON")
    try:
        value = parser(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        line = re.search(r"(?:line |<string>:)(\d+)", str(error))
        where = f"line {line[1]}" if line else "it"
        raise UsageError(f"{source} is not valid {kind} in UTF-8: fix {where}, then run again.") from None
    if not isinstance(value, dict):
        raise UsageError(f"{source} must hold one {kind} object.")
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
    except TypeError, ValueError, OverflowError:
        return None
    return number if number > 0 else None


def _at(config: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config
