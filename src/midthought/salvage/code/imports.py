"""Reads import statements, one imported name at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from midthought.core.drafts.languages import family
from midthought.salvage.code.lines import WORD, Lines, balance, is_elision, masked

_STARTS = {
    "python": r"import \w|from [\w.]+ import ",
    "go": r"import [(\"\w]",
    "javascript": r"import [\w{*'\"]|export [{*].* from |(?:const|let|var) [\w{}, :]+ = require\(['\"][^()]+\);?$",
    "rust": r"(?:pub(?:\(\w+\))? )?(?:use \w|mod \w+;)",
    "c": r"#include ?[<\"]",
    "csharp": r"using [\w. ]+;",
    "ruby": r"require(?:_relative)? ['\"]",
    "php": r"use [\w\\]+",
    **dict.fromkeys(("java", "kotlin", "scala", "swift", "dart", "groovy", "haskell"), r"import \S"),
}
PACKAGE = re.compile(r"package ([\w.]+);?\s*$|<\?php\s*$|#pragma once|#!/")
_GO_SPEC = re.compile(r'^(?:import )?\s*(?:([\w.]+) )?"([^"]+)"', re.MULTILINE)
MOST_IMPORTS = 100
_LONGEST_STATEMENT = 200


class Import(NamedTuple):
    name: str
    """What it binds; the whole statement if that cannot be told."""
    text: str
    """A statement that imports only this."""
    source: str = ""
    """The module that it comes from, in Go and for Python's `from`."""


class Statement(NamedTuple):
    start: int
    end: int
    imports: list[Import]


def statements(lines: Lines, language: str) -> Iterator[Statement]:
    """The import statements that start at the left margin."""
    if (kind := family(language)) not in _STARTS:
        return
    starts, code = re.compile(_STARTS[kind]), masked(lines, language)
    end = 0
    for start, line in enumerate(lines):
        if start >= end and code[start][:1].strip("\0") and starts.match(line):
            end = start + 1
            while balance(code[start:end]) > 0 and end < min(len(lines), start + _LONGEST_STATEMENT):
                end += 1
            yield Statement(start, end, read(lines[start:end], kind))


def read(lines: Lines, kind: str) -> list[Import]:
    if kind == "go":
        return [_go(found[1], found[2]) for found in _GO_SPEC.finditer("\n".join(lines).replace("import (", ""))]
    text = " ".join(re.split(r"(?:^|\s)(?:#\s|//)", line)[0].strip() for line in lines).strip()[:5000]
    if kind == "python":
        return _python(text)
    if kind == "javascript":
        return _javascript(text)
    if kind == "rust" and (group := re.fullmatch(r"((?:pub )?use [\w:]+)::\{([^{}]*)\};", text)):
        return [_rust(group[1], item) for item in _items(group[2])]
    named = kind not in ("c", "csharp", "ruby", "dart", "swift") and "*" not in text and "{" not in text
    return [Import(_last_word(text) if named else text, text)]


def _items(listed: str) -> list[str]:
    return [item for each in listed.split(",") if (item := each.strip("() ")) and item != "..."]


def _last_word(text: str) -> str:
    return "".join(WORD.findall(text)[-1:]) or text


def _go(alias: str | None, path: str) -> Import:
    name = _last_word(re.sub(r"[/.]v\d+$", "", path)) if alias in (None, "_", ".") else alias
    item = f'{alias} "{path}"' if alias else f'"{path}"'
    return Import(item if alias in ("_", ".") else name or path, f"import {item}", path)


def _python(text: str) -> list[Import]:
    head, _, listed = text.partition("import ")
    if not head:
        return [Import(_last_word(item) if " as " in item else item, f"import {item}") for item in _items(listed)]
    return [Import(_last_word(item), f"{head}import {item}", head) for item in _items(listed)]


def _javascript(text: str) -> list[Import]:
    if group := re.fullmatch(r"(import (?:type )?|const )(?:(\w+), )?\{([^{}]*)\}(.*)", text):
        keyword, default, listed, rest = group.groups()
        named = [Import(_last_word(item), f"{keyword}{{ {item} }}{rest}") for item in _items(listed)]
        return [Import(default, f"{keyword}{default}{rest}"), *named] if default else named
    single = re.match(r"(?:import (?:type )?(?:\* as )?|const |let |var )(\w+)", text)
    return [Import(single[1] if single else text, text)]


def _rust(head: str, item: str) -> Import:
    path = head if item == "self" else f"{head}::{item}"
    return Import(f"{path};" if "*" in item else _last_word(path), f"{path};")


def split_off(lines: Lines, language: str) -> tuple[list[str], list[Import]]:
    """A draft's lines without the package line and imports that it starts with, and those imports."""
    rows = {row for row, line in enumerate(lines) if PACKAGE.match(line)}
    imports: list[Import] = []
    code, floor = masked(lines, language), 0
    for start, end, named in statements(lines, language):
        above = (code[row] for row in range(floor, start) if row not in rows and not is_elision(lines[row]))
        if any(line.strip('"\0; \t') and not line.startswith("#") for line in above):
            break
        rows.update(range(start, end))
        imports, floor = imports + named, end
    return [line for row, line in enumerate(lines) if row not in rows], imports
