"""Finds the code in a thought."""

import re

from midthought.drafts.draft import Draft

__all__ = ["Draft", "find_drafts", "holds_code"]

_FENCED = re.compile(r"^[ \t]*(`{3,})(\w*)[^`\n]*\n(.*?)(?:(^[ \t]*\1[ \t]*$)|\Z)", re.MULTILINE | re.DOTALL)
_DEFINED = re.compile(r"\b(?:def|class|func|fn|function|type|struct) (?:\([^()\n]*\) )?(\w+)")


def find_drafts(thought: str) -> list[Draft]:
    return [
        Draft(*found.span(), found[2].lower(), found[3], ", ".join(_DEFINED.findall(found[3])[:3]), bool(found[4]))
        for found in _FENCED.finditer(thought)
    ]


def holds_code(thought: str) -> bool:
    return any(draft.complete for draft in find_drafts(thought))
