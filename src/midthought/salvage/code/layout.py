"""Finds definitions by indentation and keywords, for the languages and data formats that have no grammar here."""

import re
from collections.abc import Callable

from midthought.core.drafts.names import definition_on
from midthought.salvage.code.definition import Definition, Kind
from midthought.salvage.code.lines import Lines, balance, block_end, depth, is_comment, is_elision, masked

_CONTAINERS = "class object interface module defmodule namespace impl trait extension protocol struct"
_KINDS: dict[str, Kind] = dict.fromkeys(_CONTAINERS.split(), "container")
_KINDS |= dict.fromkeys(("enum", "type", "record", "message", "service"), "type")
_VALUE = re.compile(r"\s*(?:[a-z]+ ){0,3}(?:val|var|let|const) (\w+)|\s*([A-Z][A-Z_0-9]+) ?=")
_KEY = {
    "json": re.compile(r'\s*"([^"]+)"\s*:'),
    "yaml": re.compile(r"\s*([\w\"'][^:#]*):(?:\s|$)"),
    "make": re.compile(r"([\w%][\w./%-]*) *(?::|\??=)"),
    "toml": re.compile(r"\s*([\w\"'][^=#]*?)\s?="),
}
_TABLE = re.compile(r"\[([^\[\]]+)\]\s*(?:#.*)?$")
_HEADER_GOES_ON = re.compile(r"(?:\w+ )?constructor\b|extends |implements |where |: ")
_DEEPEST = 20

Namer = Callable[[str], tuple[str, Kind] | None]


def definitions(lines: Lines, language: str) -> tuple[Definition, ...]:
    code = masked(lines, language)
    if language in ("toml", "ini"):
        return _tables(lines, code)
    namer = _keys(language) if language in _KEY else _code_names
    braces = 1 if language == "json" and len(lines) > 1 and lines[0].strip() == "{" else 0
    return _siblings(lines, code, braces, len(lines) - braces, namer, 0)


def with_preamble(lines: Lines, head: int) -> int:
    """Comments and annotations belong to the definition right under them."""
    while head and not is_elision(above := lines[head - 1]):
        is_attached = is_comment(above) or above.lstrip().startswith(("@", "#[", ".PHONY"))
        is_attribute = re.fullmatch(r"\[[A-Z].*\]|context\(.*\)", above.strip()) and "(" in lines[head]
        if not (is_attached or is_attribute) or not 0 <= depth(above) - depth(lines[head]) + 1 <= 2:
            break
        head -= 1
    return head


def _siblings(lines: Lines, code: Lines, start: int, stop: int, namer: Namer, level: int) -> tuple[Definition, ...]:
    found: list[Definition] = []
    floor = head = start
    while head < stop and level < _DEEPEST:
        if code[head].strip() in ("", "{") or code[head].startswith("\0") or is_elision(lines[head]):
            head += 1
            continue
        end = block_end(lines, code, head)
        named = namer(lines[head][:300])
        if named and end < stop and _continues_header(lines, code, head, end):
            end = block_end(lines, code, end)
        if named and end <= stop and not balance(code[head:end]):
            name, kind = named
            members = _siblings(lines, code, head + 1, end, namer, level + 1) if kind == "container" else ()
            if kind == "container" and not members and namer is not _code_names:
                kind = "type"
            found.append(Definition(name, kind, max(floor, with_preamble(lines, head)), head, end, members))
            floor = end
        head = end if end <= stop else head + 1
    return tuple(found)


def _continues_header(lines: Lines, code: Lines, head: int, end: int) -> bool:
    """A long class header may wrap with no indentation."""
    has_body = any("{" in line for line in code[head:end])
    return not has_body and depth(lines[end]) == depth(lines[head]) and bool(_HEADER_GOES_ON.match(code[end].strip()))


def _code_names(line: str) -> tuple[str, Kind] | None:
    if value := _VALUE.match(line):
        return value[1] or value[2], "value"
    if named := definition_on(line):
        keyword, name = named
        return name, _KINDS.get(keyword, "function")
    return None


def _keys(language: str) -> Namer:
    def namer(line: str) -> tuple[str, Kind] | None:
        found = _KEY[language].match(line)
        kinds: dict[str, Kind] = {"make": "function", "toml": "type"}
        return (found[1], kinds.get(language, "container")) if found else None

    return namer


def _tables(lines: Lines, code: Lines) -> tuple[Definition, ...]:
    heads = [number for number, line in enumerate(code) if line.startswith("[")]
    found = list(_siblings(lines, code, 0, heads[0] if heads else len(lines), _keys("toml"), 0))
    for head, stop in zip(heads, [*heads[1:], len(lines)], strict=False):
        end = max(number for number in range(head, stop) if code[number].strip()) + 1
        if table := _TABLE.match(lines[head]):
            members = _siblings(lines, code, head + 1, end, _keys("toml"), 0)
            found.append(Definition(table[1], "container", with_preamble(lines, head), head, end, members))
    return tuple(found)
