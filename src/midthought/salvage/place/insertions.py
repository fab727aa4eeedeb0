"""Places new lines that share none with the file: one more branch, or lines whose place the prose gives."""

import re
from collections import defaultdict

from midthought.salvage.code.definition import Definition, walk
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import (
    Lines,
    block_end,
    depth,
    distinctive,
    is_closer,
    is_comment,
    is_elision,
    likeness,
    margin,
    moved,
    opener_of,
    squeezed,
    trimmed,
    words,
)
from midthought.salvage.code.outline import outline
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place.scopes import NAMED, end_of
from midthought.salvage.place.snippets import Fit
from midthought.salvage.place.splicing import LEAVES
from midthought.salvage.thought.blocks import Block

_BRANCH = re.compile(r"\s*(case |when |elif |elsif |[A-Z\"'][^=]{0,80} (?:=>|->) )")
_LAST_BRANCH = re.compile(r"\s*(?:default\b|else\b|case _|_ =>)")
_CALL = re.compile(r"\s*(?:[\w ]+ = )?([\w.]+)\(")
_AT_THE_EDGE = re.compile(r"\b(?:(top|start|beginning)|end|bottom) of\b", re.IGNORECASE)
_UNSTRUCTURED = ("", "text", "sql", "css", "scss", "rst")
_MOST_ANCHOR_LINES = 20


def named_definition(block: Block, document: Document) -> Definition | None:
    """The function or type that the prose says the block goes in. A method wins over its class."""
    anchors = " ".join(anchor.text for anchor in block.prose.close_anchors)
    named = [
        each for _, each in walk(outline(document)) if each.name not in anchors and block.prose.mention_of(each.name)
    ]
    inner = [each for each in named if each.kind != "container" and each.end - each.head > 1] or named
    best = max(inner, key=lambda each: block.prose.mention_of(each.name), default=None)
    twins = [each for each in inner if best and each.name == best.name]
    owned = [each for each in twins for owner in named if each in owner.members]
    return best if len(twins) == 1 else owned[0] if len(owned) == 1 else None


def as_branch(lines: Lines, block: Block, document: Document, within: Definition | None) -> Fit | None:
    """A new `case` goes with the others, before the default."""
    lines = _without_edge_elisions(lines)
    first = next((line for line in lines if not is_comment(line)), "")
    kind = _branch_kind(first)
    if not kind or any(key in document.keys for key in distinctive(line for line in lines if _branch_kind(line))):
        return None
    groups: dict[int | None, list[int]] = defaultdict(list)
    for at in range(within.head, within.end) if within else range(len(document.lines)):
        if _branch_kind(document.lines[at]) == kind:
            groups[opener_of(document.lines, at)].append(at)
    if not groups:
        return None
    ranked = sorted(((_kinship(lines, rows, document), rows) for rows in groups.values()), reverse=True)
    if len(ranked) > 1 and ranked[0][0] - ranked[1][0] < 0.1:
        raise CannotPlace(f"{document.path} has more than one place for such a branch")
    kinship, rows = ranked[0]
    last = [at for at in rows if not _LAST_BRANCH.match(document.lines[at])][-1]
    end = block_end(document.lines, document.code, last)
    evidence = NAMED * bool(within) + (kinship if kinship > 0.6 else 0)
    return _inserted(lines, end, margin(document.lines[last]), block, document, evidence, "adds a branch")


def _branch_kind(line: str) -> str:
    found = _BRANCH.match(line[:200])
    return (
        ""
        if not found or _LAST_BRANCH.match(line)
        else found[1]
        if found[1].islower() and found[1][:-1].isalpha()
        else "arm"
    )


def _kinship(lines: Lines, rows: list[int], document: Document) -> float:
    branches = (document.lines[at : at + len(lines)] for at in rows[-_MOST_ANCHOR_LINES:])
    return max(likeness(" ".join(lines), " ".join(branch)) for branch in branches)


def by_anchor(lines: Lines, block: Block, document: Document, within: Definition | None) -> Fit | None:
    """As in "after `x = 1`"."""
    lines = _without_edge_elisions(lines)
    scope = range(within.head, within.end) if within else range(len(document.lines))
    for side, text in block.prose.close_anchors:
        if text.isalpha() and text.islower() and f"`{text}`" not in block.prose.sentence:
            continue
        pattern = re.compile(rf"(?<!\w){re.escape(text.removesuffix('()'))}(?!\w)")
        rows = [at for at in scope if pattern.search(document.lines[at]) and not is_comment(document.lines[at])]
        ranked = sorted(
            ((likeness(lines[0], document.lines[at]), at) for at in rows[:_MOST_ANCHOR_LINES]), reverse=True
        )
        if not ranked or (len(ranked) > 1 and ranked[0][0] - ranked[1][0] < 0.1):
            continue
        at = ranked[0][1]
        if any(each.head == at and each.kind == "function" for _, each in walk(outline(document))):
            continue
        spot = block_end(document.lines, document.code, at) if side == "after" else at
        evidence = NAMED + ranked[0][0] + bool(within)
        return _inserted(lines, spot, margin(document.lines[at]), block, document, evidence, f"goes {side} {text}")
    return None


