"""Applies changes that spell out the text they replace: hunks, edit calls, and "change this to that"."""

from collections.abc import Sequence

from midthought.base.wording import counted
from midthought.core.drafts import Edit
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import Lines, depth, distinctive, margin, moved, split, squeezed, trimmed
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place.snippets import Fit
from midthought.salvage.thought.blocks import Block


def by_edits(edits: Sequence[Edit], number: int, document: Document) -> Fit:
    """All of the edits or none."""
    splice: Splice | None = None
    for edit in edits:
        if _is_made_already(edit, document):
            continue
        splice = _splice(edit, document, splice.start if splice else None)
        document = document.spliced([splice], number)
    evidence = 1 + sum(len(distinctive(split(edit.old))) for edit in edits)
    return Fit(document, evidence, f"replaces the text that it quotes, in {counted(len(edits), 'place')}")


def edit_of_quotation(quotation: Block, block: Block) -> Edit | None:
    """For "[quotation] becomes [block]"."""
    if block.is_elided or quotation.is_elided or block.draft.edits or block.draft.path:
        return None
    old, new = ("".join(f"{line}\n" for line in each.lines) for each in (quotation, block))
    # A block that defines something else is a neighbour of the quotation, unless the prose renames it.
    is_same_thing = block.top_names == quotation.top_names or "renam" in block.prose.lead.lower()
    is_of_a_size = len(block.lines) * 3 >= len(quotation.lines)
    return Edit(old, new) if is_same_thing and is_of_a_size and block.prose.replaces_previous else None


def _is_made_already(edit: Edit, document: Document) -> bool:
    """An edit that only adds would apply again and again, since its old text is still there."""
    old, new, text = squeezed(edit.old), squeezed(edit.new), "".join(document.keys)
    return old != new and old in new and new in text and text.count(old) == new.count(old) * text.count(new)


def _splice(edit: Edit, document: Document, previous: int | None) -> Splice:
    old, new = split(edit.old), split(edit.new)
    if not trimmed(old):
        raise CannotPlace("one of its hunks has no context")
    spans = _spans(old, document.keys)
    if len(spans) > 1 and previous is not None:
        spans = [span for span in spans if span[0] > previous]
    if not spans and (inside := _inside_lines(edit, document)):
        return inside
    if len(spans) != 1:
        raise CannotPlace(f"the text that it replaces is {'more than once' if spans else 'not'} in {document.path}")
    (start, end), lines = spans[0], _without_shared_blank_edges(old, new)
    return Splice(start, end, _in_the_files_style(lines, trimmed(old), document.lines[start:end], document))


def _spans(old: Lines, keys: Lines) -> list[tuple[int, int]]:
    """Where the lines are, whatever their spacing and the blank lines between them."""
    wanted = "\n" + "\n".join(filter(None, map(squeezed, old))) + "\n"
    rows = [row for row, key in enumerate(keys) if key]
    text = "\n" + "\n".join(keys[row] for row in rows) + "\n"
    spans: list[tuple[int, int]] = []
    at = -1
    while len(spans) < 20 and (at := text.find(wanted, at + 1)) >= 0:
        first = text.count("\n", 0, at)
        spans.append((rows[first], rows[first + wanted.count("\n") - 2] + 1))
    return spans


def _inside_lines(edit: Edit, document: Document) -> Splice | None:
    """An edit call may start or end in the middle of a line."""
    text = "\n".join(document.lines)
    if edit.old.endswith("\n") or text.count(edit.old) != 1:
        return None
    start = text.count("\n", 0, text.index(edit.old))
    end = start + edit.old.count("\n") + 1
    return Splice(start, end, "\n".join(document.lines[start:end]).replace(edit.old, edit.new).split("\n"))


def _without_shared_blank_edges(old: Lines, new: Lines) -> list[str]:
    old, new = list(old), list(new)
    for edge in (0, -1):
        while new and not old[edge].strip() and not new[edge].strip():
            del old[edge], new[edge]
    return new


def _in_the_files_style(new: Lines, old: Lines, present: Lines, document: Document) -> list[str]:
    if [line for line in old if line.strip()] == [line for line in present if line.strip()] or not present:
        return list(new)
    source, target = (margin(min(filter(str.strip, lines), key=depth, default="")) for lines in (old, present))
    # The old lines come along, so that the draft's indentation step is told from both.
    lines = moved([*new, *old], document.language, source, target, document.step)[: len(new)]
    spelled = {(margin(line), squeezed(line)): line for line in present}
    return [spelled.get((margin(line), squeezed(line)), line) for line in lines]
