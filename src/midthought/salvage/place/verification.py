"""The last gate for every change. It looks at the result, whichever rule made it."""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import pairwise

from midthought.core.drafts.names import definition_on
from midthought.salvage.code.definition import Definition, walk
from midthought.salvage.code.document import Document
from midthought.salvage.code.grammars import breaks_syntax
from midthought.salvage.code.imports import statements
from midthought.salvage.code.lines import (
    LEAVES,
    assigned,
    depth,
    distinctive,
    is_closer,
    is_comment,
    is_elision,
    squeezed,
    trimmed,
)
from midthought.salvage.code.outline import DATA, outline
from midthought.salvage.errors import CannotPlace, shown
from midthought.salvage.thought.blocks import Block

_SET = re.compile(r"\b((?:self|this)\.\w+)(?:: [^=\n]+)? = ")
_PRINTS = re.compile(r"\b(?:e?p?print(?:ln|f)?!?|fprintf|dbg!|breakpoint|console\.\w+|fmt\.Print\w*)\(|^\s*puts ")
_NO_OVERLOADS = ("python", "go", "rust", "javascript", "ruby", "shell")


def verified(block: Block, before: Document, after: Document) -> Document:
    """The document to keep. Raises `CannotPlace` if the change does harm that the block does not ask for."""
    after = with_sound_syntax(before, after)
    if after.language != "markdown" and any(map(is_elision, Counter(after.lines) - Counter(before.lines))):
        raise CannotPlace("it would copy an elision into the file")
    if _unreachable(after) > _unreachable(before):
        raise CannotPlace("it would leave code after a return")
    if before.lines:
        _require_no_new_print(before, after)
    if before.lines and not block.draft.edits:
        _require_no_duplicate(before, after)
        if not (block.draft.whole_file or block.prose.gives_whole_file or before.source is None):
            _require_no_loss(block, before, after)
    return after


def with_sound_syntax(before: Document, after: Document) -> Document:
    """`after`, with the commas that an insertion into a list needs. A file that parsed must still parse."""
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


def _unreachable(document: Document) -> int:
    pairs = pairwise(line for line in document.code if line.strip())
    return sum(bool(LEAVES.match(above)) and depth(above) == depth(below) for above, below in pairs)


def _require_no_new_print(before: Document, after: Document) -> None:
    """Nothing in the code tells a print that is wanted from one that the model would have taken out again."""
    old = _definitions(before)
    new = (each for place, twins in _definitions(after).items() if place not in old for each in twins)
    skipped = {row for each in new for row in range(each.start, each.end)}
    prints = sum(row not in skipped for row, line in enumerate(after.code) if _PRINTS.search(line))
    if prints > sum(1 for line in before.code if _PRINTS.search(line)):
        raise CannotPlace("it makes existing code print, which may be only to debug")


def _require_no_duplicate(before: Document, after: Document) -> None:
    """A new definition must not clash with an import or a sibling, nor be a redraft of one in another scope."""
    old = _definitions(before)
    imported = {each.name for statement in statements(after.lines, after.language) for each in statement.imports}
    for place, twins in _definitions(after).items():
        if len(twins) <= len(old.get(place, ())):
            continue
        name, headers = twins[0].name, [after.keys[each.head] for each in twins]
        may_overload = twins[0].kind == "function" and after.language not in _NO_OVERLOADS
        if len(set(headers)) < len(headers) if may_overload else len(twins) > 1:
            raise CannotPlace(f"{after.path} would define {name} twice")
        if len(place) == 1 and name in imported and twins[0].kind != "container" and not twins[0].receiver:
            raise CannotPlace(f"{after.path} imports {name}, so it is defined elsewhere")
        if place not in old and _has_namesake_elsewhere(twins[0], before, after):
            raise CannotPlace(f"it may be a new {name}, or the one that {after.path} has in another scope")


def _has_namesake_elsewhere(new: Definition, before: Document, after: Document) -> bool:
    """Whether one is nested in a function, or has mostly the same text in another class."""
    text = set(distinctive(after.lines[new.head : new.end]))
    outlined = {each.head: each for _, each in walk(outline(before))}
    for row, line in enumerate(before.code):
        if new.name in line and new.name in (assigned(line), *(definition_on(line) or ())):
            other = outlined.get(row)
            own = distinctive(before.lines[row : other.end]) if other else []
            is_nested = not other and depth(line) > 0 and not line.endswith(";")
            if is_nested or (len(own) > 2 and len(text.intersection(own)) * 2 > len(own)):
                return True
    return False


def _require_no_loss(block: Block, before: Document, after: Document) -> None:
    """Code goes only where other code takes its place, or where the prose speaks of removing it."""
    if block.prose.rearranges:
        return
    old = _definitions(before)
    lost = old.keys() - _definitions(after).keys()
    if gone := [each for place in lost for each in old[place] if not before.origins[each.head]]:
        raise CannotPlace(f"it would remove {gone[0].name}")
    original = "\n".join(line for line, origin in zip(before.code, before.origins, strict=True) if not origin)
    if unset := set(_SET.findall(original)) - set(_SET.findall("\n".join(after.code))):
        raise CannotPlace(f"it drops the line that sets {min(unset)}")
    kept = {squeezed(line) for line in block.lines}
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before.keys, after.keys).get_opcodes():
        dropped = [line for line in before.lines[start:end] if not kept.issuperset(distinctive([line]))]
        if kind == "equal" or all(before.origins[start:end]) or not dropped:
            continue
        new = trimmed(after.lines[new_start:new_end])
        # A comment such as "sum them as now" is an elision in other words.
        if any(map(is_comment, new[-1:])) or not (block.prose.rewrites or distinctive(new)):
            raise CannotPlace(f"it has no code in the place of {shown(dropped[0])}")


def _definitions(document: Document) -> dict[tuple[object, ...], list[Definition]]:
    """By their name and the names of their owners."""
    places: dict[tuple[object, ...], list[Definition]] = {}
    for owners, each in walk(outline(document)):
        names = (each.name if document.language in DATA else each.key for each in (*owners, each))
        places.setdefault(tuple(names), []).append(each)
    return places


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
