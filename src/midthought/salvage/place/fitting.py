"""Tries one block in one file, by the surest method that suits it."""

import re
from collections.abc import Sequence
from contextlib import suppress

from midthought.salvage.code.definition import Definition, walk
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.importing import with_import
from midthought.salvage.code.imports import MOST_IMPORTS, Import, statements
from midthought.salvage.code.lines import Lines, distinctive, is_elision, masked, squeezed, trimmed, words
from midthought.salvage.code.outline import DATA, outline, outline_of_draft
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place.edits import by_edits
from midthought.salvage.place.entries import as_assignments, as_entry
from midthought.salvage.place.merging import by_name
from midthought.salvage.place.scopes import NAMED, named_definition
from midthought.salvage.place.sections import by_heading
from midthought.salvage.place.snippets import Fit, by_context
from midthought.salvage.thought.blocks import Block

_DOTS = re.compile(
    r"(?<!Field)(?<!Query)(?<!Path)(?<!Body)(?<!catch )\( ?\.\.\. ?[),]"
    r"|, \.\.\.(?:,| ?\})|\{ ?\.\.\. ?\}|= \[?\.\.\.(?!\]\w)|…"
)
_NEEDS = re.compile(r"\b(?:gets|needs)\b")
_LONGEST_PART = 2_000
_CONSTANT = re.compile(r"\s*(?:[A-Z_][A-Z_0-9]+\b|export |pub |static |#define|const [A-Z_]{2})")


def fit(block: Block, document: Document) -> Fit:
    """Raises `CannotPlace` unless the block has one clear place in the file."""
    if block.draft.edits:
        return by_edits(block.draft.edits, block.number, document)
    if _is_all_of(block, document):
        return as_whole_file(block, document)
    if len(block.lines) > _LONGEST_PART:
        raise CannotPlace(f"it is not a whole file, and has over {_LONGEST_PART:,} lines")
    if document.language == "markdown":
        return by_heading(block, document)
    lines, imports = block.without_imports(document)
    if len(imports) > MOST_IMPORTS:
        raise CannotPlace(f"it is not a whole file, and has over {MOST_IMPORTS} imports")
    _require_no_rebinding(imports, document)
    lines = trimmed(lines)
    if _is_sketch(lines, document):
        raise CannotPlace("it is a sketch, with `...` in the place of code")
    if not any(line.strip() and not is_elision(line) for line in lines):
        return _only_imports(imports, block, document)
    drafted = outline_of_draft(lines, document.language)
    if not _is_structural(drafted, lines, document):
        return _as_snippet(lines, block, document)
    if len(_loose_starts(lines, drafted)) * 2 > len(trimmed(lines)) and not block.starts_a_file:
        return _as_snippet(lines, block, document)
    try:
        return by_name(lines, drafted, block, document)
    except CannotPlace:
        with suppress(CannotPlace):
            if document.language in DATA:
                return _as_snippet(lines, block, document)
            if _restates_all(block, document):
                return as_whole_file(block, document)
        raise


def as_whole_file(block: Block, document: Document) -> Fit:
    if block.is_elided or _is_sketch(block.lines, document):
        raise CannotPlace(f"it leaves code out, so it cannot be all of {document.path}")
    shared = set(distinctive(block.lines)).intersection(document.keys)
    changed = document.spliced([Splice(0, len(document.lines), block.lines)], block.number)
    return Fit(changed, len(shared) / 2, "is a new file" if document.source is None else "is the whole file")


def _require_no_rebinding(imports: list[Import], document: Document) -> None:
    """Imports are only ever added, so one that is meant to take the place of something would leave that standing."""
    present = [each for found in statements(document.lines, document.language) for each in found.imports]
    for each in imports:
        namesakes = [words([other.text]) for other in present if other.name == each.name]
        is_defined = any(other.name == each.name and other.kind != "container" for other in outline(document))
        if words([each.text]) not in namesakes and (namesakes or is_defined):
            raise CannotPlace(f"it imports {each.name}, which {document.path} gets in another way")


def _only_imports(imports: list[Import], block: Block, document: Document) -> Fit:
    if not imports:
        raise CannotPlace("it is only an outline")
    if not block.names_file(document.path):
        raise CannotPlace("it holds only imports, and the patch needs none of them")
    if not block.prose.only_adds and not _NEEDS.search(block.prose.sentence):
        return by_context(block.lines, block, document, range(len(document.lines)))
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


def _restates_all(block: Block, document: Document) -> bool:
    """Whether it has every definition of the file, and a line that starts alike for each of the file's other lines."""
    old, new = outline(document), outline_of_draft(block.lines, document.language)
    has_all = {each.key for _, each in walk(old)} <= {each.key for _, each in walk(new)}
    return has_all and _loose_starts(document.lines, old) == _loose_starts(block.lines, new)


def _loose_starts(lines: Lines, definitions: Sequence[Definition]) -> list[str]:
    inside = {row for each in definitions for row in range(each.start, each.end)}
    return [line.split()[0] for row, line in enumerate(lines) if row not in inside and line.strip()]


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
    within = named_definition(block, document)
    if entry := as_entry(lines, block, document, within):
        return entry
    scope = range(within.start, within.end) if within else range(len(document.lines))
    found = as_assignments(lines, block, document, scope) or by_context(lines, block, document, scope)
    return found._replace(evidence=found.evidence + NAMED) if within else found


def _is_sketch(lines: Lines, document: Document) -> bool:
    """Whether a line has a `...` in the place of code. In prose and in Lua the dots mean something else."""
    if document.language in ("markdown", "rst", "text", "html", "lua", ""):
        return False
    dotted = (line for line, code in zip(lines, masked(lines, document.language), strict=True) if _DOTS.search(code))
    return any(not is_elision(line) and squeezed(line) not in document.keys for line in dotted)
