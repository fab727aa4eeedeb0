"""Replaces one definition by its draft, keeping whatever the draft only leaves unsaid."""

import re

from midthought.salvage.code.definition import Definition
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import (
    Lines,
    depth,
    distinctive,
    is_closer,
    is_comment,
    is_elision,
    margin,
    moved,
    squeezed,
)
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place.alignment import alignments, is_rewording, without_doubtful_ends
from midthought.salvage.place.splicing import LEAVES, splices_for
from midthought.salvage.thought.blocks import Block
from midthought.salvage.thought.prose import Prose

_MOST_COMPARED = 200
_PLACEHOLDER = re.compile(
    r"pass|(?:todo|unimplemented)!\(.*|TODO\(.*|panic\(\"(?:TODO|not impl).*|raise NotImplemented.*"
)


def rewrite(lines: Lines, new: Definition, old: Definition, block: Block, document: Document) -> list[Splice]:
    body = list(lines[new.head : new.end])
    old_body = document.lines[old.head : old.end]
    splices = preamble(lines, new, old, document)
    if new.kind == "function" and is_stub(body) and not is_stub(old_body) and not any(map(is_elision, body)):
        raise CannotPlace(f"its {new.name} is only an outline")
    if not any(map(is_elision, body)):
        body = _with_unsaid_marked(body, old_body, new, block.prose, document.language)
    if any(map(is_elision, body)):
        return splices + _spliced_in(body, old, block.prose, document)
    if is_closer(old_body[-1]) and old_body[-1].strip().isalpha() and len(body) > 1 and not is_closer(body[-1]):
        raise CannotPlace(f"its {new.name} has no end")
    text = _moved_onto(body, lines[new.head], old, document)
    return [*splices, Splice(old.head, old.end, _with_docstring(text, old_body, document.language))]


def preamble(lines: Lines, new: Definition, old: Definition, document: Document) -> list[Splice]:
    """A draft that repeats no comment, or no annotation, keeps the file's."""
    drafted = _moved_onto(lines[new.start : new.head], lines[new.head], old, document)
    present = document.lines[old.start : old.head]
    if not drafted:
        return []
    comments = [] if any(map(is_comment, drafted)) else [line for line in present if is_comment(line)]
    annotations = [line for line in present if not is_comment(line)] if all(map(is_comment, drafted)) else []
    return [Splice(old.start, old.head, comments + drafted + annotations)]


def is_stub(definition: Lines) -> bool:
    inner = [line.strip() for line in definition[1:] if line.strip() and not is_closer(line)]
    return bool(inner) and all(is_comment(line) or is_elision(line) or _PLACEHOLDER.fullmatch(line) for line in inner)


def _moved_onto(lines: Lines, head: str, old: Definition, document: Document) -> list[str]:
    return moved(lines, document.language, margin(head), margin(document.lines[old.head]), document.step)


def _with_unsaid_marked(body: list[str], old: Lines, new: Definition, prose: Prose, language: str) -> list[str]:
    """Adds the elision that a partial draft leaves out."""
    if len(body) < 2 or len(old) < 2:
        return body
    inner, old_inner = ([line for line in each[1:_MOST_COMPARED] if distinctive([line])] for each in (body, old))
    elision = f"{margin(body[1])}..."
    if new.kind in ("type", "value"):
        kept = sum(_restates(line, inner) for line in old_inner)
        drops_most = new.kind == "type" and kept * 2 < len(old_inner)
        only_adds = prose.only_adds and kept < len(old_inner)
        return [body[0], elision, *body[1:]] if drops_most or only_adds else body
    if language != "python" or not 0 < len(inner) < len(old_inner) or LEAVES.match(body[-1]):
        return body
    # With no closing bracket, the top of a function looks like all of it.
    stops_midway = squeezed(inner[-1]) in distinctive(old_inner[:-1]) and not prose.rearranges
    loses_return = LEAVES.match(old[-1]) and depth(old[-1]) == depth(old[1]) and not any(map(LEAVES.match, inner[-3:]))
    if stops_midway or loses_return:
        return [*body, elision]
    if len(inner) * 2 < len(old_inner) and not any(_restates(line, inner) for line in old_inner):
        raise CannotPlace(f"it may be all of {new.name} or only a part")
    return body


def _restates(old: str, lines: Lines) -> bool:
    return any(squeezed(line).rstrip(",") == squeezed(old).rstrip(",") or is_rewording(old, line) for line in lines)


def _spliced_in(body: list[str], old: Definition, prose: Prose, document: Document) -> list[Splice]:
    found = alignments(body, document, old.head, old.end)
    links = without_doubtful_ends(found[0].chain(), body, document) if found else []
    pairs = [(0, old.head), *((link.row, link.at) for link in links if link.row and link.at > old.head)]
    splices = splices_for(body, document, pairs, prose)
    if splices[-1].end > old.end:
        raise CannotPlace(f"it does not fit inside {old.name}")
    return splices


def _with_docstring(new: list[str], old: Lines, language: str) -> list[str]:
    """Drafts often skip the docstring that the function has."""
    if language != "python" or len(old) < 2 or len(new) < 2 or '"""' in "".join(new) or not new[0].endswith(":"):
        return new
    if not (old[1].lstrip().startswith('"""') and old[0].endswith(":")):
        return new
    ends = (row for row in range(1, len(old)) if old[row].count('"""') > (row == 1))
    return [new[0], *old[1 : next(ends, 0) + 1], *new[1:]]
