"""Reads drafted diffs. Models get line numbers and counts wrong, so only the lines are trusted."""

import re
from dataclasses import dataclass, field

from midthought.core.drafts.draft import Draft, Edit

_FILE = re.compile(r"(?:\+\+\+ (?:b/)?|\*\*\* (?P<verb>Update|Add|Delete) File: )(?P<path>[^\t]+)")
_HEADER = re.compile(r"diff --git |index [0-9a-f]+\.\.|(?:new|deleted) file mode|\*\*\* (?:Begin|End)|\\ No newline")
_SEARCH = re.compile(r"<{5,9} SEARCH *\n")
_DIVIDER = re.compile(r"^={5,9} *\n", re.MULTILINE)
_REPLACE = re.compile(r"^>{5,9} REPLACE *$", re.MULTILINE)
_BEFORE = re.compile(r"\s*(?://|#|--) *(?:before|old|current|from|was)\b[^\n]{0,20}\n", re.IGNORECASE)
_AFTER = re.compile(r"^[ \t]*(?://|#|--) *(?:after|new|to|becomes)(?: \([^\n]{0,30}\))?:? *\n", re.I | re.MULTILINE)


@dataclass
class _FileDiff:
    path: str
    is_new: bool = False
    lines: list[str] = field(default_factory=list)


def is_diff(language: str, text: str) -> bool:
    if language == "diff" or text.startswith(("diff --git ", "--- a/", "--- /dev/null", "@@ ", "*** Begin Patch")):
        return True
    marks = {line[:1] for line in text.split("\n")}
    return language not in ("markdown", "yaml") and "+" in marks and marks <= {"+", "-", " ", "\t", ""}


def read_diff(start: int, end: int, text: str) -> list[Draft]:
    """One draft for each file in a unified diff or an `apply_patch` envelope."""
    files = [_FileDiff("")]
    lines = text.removesuffix("\n").split("\n")
    for above, line, below in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        named = _FILE.match(line)
        if named and (named["verb"] or above.startswith("--- ")):
            files.append(_FileDiff(named["path"].strip(), named["verb"] == "Add" or above == "--- /dev/null"))
        elif not _HEADER.match(line) and not (line.startswith("--- ") and below.startswith("+++ ")):
            files[-1].lines.append(line)
    return [_draft(start, end, each) for each in files if any(line.startswith(("+", "-")) for line in each.lines)]


def _draft(start: int, end: int, diff: _FileDiff) -> Draft:
    hunks: list[list[str]] = [[]]
    for line in diff.lines:
        if line.startswith("@@") or line.strip() == "...":
            hunks.append([])
        else:
            hunks[-1].append(line)
    edits = tuple(edit for hunk in hunks if (edit := Edit(_side(hunk, "+"), _side(hunk, "-"))).old != edit.new)
    if not any(edit.old.strip() for edit in edits):
        return Draft(start, end, "", "".join(edit.new for edit in edits), path=diff.path, whole_file=diff.is_new)
    return Draft(start, end, "diff", "\n".join(diff.lines) + "\n", path=diff.path, edits=edits)


def _side(hunk: list[str], other: str) -> str:
    return "".join(re.sub(r"^[-+ ]", "", line) + "\n" for line in hunk if not line.startswith(other))


def read_pairs(text: str) -> tuple[Edit, ...]:
    """The edits of SEARCH/REPLACE blocks, or of a block with `before` and `after` comments."""
    edits = []
    for part in _SEARCH.split(text)[1:]:
        halves = _DIVIDER.split(part, maxsplit=1)
        if len(halves) == 2 and (close := _REPLACE.search(halves[1])):
            edits.append(Edit(halves[0], halves[1][: close.start()]))
    if (before := _BEFORE.match(text[:200])) and len(halves := _AFTER.split(text[before.end() :])) == 2:
        edits.append(Edit(halves[0].rstrip() + "\n", halves[1]))
    return tuple(edits)
