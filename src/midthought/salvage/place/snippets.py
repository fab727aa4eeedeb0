"""Places a snippet by the lines that it shares with a file."""

from typing import NamedTuple

from midthought.salvage.code.document import Document
from midthought.salvage.code.lines import (
    Lines,
    is_comment,
    is_distinctive,
    is_elision,
    opener_of,
    squeezed,
)
from midthought.salvage.errors import CannotPlace, NoMatch
from midthought.salvage.place.alignment import Link, alignments, without_doubtful_ends
from midthought.salvage.place.splicing import Pair, splices_for
from midthought.salvage.thought.blocks import Block

_RIVAL = 0.9


class Fit(NamedTuple):
    """A file with one block placed in it."""

    document: Document
    evidence: float
    """Roughly, how many of the file's lines and names bear the place out."""
    how: str


def by_context(snippet: Lines, block: Block, document: Document, scope: range) -> Fit:
    pairs, score = locate(snippet, document, scope)
    if block.prose.only_adds and all(squeezed(snippet[row]) != document.keys[at] for row, at in pairs):
        raise CannotPlace(f"it may replace line {pairs[0][1] + 1} of {document.path}, or be meant beside it")
    changed = document.spliced(splices_for(snippet, document, pairs, block.prose), block.number)
    return Fit(changed, score, f"matches the code at line {pairs[0][1] + 1}")


def locate(snippet: Lines, document: Document, scope: range) -> tuple[list[Pair], float]:
    found = alignments(snippet, document, scope.start, scope.stop)
    if not found:
        raise NoMatch(f"none of its lines marks a place in {document.path}")
    chain = without_doubtful_ends(found[0].chain(), snippet, document)
    if not _is_enough(snippet, chain):
        raise NoMatch(f"too few of its lines match {document.path}")
    if _has_rival(found, chain):
        raise CannotPlace(f"it fits more than one place in {document.path}")
    if opener_of(snippet, chain[0].row) is not None:
        raise CannotPlace("it shares some lines with the file, but not the line that opens them")
    return [(link.row, link.at) for link in chain], found[0].score


def _is_enough(snippet: Lines, chain: list[Link]) -> bool:
    rows = [row for row, line in enumerate(snippet) if is_distinctive(line)]
    code_rows = [row for row in rows if not is_comment(snippet[row])] or rows
    at_edge = chain[0].row <= code_rows[0] or chain[-1].row >= code_rows[-1]
    share = len(chain) / len(rows)
    if not any(link.exact for link in chain):
        return share >= 0.5 and chain[0].row <= code_rows[0]
    if any(map(is_elision, snippet)):
        return at_edge or share >= 0.4
    return (at_edge and (share >= 0.2 or chain[-1].score >= 1.5)) or (share >= 0.5 and len(chain) > 1)


def _has_rival(found: list[Link], chain: list[Link]) -> bool:
    first, last = chain[0].at, chain[-1].at
    for link in found[1:200]:
        if link.score < _RIVAL * found[0].score:
            break
        if link.at < first or (link.at > last and link.chain()[0].at > last):
            return True
    return False
