"""Places Markdown by its headings."""

import re
from typing import NamedTuple

from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import Lines, distinctive, is_elision, outside_fences, trimmed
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
    drafted = _sections(block.lines)
    if not drafted or drafted[0].start:
        return by_context(block.lines, block, document, range(len(document.lines)))
    evidence, cursor, done = 0.0, None, []
    for section in drafted:
        lines = trimmed(block.lines[section.start : section.end])
        present = _sections(document.lines)
        same = [
            each
            for each in present
            if each[:2] == section[:2] and (cursor is None or section.level < 3 or _is_near(each, cursor, present))
        ]
        if len(same) > 1:
            raise CannotPlace(f"{document.path} has that heading more than once")
        size = len(document.lines)
        if same:
            document = _rewritten(lines, same[0], block, document)
            evidence, cursor = evidence + 1, same[0].end + len(document.lines) - size
        else:
            spot = (
                _spot(section, present, block, size)
                if cursor is None
                else _end_of_family(cursor, section.level, present, size)
            )
            document = _inserted(lines, spot, block, document)
            cursor = spot + len(document.lines) - size
        done.append(f"{'rewrites' if same else 'adds'} the section {lines[0].lstrip('# ')}")
    return Fit(document, evidence, done[0] + (f" and {len(done) - 1} more" if len(done) > 1 else ""))


def _is_near(section: Section, cursor: int, present: list[Section]) -> bool:
    """A changelog has `### Added` under every release, so a subsection counts only under the same parent."""
    low, high = sorted((cursor, section.start))
    return not any(low <= each.start < high and each.level < section.level for each in present)


def _rewritten(lines: Lines, old: Section, block: Block, document: Document) -> Document:
    present = trimmed(document.lines[old.start : old.end])
    end = old.start + len(present)
    if len(lines) == 1:
        return document
    is_ours = all(document.origins[old.start : end])
    if is_ours or set(distinctive(present)) <= set(distinctive(lines)):
        return document.spliced([Splice(old.start, end, lines)], block.number)
    if block.is_elided or set(distinctive(present[1:])).intersection(distinctive(lines)):
        return by_context(lines, block, document, range(old.start, old.end)).document
    if not block.prose.only_adds:
        raise CannotPlace("it may be all of that section or only a part")
    return _appended(trimmed(lines[1:]), end, block, document)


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


def _inserted(lines: Lines, spot: int, block: Block, document: Document) -> Document:
    if any(map(is_elision, outside_fences(lines))):
        raise CannotPlace("its new section is only an outline")
    above = [""] if spot and document.lines[spot - 1].strip() else []
    below = [""] if spot < len(document.lines) else []
    return document.spliced([Splice(spot, spot, [*above, *lines, *below])], block.number)


def _appended(lines: Lines, end: int, block: Block, document: Document) -> Document:
    continues_list = lines[0][:2] in ("- ", "* ", "| ") and document.lines[end - 1][:2] == lines[0][:2]
    return document.spliced([Splice(end, end, lines if continues_list else ["", *lines])], block.number)
