"""Tells a draft from a quotation, an example and an idea that was dropped."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from midthought.salvage.code.document import Document
from midthought.salvage.code.lines import distinctive, is_comment, is_distinctive, squeezed
from midthought.salvage.errors import Superseded
from midthought.salvage.result import Reason, Salvaged
from midthought.salvage.thought.blocks import Block
from midthought.salvage.thought.prose import rejected_words

Verdict = tuple[Reason, str]

UNCONFIRMED: Verdict = "doubtful", "the thought does not settle on it as a change"

_NOT_CODE = ("console", "output", "log", "mermaid", "pseudo", "pseudocode", "math")
_NUMBERED = re.compile(r"\s*\d+(?:[:|→\t]| \|)")
_REMARK = re.compile(r"\s(?://|#|<-|←) .*")


def by_the_thought(blocks: Sequence[Block], is_in_repository: Callable[[str], bool]) -> dict[int, Verdict]:
    """The blocks that the model did not mean. One is back in if later code cannot do without it."""
    verdicts: dict[int, Verdict] = {}
    used_later: set[str] = set()
    defined_later: set[str] = set()
    rejected: dict[str, str] = {}
    unannounced = set(_unannounced(blocks))
    for block in reversed(blocks):
        rejected |= rejected_words(block.prose.sequel)
        is_needed = not all(map(is_in_repository, used_later.intersection(block.top_names) - defined_later))
        # A draft that is drafted again stays, for a check to fall back on.
        is_unsettled = block.prose.is_unsettled(block.words) and defined_later.isdisjoint(block.names)
        verdict = _by_its_text(block)
        if not verdict and not is_needed:
            is_unconfirmed = block.number in unannounced or is_unsettled
            verdict = _by_the_prose(block, rejected) or (UNCONFIRMED if is_unconfirmed else None)
        if verdict:
            verdicts[block.number] = verdict
        else:
            used_later |= block.words
            defined_later.update(block.names)
    return verdicts


def _unannounced(blocks: Sequence[Block]) -> Iterator[int]:
    """A block with no words above it goes with the one before it."""
    is_announced = True
    for block in blocks:
        if block.prose.intro:
            is_announced = block.prose.announces(block.words)
        if not is_announced and (block.prose.experiments or not (block.draft.edits or block.draft.path)):
            yield block.number


def repeats(blocks: Sequence[Block]) -> Iterator[tuple[int, int]]:
    """Each block that a later one repeats, as a loop does, or whose quoted text a later one edits again."""
    latest: dict[object, int] = {}
    for block in reversed(blocks):
        draft = block.draft
        where = draft.path or (block.prose.named_paths[:1] if block.top_names or draft.edits else block.prose.sentence)
        identity = str(where), tuple(edit.old for edit in draft.edits) or draft.text
        if (later := latest.setdefault(identity, block.number)) != block.number:
            yield block.number, later


def withdrawn(
    blocks: Sequence[Block], result: Salvaged, is_in_repository: Callable[[str], bool]
) -> Iterator[tuple[int, Verdict]]:
    """Each placed block that cannot stand, given what became of the others."""
    placed = [(blocks[each.block - 1], each.path) for each in result.placements]
    dropped = [blocks[each.block - 1] for each in result.unplaced if each.reason in ("doubtful", "abandoned")]
    # A model that writes the file's own text as its last draft has gone back to it.
    quotations = (blocks[each.block - 1] for each in result.unplaced if each.reason == "quotation")
    reverts = [each for each in quotations if not each.prose.quotes]
    defined = {name for block, _ in placed for name in block.names}
    missing = {name for block in dropped for name in block.top_names if not is_in_repository(name)} - defined
    # Both ways, so that a chain of helpers goes in one pass.
    for block, path in (*placed, *reversed(placed)):
        revised = (late for late in dropped if not late.keys <= block.keys)
        redrafts = [late for late in (*revised, *reverts) if _redrafts(late, block, path)]
        redrafts += [late for late, home in placed if home != path and _takes_over(late, block)]
        redrafts += [late for late, home in placed if home == path and _orphans(late, block)]
        if redrafts:
            yield block.number, ("superseded", str(Superseded(redrafts[0].number)))
        elif needed := missing & block.words - set(block.names):
            missing.update(name for name in block.top_names if not is_in_repository(name))
            yield block.number, ("doubtful", f"it uses {min(needed)}, whose draft is left out")


def _takes_over(late: Block, early: Block) -> bool:
    """A definition that was drafted before it had a file belongs in the file that it is given later."""
    is_given_a_file = late.number > early.number and bool(late.named_paths) and not early.named_paths
    return is_given_a_file and not set(early.top_names).isdisjoint(late.top_names)


def _orphans(late: Block, early: Block) -> bool:
    """Whether a redraft no longer calls a helper that the earlier block brought along."""
    if late.number <= early.number or set(early.top_names).isdisjoint(late.top_names):
        return False
    return any(name not in late.words and early.draft.text.count(name) > 1 for name in early.top_names)


def _redrafts(late: Block, early: Block, path: str) -> bool:
    """An earlier draft does not stand in for a later one that is left out: the model had moved on from it."""
    if late.number < early.number or (late.named_paths and not late.names_file(path)):
        return False
    starts_alike = distinctive(late.lines[:1]) == distinctive(early.lines[:1]) != [] and not late.starts_a_file
    has_most_lines = len(early.keys & late.keys) * 2 > len(early.keys)
    return starts_alike or has_most_lines or not set(early.names).isdisjoint(late.top_names)


def of_unplaced(block: Block, why: str) -> Verdict:
    if block.language == "shell" and not (block.starts_a_file or block.names or block.draft.path or block.is_indented):
        return "not_code", "it reads as a command to run"
    return "doubtful", why


def _by_its_text(block: Block) -> Verdict | None:
    prose, filled = block.prose, [line for line in block.lines if line.strip()]
    if not block.draft.complete:
        return "cut", "the cut interrupted it" if not prose.sequel.strip() else "its fence never closes"
    if block.language in _NOT_CODE or not (filled or block.draft.edits):
        return "not_code", "it is not source code"
    if sum(bool(_NUMBERED.match(line)) for line in filled) * 2 > len(filled):
        return "quotation", "it quotes a listing with line numbers"
    return None


def _by_the_prose(block: Block, rejected: Mapping[str, str]) -> Verdict | None:
    """`rejected` has the words of all later paragraphs that turn something down."""
    later = (rejected[word] for word in sorted(block.topic) if word in rejected)
    if rejection := block.prose.rejection or next(later, ""):
        return "abandoned", f'the thought turns it down ("{rejection}")'
    if block.prose.is_tentative:
        return "abandoned", "it is an idea that the thought does not take up"
    return None


def quoted_file(block: Block, originals: Iterable[Document]) -> str | None:
    """The file that the block only quotes. A quotation may be abridged, reflowed or annotated."""
    if block.draft.edits or block.draft.whole_file:
        return None
    code = [line for line in block.lines if is_distinctive(line) and not is_comment(line)]
    is_prose = block.language == "markdown" or not code
    pieces = [_pieces(line) for line in (filter(is_distinctive, block.lines) if is_prose else code)]
    for document in originals if pieces else ():
        text = "".join(document.keys)
        known = sum(all(piece in text for piece in each) for each in pieces)
        is_mostly_known = block.prose.quotes and known * 2 >= len(pieces)
        if is_mostly_known or (known == len(pieces) and _is_unchanged(block, document)):
            return document.path
    return None


def _is_unchanged(block: Block, document: Document) -> bool:
    """A draft can be made wholly of lines that the file has elsewhere, as when it borrows a check from a neighbour."""
    if block.prose.rearranges:
        return False
    own = iter(document.keys)
    is_in_order = all(key in own for key in distinctive(_REMARK.sub("", line) for line in block.lines))
    return is_in_order or not (block.prose.changes or len(block.names) == 1)


def _pieces(line: str) -> list[str]:
    return [squeezed(piece).rstrip(",;") for piece in re.split(r"\.\.\.|…", _REMARK.sub("", line[:2000]))]
