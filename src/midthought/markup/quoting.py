"""Tells a marker that is being used from one that is being talked about."""

import re

_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)
_SENTENCE_GOES_ON = re.compile(r" [a-z(]|[,.;:!?)`'\"]")


def in_code(text: str, position: int) -> bool:
    """Whether the position is inside a Markdown fence or code span."""
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return len(_FENCE.findall(text, 0, position)) % 2 == 1 or line.count("`") % 2 == 1


def is_subject(rest: str) -> bool:
    """Whether `rest`, which follows a marker, goes on with a sentence about it."""
    return _SENTENCE_GOES_ON.match(rest) is not None
