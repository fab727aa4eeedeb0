"""Tries one block in one file, by the surest method that suits it."""

import re
from collections.abc import Sequence
from contextlib import suppress

from midthought.drafts import Edit
from midthought.salvage.code.definition import Definition, walk
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.importing import with_import
from midthought.salvage.code.imports import MOST_IMPORTS, Import
from midthought.salvage.code.lines import (
    Lines,
    balance,
    distinctive,
    is_elision,
    least_margin,
    margin,
    masked,
    squeezed,
    trimmed,
)
from midthought.salvage.code.outline import DATA, outline, outline_of_draft
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place import insertions
from midthought.salvage.place.edits import by_edits
from midthought.salvage.place.merging import by_name
from midthought.salvage.place.scopes import NAMED
from midthought.salvage.place.sections import by_heading
from midthought.salvage.place.snippets import Fit, by_context
from midthought.salvage.thought.blocks import Block

_INLINE_ELISION = re.compile(
    r"(?<!Field)(?<!Query)(?<!Path)(?<!Body)(?<!catch )\( ?\.\.\. ?[),]"
    r"|, \.\.\.(?:,| ?\})|\{ ?\.\.\. ?\}|= \[?\.\.\.(?!\]\w)|…"
)
_LONGEST_PART = 2_000
_CONSTANT = re.compile(r"\s*(?:[A-Z_][A-Z_0-9]+\b|export |pub |static |#define|const [A-Z_]{2})")


def fit(block: Block, document: Document) -> Fit:
    """Raises `CannotPlace` unless the block has one clear place in the file."""
    if block.draft.edits:
        return by_edits(block.draft.edits, block.number, document)
    if block.prose.replaced_text and not block.is_elided:
        with suppress(CannotPlace):
            return by_edits([Edit(block.prose.replaced_text + "\n", "\n".join(block.lines))], block.number, document)
    if _is_all_of(block, document):
        return as_whole_file(block, document)
    if len(block.lines) > _LONGEST_PART:
        raise CannotPlace(f"it is not a whole file, and has over {_LONGEST_PART:,} lines")
    if document.language == "markdown":
        return by_heading(block, document)
    lines, imports = block.without_imports(document)
    if len(imports) > MOST_IMPORTS:
        raise CannotPlace(f"it is not a whole file, and has over {MOST_IMPORTS} imports")
    lines = _spelled_out(trimmed(lines), document)
    if not any(line.strip() and not is_elision(line) for line in lines):
        return _only_imports(imports, block, document)
    drafted = outline_of_draft(lines, document.language)
    if not _is_structural(drafted, lines, document):
        return _as_snippet(lines, block, document)
    inside = {row for each in drafted for row in range(each.start, each.end)}
    loose = distinctive(line for row, line in enumerate(lines) if row not in inside)
    if loose and not block.starts_a_file and len(loose) * 2 > len(distinctive(lines)):
        return _as_snippet(lines, block, document)
    try:
        return by_name(lines, drafted, block, document)
    except CannotPlace:
        with suppress(CannotPlace):
            if document.language in DATA:
                return _as_snippet(lines, block, document)
        raise


def as_whole_file(block: Block, document: Document) -> Fit:
    pairs = zip(block.lines, masked(block.lines, document.language), strict=True)
    if block.is_elided or any(_leaves_out(line, code, document) for line, code in pairs):
        raise CannotPlace(f"it leaves code out, so it cannot be all of {document.path}")
    shared = set(distinctive(block.lines)).intersection(document.keys)
    changed = document.spliced([Splice(0, len(document.lines), block.lines)], block.number)
    return Fit(changed, len(shared) / 2, "is a new file" if document.source is None else "is the whole file")


def _only_imports(imports: list[Import], block: Block, document: Document) -> Fit:
    if not imports or not block.names_file(document.path):
        raise CannotPlace(
            "it holds only imports, and the patch needs none of them" if imports else "it is only an outline"
        )
    for each in imports:
        document = with_import(document, each, block.number)
    return Fit(document, 0, "adds its imports")


