"""Places one more entry of a list that the prose points at, as in "after `RED`" or "another case in `paint`"."""

import re

from midthought.salvage.code.definition import Definition
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import Lines, block_end, distinctive, margin, masked, moved, opener_of, words
from midthought.salvage.place.scopes import NAMED
from midthought.salvage.place.snippets import Fit
from midthought.salvage.thought.blocks import Block


def as_entry(lines: Lines, block: Block, document: Document, within: Definition | None) -> Fit | None:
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
    return Fit(document.spliced([Splice(spot, spot, text)], block.number), NAMED, f"follows line {spot}")


def _shape(code: str) -> str:
    return re.sub(r"[\w.]+|\s", "", code) + str(len(code.split()))
