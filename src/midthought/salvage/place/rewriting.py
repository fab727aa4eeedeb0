"""Replaces one definition by its draft, keeping whatever the draft only leaves unsaid."""

import re

from midthought.salvage.code.definition import Definition
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import (
    LEAVES,
    Lines,
    balance,
    depth,
    distinctive,
    is_closer,
    is_comment,
    is_distinctive,
    is_elision,
    margin,
    masked,
    moved,
    resembles,
    squeezed,
)
from midthought.salvage.errors import CannotPlace, shown
from midthought.salvage.place.snippets import fill
from midthought.salvage.thought.blocks import Block

_MOST_COMPARED = 200
_PLACEHOLDER = re.compile(
    r"pass|(?:todo|unimplemented)!\(.*|TODO\(.*|panic\(\"(?:TODO|not impl).*|raise NotImplemented.*"
)


def rewrite(lines: Lines, new: Definition, old: Definition, block: Block, document: Document) -> list[Splice]:
    body = _moved_onto(lines[new.head : new.end], lines[new.head], old, document)
    old_body = document.lines[old.head : old.end]
    splices = preamble(lines, new, old, document)
    if any(map(is_elision, body)):
        return splices + _filled(body, old, block, document)
    if new.kind == "function" and is_stub(body) and not is_stub(old_body):
        raise CannotPlace(f"its {new.name} is only an outline")
    if is_closer(old_body[-1]) and old_body[-1].strip().isalpha() and len(body) > 1 and not is_closer(body[-1]):
        raise CannotPlace(f"its {new.name} has no end")
    if not block.prose.rearranges and (line := _unsaid_line(body, old_body, new, document.language)):
        raise CannotPlace(f"it may drop {shown(line)}, or be only a part of {new.name}")
    return [*splices, Splice(old.head, old.end, _with_docstring(body, old_body, document.language))]


def preamble(lines: Lines, new: Definition, old: Definition, document: Document) -> list[Splice]:
    """A draft that has no new comment, or no annotation, keeps the file's."""
    drafted = _moved_onto(lines[new.start : new.head], lines[new.head], old, document)
    present = document.lines[old.start : old.head]
    if all(is_comment(line) and line in present for line in drafted):
        return []
    comments = [] if any(map(is_comment, drafted)) else [line for line in present if is_comment(line)]
    annotations = [line for line in present if not is_comment(line)] if all(map(is_comment, drafted)) else []
    return [Splice(old.start, old.head, comments + drafted + annotations)]


def is_stub(definition: Lines) -> bool:
    inner = [line.strip() for line in definition[1:] if line.strip() and not is_closer(line)]
    return bool(inner) and all(is_comment(line) or is_elision(line) or _PLACEHOLDER.fullmatch(line) for line in inner)


def _moved_onto(lines: Lines, head: str, old: Definition, document: Document) -> list[str]:
    return moved(lines, document.language, margin(head), margin(document.lines[old.head]), document.step)


def _unsaid_line(body: Lines, old: Lines, new: Definition, language: str) -> str | None:
    """An old line which suggests that the draft shows only a part of the definition."""
    if new.kind != "function":
        members = (line for line in old[1:_MOST_COMPARED] if distinctive([line]) and line not in body)
        drafted = body[:_MOST_COMPARED]
        return next((line for line in members if not any(resembles(line, each) for each in drafted)), None)
    if language != "python" or is_stub(old) or resembles(old[-1], body[-1]):
        return None
    # With no closing bracket, the top of a function looks like all of it. So the draft must end as a function does.
    level = min(map(depth, filter(is_distinctive, body[1:])), default=0)
    last = next((line for line in reversed(body) if depth(line) == level and is_distinctive(line)), "")
    is_no_shorter = len(body) >= len(old) and not LEAVES.match(old[-1])
    return None if is_no_shorter or LEAVES.match(last) or LEAVES.match(body[-1]) else old[-1]


def _filled(body: Lines, old: Definition, block: Block, document: Document) -> list[Splice]:
    """The header is the draft's. What is under it goes by its context."""
    header = _header_size(masked(body, document.language))
    start = old.head + _header_size(document.code[old.head : old.end])
    if not header or start == old.head or any(map(is_elision, body[:header])):
        raise CannotPlace(f"it does not show where the body of {old.name} begins")
    inner, end = body[header:], old.end
    if balance(document.code[old.head : start]):
        if squeezed(body[-1]) != document.keys[end - 1]:
            raise CannotPlace(f"it does not show where {old.name} ends")
        inner, end = inner[:-1], end - 1
    return [Splice(old.head, start, body[:header]), *fill(inner, document, range(start, end), block.prose)]


def _header_size(code: Lines) -> int:
    """How many lines it takes to open the body; 0 if none does."""
    for size, line in enumerate(map(str.rstrip, code[:_MOST_COMPARED]), 1):
        if (line[-1:], balance(code[:size])) in ((":", 0), ("{", 1), ("[", 1)) or line.endswith(("=> {", ") {")):
            return size
    return 0


def _with_docstring(new: list[str], old: Lines, language: str) -> list[str]:
    """Drafts often skip the docstring that the function has."""
    if language != "python" or len(old) < 2 or len(new) < 2 or '"""' in "".join(new) or not new[0].endswith(":"):
        return new
    if not (old[1].lstrip().startswith('"""') and old[0].endswith(":")):
        return new
    ends = (row for row in range(1, len(old)) if old[row].count('"""') > (row == 1))
    return [new[0], *old[1 : next(ends, 0) + 1], *new[1:]]