def _is_all_of(block: Block, document: Document) -> bool:
    """A fragment never replaces a file: the draft must claim to be whole, and be of a size to be."""
    if not document.lines:
        return not block.is_elided
    is_ours = document.source is None and block.starts_a_file
    if block.is_elided or not (block.draft.whole_file or block.prose.gives_whole_file or is_ours):
        return False
    old, new = distinctive(document.lines), distinctive(block.lines)
    if len(new) * 2 < len(old):
        return False
    if block.draft.whole_file:
        return True
    names = {each.name for _, each in walk(outline(document))}
    kept = names & {each.name for _, each in walk(outline_of_draft(block.lines, document.language))}
    starts_alike = block.starts_a_file or old[:1] == new[:1]
    return starts_alike and (len(kept) * 2 > len(names) or len(set(old) & set(new)) * 2 > len(set(old)))


def _is_structural(drafted: Sequence[Definition], lines: Lines, document: Document) -> bool:
    """An assignment alone may be a statement from inside a function."""
    if document.language in DATA or any(each.kind != "value" for each in drafted):
        return bool(drafted)
    top = {each.name for each in outline(document)}
    is_go_global = document.language == "go" and len(distinctive(lines)) <= sum(
        each.end - each.head for each in drafted
    )
    return bool(drafted) and all(
        each.name in top or _CONSTANT.match(lines[each.head]) or is_go_global for each in drafted
    )


def _as_snippet(lines: Lines, block: Block, document: Document) -> Fit:
    code = masked(lines, document.language)
    if code[0].rstrip().endswith("{") and lines[-1] == margin(lines[0]) + "}" and balance(code) > 0:
        raise CannotPlace("it leaves a bracket open")
    within = insertions.named_definition(block, document)
    if branch := insertions.as_branch(lines, block, document, within):
        return branch
    is_all_new = not set(distinctive([lines[0], lines[-1]])).intersection(document.keys)
    if is_all_new and (anchored := insertions.by_anchor(lines, block, document, within)):
        return anchored
    if is_all_new and (alike := insertions.beside_its_like(lines, block, document, within)):
        return alike
    if within:
        with suppress(CannotPlace):
            found = by_context(lines, document, block.number, range(within.start, within.end))
            return found._replace(evidence=found.evidence + NAMED)
    if said := insertions.by_anchor(lines, block, document, within) if within else None:
        return said
    if within and (said := insertions.at_an_edge(lines, block, document, within)):
        return said
    try:
        return by_context(lines, document, block.number, range(len(document.lines)))
    except CannotPlace:
        if not within and (said := insertions.at_an_edge(lines, block, document, None)):
            return said
        raise


def _leaves_out(line: str, code: str, document: Document) -> bool:
    """Whether the line has a `...` in the place of code. In prose and in Lua the dots mean something else."""
    if document.language in ("markdown", "rst", "text", "html", "lua", "") or not _INLINE_ELISION.search(code):
        return False
    return not is_elision(line) and squeezed(line) not in document.keys


def _spelled_out(lines: Lines, document: Document) -> list[str]:
    """Completes a line such as `fn parse(...) {` from the one place in the file that starts the same way."""
    result: list[str] = []
    for line, code in zip(lines, masked(lines, document.language), strict=True):
        if not _leaves_out(line, code, document):
            result.append(line)
            continue
        start = squeezed(re.split(r"\.\.\.|…", line)[0])
        rows = [at for at, key in enumerate(document.keys) if key.startswith(start)]
        is_statement = not balance([code]) and not code.rstrip().endswith(":")
        if rows and is_statement and (len(rows) > 1 or not start.endswith("(")):
            result.append(f"{margin(line)}...")
            continue
        if len(rows) != 1 or not start.endswith("("):
            raise CannotPlace("it is a sketch, with `...` in the place of code")
        end = rows[0] + 1
        while end < min(len(document.lines), rows[0] + 40) and balance(document.code[rows[0] : end]) > balance([code]):
            end += 1
        old = document.lines[rows[0] : end]
        result += [margin(line) + each.removeprefix(least_margin(old, document.language)) for each in old]
    return result
