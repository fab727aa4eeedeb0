"""Finds code that stands in the prose with no fence around it."""

import re
from collections.abc import Iterator

from midthought.core.drafts.names import definition_on

_OPENS = re.compile(
    r"(?:package [\w.]+;?|import [\w.]+;?|import [({\"].*|import .* from ['\"].*|from [\w.]+ import [\w(*].*"
    r"|use \w+::.*|#include ?[<\"].*|#pragma once|#!/.*|#\[.*\]|@[\w.]+(?:\(.*)?|(?:var|const) \("
    r"|(?:export )?(?:const|let|var) \w+.*=.*[;{(\[]|[A-Z][A-Z_0-9]+ = .*[^.]|(?:it|test|describe)\(['\"].*\{)$"
)
_CONTINUES = re.compile(
    r"[\])}{]|end$|//|/\*|#(?:if|else|endif|define)|if __name__|where$|[\w.\[\]]+ [:+]?= |\w[\w.]*\("
)
_READS_AS_CODE = re.compile(r"[;{}(\[]$|^[\w.\[\], ]+ [-+:]?= |^[\w.]+\(.*\)$|^(?:return|raise|if|elif|for|case)\b")
_COMMENT = re.compile(r"\s*(?://|/\*|\* |\*/|# )")
_LONGEST_LINE = 300


def unfenced_blocks(prose: str) -> Iterator[tuple[int, int]]:
    """The offsets at which each run of code begins and ends."""
    lines = prose.split("\n")
    offsets = [0]
    for line in lines:
        offsets.append(offsets[-1] + len(line) + 1)
    lines = [line.rstrip()[:_LONGEST_LINE] for line in lines]
    number = floor = 0
    while number < len(lines):
        if lines[number] and _opens(lines[number]):
            first, end = _with_comments(lines, number, floor), _end_of_code(lines, number)
        elif _is_set_off(lines, number):
            first, end = number, _end_of_indent(lines, number)
        else:
            number += 1
            continue
        if _is_code(lines[first:end]):
            yield offsets[first], min(offsets[end], len(prose))
        number = floor = end


def _margin(line: str) -> int:
    return len(line) - len(line.lstrip())


def _opens(line: str) -> bool:
    text = line.strip()
    if _OPENS.match(text):
        return True
    found = definition_on(text) if text and not text.endswith((".", "?")) else None
    return found is not None and (text.endswith(("{", "}", "(")) or bool(found[0]))


def _is_set_off(lines: list[str], number: int) -> bool:
    """An indented block, announced by a line that ends in a colon."""
    if not lines[number].startswith(("    ", "\t")):
        return False
    above = next((line for line in reversed(lines[max(0, number - 2) : number]) if line), "")
    return above.endswith(":") and not _margin(above)


def _with_comments(lines: list[str], first: int, floor: int) -> int:
    while first > floor and _COMMENT.match(lines[first - 1]):
        first -= 1
    return first


def _end_of_indent(lines: list[str], first: int) -> int:
    end = first
    for number in range(first, len(lines)):
        if lines[number] and not _margin(lines[number]):
            break
        end = number + 1 if lines[number] else end
    return end


def _end_of_code(lines: list[str], first: int) -> int:
    margin, end, in_string = _margin(lines[first]), first + 1, False
    for number in range(first, len(lines)):
        line = lines[number]
        inside, in_string = in_string, in_string ^ (line.count('"""') % 2 == 1)
        if inside or _margin(line) > margin:
            end = number + 1
        elif line and (_margin(line) < margin or not _COMMENT.match(line)):
            continues = _CONTINUES.match(line.strip()) and not line.endswith((".", "?"))
            if _margin(line) < margin or not (continues or _opens(line)):
                break
            end = number + 1
    return end


def _is_code(lines: list[str]) -> bool:
    texts = [line.strip() for line in lines if line.strip()]
    if len(texts) == 1:
        return bool(_margin(lines[0]) and _READS_AS_CODE.search(texts[0]))
    signs = sum(bool(_READS_AS_CODE.search(text) or _opens(text)) for text in texts)
    has_body = _opens(lines[0]) and _margin(lines[-1]) > _margin(lines[0])
    return has_body or signs >= max(1, len(texts) / 4)
