"""Writes an import where the file keeps its others."""

import re
from collections.abc import Iterable

from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.imports import PACKAGE, Import, Statement, read, statements
from midthought.salvage.code.lines import block_end, is_comment, margin, shared_start, words
from midthought.salvage.code.outline import outline


def with_import(document: Document, wanted: Import, origin: int) -> Document:
    present = list(statements(document.lines, document.language))
    if any(each.name == wanted.name for statement in present for each in statement.imports):
        return document
    if any(
        wanted.name in words([each.text]) for statement in present for each in statement.imports if "::{" in each.text
    ):
        return document
    splice = (
        _in_go_group(wanted, present, document) if document.language == "go" else _in_list(wanted, present, document)
    )
    return document.spliced([splice or _on_its_own(wanted, present, document)], origin)


def without_unused(document: Document) -> Document:
    """Go does not compile with an unused import, and a redrafted function may have been its last user."""
    code = "\n".join(document.code)
    unused = []
    for statement in statements(document.lines, document.language) if document.language == "go" else ():
        for row in range(statement.start, statement.end):
            for each in read(document.lines[row : row + 1], "go"):
                is_plain = "." not in each.source and each.name.isidentifier() and each.name != "C"
                if is_plain and not re.search(rf"\b{each.name}\.", code):
                    unused.append(Splice(row, row + 1, []))
    return document.spliced(unused, 0)


def _in_go_group(wanted: Import, present: list[Statement], document: Document) -> Splice | None:
    if not present:
        return None
    start, end, imports = present[-1]
    if end - start == 1:
        items = [each.item for each in sorted([*imports, wanted], key=_go_order)]
        return Splice(start, end, ["import (", *(f"\t{item}" for item in items), ")"])
    rows = [(row, each) for row in range(start + 1, end - 1) for each in read(document.lines[row : row + 1], "go")]
    spot = max((row + 1 for row, each in rows if _go_order(each) < _go_order(wanted)), default=start + 1)
    return Splice(spot, spot, [f"\t{wanted.item}"])


def _go_order(each: Import) -> tuple[bool, str]:
    return "." in each.source.partition("/")[0], each.source


def _in_list(wanted: Import, present: Iterable[Statement], document: Document) -> Splice | None:
    """Joins a statement that already lists names from the same source."""
    for start, end, imports in present:
        items = [each.item for each in imports if wanted.source and each.source == wanted.source]
        if not items or "*" in items:
            continue
        line = document.lines[start]
        if end - start == 1 and (listed := ", ".join(items)) in line:
            joined = sorted([*items, wanted.item]) if items == sorted(items) else [*items, wanted.item]
            at = line.index(listed, line.index("{") if "{" in line else line.index(" import "))
            return Splice(start, end, [line[:at] + ", ".join(joined) + line[at + len(listed) :]])
        if end - start > 2 and document.lines[end - 2].endswith(","):
            return Splice(end - 1, end - 1, [f"{margin(document.lines[end - 2])}{wanted.item},"])
    return None


def _on_its_own(wanted: Import, present: list[Statement], document: Document) -> Splice:
    lines = document.lines
    first_definition = next((each.head for each in outline(document) if each.kind != "value"), len(lines))
    present = [each for each in present if each.start < first_definition]
    if not present:
        spot = _after_file_header(document)
        above = [""] if spot and lines[spot - 1].strip() else []
        below = [""] if spot < len(lines) and lines[spot].strip() else []
        return Splice(spot, spot, [*above, wanted.text, *below])

    def kinship(statement: Statement) -> tuple[int, bool, int]:
        is_above = _order(lines[statement.start]) < _order(wanted.text)
        shared = shared_start(lines[statement.start], wanted.text)
        return shared, is_above, statement.start if is_above else -statement.start

    nearest = max(present, key=kinship)
    # Only system headers are safe to put first: the others may need the ones above them.
    is_first = "__future__" in wanted.text
    spot = present[0].start if is_first else nearest.end if kinship(nearest)[1] or '"' in wanted.text else nearest.start
    while spot == nearest.start and spot and lines[spot - 1].startswith("#["):
        spot -= 1
    return Splice(spot, spot, [wanted.text])


def _order(statement: str) -> tuple[bool, bool, str]:
    return "__future__" not in statement, statement.startswith("from "), statement


def _after_file_header(document: Document) -> int:
    spot = 0
    for row, line in enumerate(document.lines):
        is_docstring = document.code[row].strip().rstrip(";") == '""'
        is_guard = line.startswith("#define") and row and document.lines[row - 1].startswith("#ifndef")
        if PACKAGE.match(line) or is_docstring or is_guard or line.startswith(("//!", "#![")):
            spot = block_end(document.lines, document.code, row)
        elif not line.strip() and row and is_comment(document.lines[row - 1]):
            spot = row
        elif row >= spot and document.code[row].strip() and not line.startswith("#ifndef"):
            break
    return spot
