"""The last gate for every change: a file that parsed must still parse."""

import re

from midthought.salvage.code.document import Document
from midthought.salvage.code.grammars import breaks_syntax
from midthought.salvage.code.lines import depth, is_closer
from midthought.salvage.errors import CannotPlace


def checked(before: Document, after: Document) -> Document:
    """`after`, with the commas that an insertion into a list needs. Raises `CannotPlace` if the file no longer parses."""
    added = "".join(set(after.lines) - set(before.lines))
    if not added.isascii() and re.search("[\ud800-\udfff]", (before.source or "") + added):
        raise CannotPlace(f"{before.path} or the block is not valid UTF-8")
    if "\0" in added:
        raise CannotPlace("it holds binary data")
    if not breaks_syntax(before.lines, after.lines, after.language):
        return after
    mended = _with_commas(after)
    if before.lines and not breaks_syntax(before.lines, mended.lines, after.language):
        return mended
    raise CannotPlace(f"it would break the syntax of {after.path}")


def _with_commas(document: Document) -> Document:
    lines, origins = list(document.lines), document.origins
    for row in range(len(lines) - 1):
        if origins[row] == origins[row + 1] or lines[row] != lines[row].rstrip() or not document.code[row].strip():
            continue
        if is_closer(lines[row + 1]):
            lines[row] = lines[row].removesuffix(",") if document.language == "json" else lines[row]
        elif depth(lines[row]) == depth(lines[row + 1]) > 0 and lines[row][-1] not in ",;:{[(":
            lines[row] += ","
    return Document(document.path, tuple(lines), origins, document.source)
