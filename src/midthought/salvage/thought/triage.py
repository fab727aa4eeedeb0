"""Tells a draft from a quotation, an example and an idea that was dropped."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from midthought.salvage.code.definition import walk
from midthought.salvage.code.document import Document
from midthought.salvage.code.lines import distinctive, is_comment, is_distinctive, masked, squeezed, words
from midthought.salvage.code.outline import outline, outline_of_draft
from midthought.salvage.errors import CannotPlace
from midthought.salvage.result import Reason, Salvaged
from midthought.salvage.thought.blocks import Block

Verdict = tuple[Reason, str]

_NOT_CODE = ("console", "output", "log", "mermaid", "pseudo", "pseudocode", "math")
_NUMBERED = re.compile(r"\s*\d+(?:[:|→\t]| \|)")
_REMARK = re.compile(r"\s(?://|#|<-|←) .*")


def by_the_thought(blocks: Sequence[Block], is_in_repository: Callable[[str], bool]) -> dict[int, Verdict]:
    """The blocks that the model did not mean. A dropped idea is back in if later code cannot do without it."""
    verdicts: dict[int, Verdict] = {}
    used_later: set[str] = set()
    defined_later: set[str] = set()
    for block in reversed(blocks):
        is_wanted = not all(map(is_in_repository, used_later.intersection(block.top_names) - defined_later))
        if verdict := _alone(block, is_wanted=is_wanted):
            verdicts[block.number] = verdict
        else:
            used_later |= words(masked(block.lines, block.language))
            defined_later.update(block.names)
    return verdicts


def repeats(blocks: Sequence[Block]) -> Iterator[tuple[int, int]]:
    """Each block that a later one repeats, as a loop does, or whose quoted text a later one edits again."""
    latest: dict[object, int] = {}
    for block in reversed(blocks):
        draft = block.draft
        where = draft.path or (block.prose.named_paths[:1] if block.top_names or draft.edits else block.prose.sentence)
        identity = str(where), tuple(edit.old for edit in draft.edits) or draft.text
        if (later := latest.setdefault(identity, block.number)) != block.number:
            yield block.number, later


def outdated(blocks: Sequence[Block], result: Salvaged) -> Iterator[tuple[int, int]]:
    """Each placed block that a later, doubtful one drafts again, with that one."""
    doubtful = [blocks[each.block - 1] for each in result.unplaced if each.reason == "doubtful"]
    for placement in result.placements:
        early = blocks[placement.block - 1]
        for late in doubtful:
            is_same_file = not late.named_paths or late.names_file(placement.path)
            if late.number > early.number and is_same_file and _redrafts(late, early):
                yield early.number, late.number


def _redrafts(late: Block, early: Block) -> bool:
    starts_alike = distinctive(late.lines[:1]) == distinctive(early.lines[:1]) != [] and not late.starts_a_file
    has_same_names = late.names == early.names != []
    has_most_lines = len(early.keys & late.keys) * 2 > len(early.keys)
    return not late.is_elided and (starts_alike or has_same_names or has_most_lines)


def of_unplaced(block: Block, error: CannotPlace) -> Verdict:
    if block.language == "shell" and not (block.starts_a_file or block.names or block.draft.path or block.is_indented):
        return "not_code", "it reads as a command to run"
    return "doubtful", str(error)


def _alone(block: Block, *, is_wanted: bool) -> Verdict | None:
    prose, filled = block.prose, [line for line in block.lines if line.strip()]
    if not block.draft.complete:
        return "cut", "the cut interrupted it" if not prose.sequel.strip() else "its fence never closes"
    if block.language in _NOT_CODE or not (filled or block.draft.edits):
        return "not_code", "it is not source code"
    if sum(bool(_NUMBERED.match(line)) for line in filled) * 2 > len(filled):
        return "quotation", "it quotes a listing with line numbers"
    if prose.rejection and not is_wanted:
        return "abandoned", f'the thought turns it down ("{prose.rejection}")'
    if prose.is_tentative and not is_wanted:
        return "abandoned", "it is an idea that the thought does not take up"
    if prose.recalls:
        return "quotation", "it is given as code that exists already"
    if prose.is_example and not block.draft.path:
        return "not_code", "it is given as an example"
    return None


def quoted_file(block: Block, originals: Iterable[Document]) -> str | None:
    """The file that the block only quotes. A quotation may be abridged, reflowed or annotated."""
    if block.draft.edits or block.draft.whole_file:
        return None
    code = [line for line in block.lines if is_distinctive(line) and not is_comment(line)]
    is_prose = block.language == "markdown" or not code
    pieces = [_pieces(line) for line in (filter(is_distinctive, block.lines) if is_prose else code)]
    # A draft can be made wholly of lines that the file has elsewhere, as when it borrows a check from a neighbour.
    may_borrow = not block.prose.quotes and (len(block.names) == 1 or block.prose.changes)
    for document in originals if pieces else ():
        text = "".join(document.keys)
        known = sum(all(piece in text for piece in each) for each in pieces)
        if known * 2 >= len(pieces) and block.prose.quotes:
            return document.path
        if (
            known == len(pieces)
            and not block.prose.rearranges
            and not (may_borrow and _differs(block, pieces, document))
        ):
            return document.path
    return None


def _pieces(line: str) -> list[str]:
    return [squeezed(piece).rstrip(",;") for piece in re.split(r"\.\.\.|…", _REMARK.sub("", line[:2000]))]


def _differs(block: Block, pieces: list[list[str]], document: Document) -> bool:
    """Whether the lines are not the file's in order; for one whole function, not those of its namesake."""
    drafted = outline_of_draft(block.lines, document.language)
    is_one = len(drafted) == 1 and (drafted[0].start, drafted[0].end) == (0, len(block.lines))
    spans = [(each.start, each.end) for _, each in walk(outline(document)) if is_one and each.key == drafted[0].key]
    texts = ("".join(document.keys[start:end]) for start, end in spans or [(0, len(document.keys))])
    return not any(_are_in_order(pieces, text) for text in texts)


def _are_in_order(pieces: list[list[str]], text: str) -> bool:
    at = 0
    for piece in chain.from_iterable(pieces):
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True
