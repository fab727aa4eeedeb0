"""Places snippets that have no context: one more entry of a list, or new values for variables."""

import re
from itertools import pairwise

from midthought.salvage.code.definition import Definition
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import (
    Lines,
    assigned,
    balance,
    block_end,
    distinctive,
    likeness,
    margin,
    masked,
    moved,
    opener_of,
    words,
)
from midthought.salvage.place.scopes import NAMED
from midthought.salvage.place.snippets import Fit
from midthought.salvage.thought.blocks import Block

_REWORDED = 0.75
_NEAR = 10


def as_entry(lines: Lines, block: Block, document: Document, within: Definition | None) -> Fit | None:
    """Only where the prose points, as in "after `RED`" or "another case in `paint`"."""
    if block.is_elided or set(distinctive(lines[:1])).intersection(document.keys):
        return None
    scope = range(within.head, within.end) if within else range(len(document.lines))
    shape = _shape(masked(lines, document.language)[0])
    rows = [at for at in scope if _shape(document.code[at]) == shape]
    if anchors := block.prose.close_anchors:
        rows = [at for at in rows if anchors[-1].text in words([document.code[at]])]
        is_sure = len(rows) == 1 and anchors[-1].side == "after"
    else:
        is_one_switch = len({opener_of(document.lines, at) for at in rows}) == 1
        is_sure = bool(within) and block.prose.only_adds and lines[0].startswith("case ") and is_one_switch
    if not is_sure:
        return None
    spot = block_end(document.lines, document.code, rows[-1])
    text = moved(lines, document.language, margin(lines[0]), margin(document.lines[rows[-1]]), document.step)
    return Fit(document.spliced([Splice(spot, spot, text)], block.number), NAMED, "joins the list that is named")


def as_assignments(lines: Lines, block: Block, document: Document, scope: range) -> Fit | None:
    """Each line sets something that one line of the scope sets, in nearly the same words."""
    if block.prose.only_adds or len({margin(line) for line in lines if line.strip()}) > 1:
        return None
    splices = []
    for line in filter(str.strip, lines):
        rows = [at for at in scope if assigned(document.lines[at]) == assigned(line)] if assigned(line) else []
        if len(rows) != 1 or balance(document.code[rows[0]]) or likeness(document.lines[rows[0]], line) < _REWORDED:
            return None
        splices.append(Splice(rows[0], rows[0] + 1, [margin(document.lines[rows[0]]) + line.strip()]))
    if not all(0 < below.start - above.start <= _NEAR for above, below in pairwise(splices)):
        return None
    return Fit(document.spliced(splices, block.number), len(splices) / 2, "replaces the lines that set the same names")


def _shape(code: str) -> str:
    return re.sub(r"[\w.]+|\s", "", code) + str(len(code.split()))
