"""Tells a marker that is being used from one that is being talked about."""

import re

_FENCE = re.compile(r"^[ \t>]*(`{3,}|~{3,})", re.MULTILINE)
_SENTENCE_GOES_ON = re.compile(r" [a-z(]|[,.;:!?)`'\"]")


def in_code(text: str, position: int) -> bool:
    """Whether the position is inside a Markdown fence, code span, indented block or quotation."""
    line, fence = text[text.rfind("\n", 0, position) + 1 : position], ""
    for found in _FENCE.findall(text, 0, position):
        if not fence:
            fence = found
        elif found.startswith(fence):
            fence = ""
    is_set_off = line.startswith(("    ", "\t")) or line.lstrip().startswith(">")
    return bool(fence) or line.count("`") % 2 == 1 or (is_set_off and bool(text[: position - len(line)].strip()))


def is_subject(rest: str) -> bool:
    """Whether `rest`, which follows a marker, goes on with a sentence about it."""
    return _SENTENCE_GOES_ON.match(rest) is not None