def beside_its_like(lines: Lines, block: Block, document: Document, within: Definition | None) -> Fit | None:
    """One more route, column or table row goes after the run of lines that have its shape."""
    lines = _without_edge_elisions(lines)
    shape = _shape(lines[0])
    if not shape or not (block.prose.adds and (within or block.names_file(document.path))):
        return None
    scope = range(within.head, within.end) if within else range(len(document.lines))
    rows = [at for at in scope if _shape(document.lines[at]) == shape]
    if not rows or any(_is_extended(document.lines[at], lines[0]) for at in rows):
        return None
    if opener_of(document.lines, rows[0]) != opener_of(document.lines, rows[-1]):
        return None
    spot, indent = block_end(document.lines, document.code, rows[-1]), margin(document.lines[rows[-1]])
    return _inserted(lines, spot, indent, block, document, NAMED, "follows the lines that are like it")


def _shape(line: str) -> str:
    """What a statement calls, or the punctuation of an entry in a list."""
    text = line.strip()[:200]
    if call := _CALL.match(text):
        return call[1]
    return re.sub(r"\w+", "w", squeezed(re.sub(r'"[^"]*"', '""', text))) if text.endswith(",") else ""


def _is_extended(old: str, new: str) -> bool:
    return squeezed(new).startswith(squeezed(old).rstrip(");,"))


def at_an_edge(lines: Lines, block: Block, document: Document, within: Definition | None) -> Fit | None:
    """As in "add to `Config`" or "at the top of `save`"."""
    lines, edge = _without_edge_elisions(lines), _AT_THE_EDGE.search(block.prose.sentence)
    if not within:
        is_named = block.names_file(document.path)
        is_new_rule = document.language in ("css", "scss") and lines[-1] == "}" and not block.is_indented
        appends = (block.prose.adds or is_new_rule) and document.language in _UNSTRUCTURED and not (edge and edge[1])
        if not (is_named and (appends or "append" in block.prose.sentence.lower())):
            return None
        gap = [""] if len(lines) > 1 and document.language not in ("", "text") else []
        return _inserted([*gap, *lines], len(document.lines), "", block, document, 0, "is appended")
    body = _body(within, document)
    is_list = within.kind in ("type", "value") or (within.kind == "container" and not within.members)
    takes_field = within.kind == "container" or within.name in ("__init__", "constructor")
    if not body or not (edge or (block.prose.adds and (is_list or takes_field))):
        return None
    indent, spot = margin(document.lines[body.start]), body.stop
    if edge and edge[1]:
        spot = body.start
    elif within.kind == "container" and not is_list:
        fields = [each.end for each in within.members if each.kind == "value"]
        spot = max(fields, default=body.start)
    elif LEAVES.match(document.lines[spot - 1]) and margin(document.lines[spot - 1]) == indent:
        spot -= 1
    return _inserted(lines, spot, indent, block, document, NAMED, f"goes in {within.name}")


def _body(definition: Definition, document: Document) -> range:
    """Its lines after the header and the docstring, and before the closing bracket."""
    code, end = document.code, end_of(definition, document)
    if definition.kind == "value" and is_closer(document.lines[end - 1]):
        end -= 1
    openers = ("{", ":") if definition.kind == "function" else ("{", ":", "[", "(")
    start = next(
        (at + 1 for at in range(definition.head, end) if code[at].rstrip().endswith(openers)), definition.head + 1
    )
    while start < end and code[start].strip() in ('""', "\0", ""):
        start += 1
    return range(start, end)


def _without_edge_elisions(lines: Lines) -> list[str]:
    rows = [row for row, line in enumerate(lines) if line.strip() and not is_elision(line)]
    return list(lines[rows[0] : rows[-1] + 1])


def _inserted(lines: Lines, spot: int, indent: str, block: Block, document: Document, evidence: float, how: str) -> Fit:
    if any(map(is_elision, lines)):
        raise CannotPlace("it leaves out part of its own new code")
    text = moved(lines, document.language, margin(trimmed(lines)[0]), indent, document.step)
    # A second draft of the same insertion takes the place of the first.
    start, end = _earlier_attempt(text, spot, document)
    return Fit(document.spliced([Splice(start, end, text)], block.number), evidence, f"{how}, at line {start + 1}")


def _earlier_attempt(lines: Lines, spot: int, document: Document) -> tuple[int, int]:
    origins = document.origins
    for origin in filter(None, origins[max(0, spot - 1) : spot + 1]):
        start, size = origins.index(origin), origins.count(origin)
        earlier = document.lines[start : start + size]
        is_alike = len(words(earlier[:1]) ^ words(lines[:1])) <= 1 and depth(earlier[0]) == depth(lines[0])
        if is_alike and size <= 2 * len(lines) + 2 and set(origins[start : start + size]) == {origin}:
            return start, start + size
    return spot, spot
