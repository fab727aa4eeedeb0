"""Writes an import where the file keeps its others."""

import re

from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.imports import PACKAGE, Import, Statement, read, statements
from midthought.salvage.code.lines import block_end, is_comment, shared_start, words
from midthought.salvage.code.outline import outline


def with_import(document: Document, wanted: Import, origin: int) -> Document:
    present = list(statements(document.lines, document.language))
    imports = [each for statement in present for each in statement.imports]
    nested = words(each.text for each in imports if "::{" in each.text)
    if wanted.name in nested or any(each.name == wanted.name for each in imports):
        return document
    if document.language == "go" and present and present[-1].end - present[-1].start > 1:
        spot = present[-1].end - 1
        return document.spliced([Splice(spot, spot, [wanted.text.replace("import ", "\t", 1)])], origin)
    return document.spliced([_on_its_own(wanted, present, document)], origin)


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


def _on_its_own(wanted: Import, present: list[Statement], document: Document) -> Splice:
    lines = document.lines
    first_definition = next((each.head for each in outline(document) if each.kind != "value"), len(lines))
    present = [each for each in present if each.start < first_definition]
    if not present:
        spot = _after_file_header(document)
        above = [""] if spot and lines[spot - 1].strip() else []
        below = [""] if spot < len(lines) and lines[spot].strip() else []
        return Splice(spot, spot, [*above, wanted.text, *below])

    if "__future__" in wanted.text:
        return Splice(present[0].start, present[0].start, [wanted.text])
    spot = max(reversed(present), key=lambda each: shared_start(lines[each.start], wanted.text)).end
    return Splice(spot, spot, [wanted.text])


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
