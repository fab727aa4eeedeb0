"""Places Markdown by its headings."""

import re
from typing import NamedTuple

from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import Lines, is_elision, outside_fences, trimmed
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place.snippets import Fit, by_context
from midthought.salvage.thought.blocks import Block

_HEADING = re.compile(r"(#{1,6}) +(\S.*)")
_CLOSING_SECTIONS = ("license", "licence", "contributing")


class Section(NamedTuple):
    level: int
    title: str
    start: int
    end: int
    """Where the next heading of any level starts."""


def _sections(lines: Lines) -> list[Section]:
    heads = [(row, found) for row, line in enumerate(outside_fences(lines)) if (found := _HEADING.match(line))]
    ends = [row for row, _ in heads[1:]] + [len(lines)]
    return [
        Section(len(found[1]), found[2].strip("`# ").lower(), row, end)
        for (row, found), end in zip(heads, ends, strict=False)
    ]


def by_heading(block: Block, document: Document) -> Fit:
    """New sections go in together. One that the file has is replaced only if none of the file's text is lost."""
    drafted, present = _sections(block.lines), _sections(document.lines)
    size = len(document.lines)
    same = [each for each in present if drafted and each[:2] == drafted[0][:2]]
    if not drafted or drafted[0].start or len(same) > 1:
        return by_context(block.lines, block, document, range(size))
    if any(map(is_elision, outside_fences(block.lines))):
        raise CannotPlace("its section is only an outline")
    level, title = drafted[0].level, block.lines[0].lstrip("# ")
    start = same[0].start if same else _spot(drafted[0], present, block, size)
    end = start + len(trimmed(document.lines[start : same[0].end])) if same else start
    others = {each[:2] for each in present if each.level <= level and not start <= each.start < end}
    if others.intersection(each[:2] for each in drafted):
        raise CannotPlace(f"{document.path} has some of its headings elsewhere")
    if same and not all(document.origins[start:end]) and not set(document.lines[start:end]) <= {*block.lines, ""}:
        raise CannotPlace("it may be all of that section or only a part")
    above = [""] if not same and start and document.lines[start - 1].strip() else []
    below = [""] if not same and end < size else []
    changed = document.spliced([Splice(start, end, [*above, *block.lines, *below])], block.number)
    return Fit(changed, len(same), f"{'rewrites' if same else 'adds'} the section {title}")


def _spot(section: Section, present: list[Section], block: Block, size: int) -> int:
    for side, text in block.prose.anchors:
        wanted = text.strip("#` ").lower()
        for each in present:
            if wanted and wanted in (each.title, each.title.split(" ")[0]):
                return each.start if side == "before" else _end_of_family(each.end, each.level, present, size)
    peers = [each for each in present if each.level == section.level]
    if peers and re.match(r"\[?(?:v?\d+\.\d|unreleased)", peers[0].title):
        return peers[0].start
    return next((each.start for each in present if each.title in _CLOSING_SECTIONS), size)


def _end_of_family(start: int, level: int, present: list[Section], size: int) -> int:
    return next((each.start for each in present if each.start >= start and each.level <= level), size)
