"""Which files the thought talks about, and when."""

import re
from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from midthought.core.drafts.languages import suits
from midthought.core.drafts.names import paths_in
from midthought.salvage.thought.blocks import Block

_SAYS_NEW = re.compile(r"\b(?:new|creat\w+|add(?:ing)? a|write|call it|name it)\b", re.IGNORECASE)
_REACH = 200


class Mention(NamedTuple):
    offset: int
    path: str
    says_new: bool = False


class Mentions:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self._all = sorted(set(_in(blocks)))
        self.paths = list(dict.fromkeys(each.path for each in reversed(self._all)))[:_REACH]
        """Each path once, the latest first."""

    def visit(self, block: Block, path: str) -> None:
        """A block that quotes or changes a file is as good as naming it."""
        insort(self._all, Mention(block.draft.end - 1, path))

    def before(self, block: Block) -> list[Mention]:
        """The nearest first, and only files in the block's language."""
        end = bisect_left(self._all, (block.draft.start + 1,))
        mentions = self._all[max(0, end - _REACH) : end][::-1]
        wanted = {path for path in {each.path for each in mentions} if suits(block.language, path)}
        return [each for each in mentions if each.path in wanted]


def _in(blocks: Sequence[Block]) -> Iterator[Mention]:
    passages = {block.draft.start - len(block.prose.lead): block.prose.lead for block in blocks}
    passages |= {block.draft.end: block.prose.sequel for block in blocks[-1:]}
    for start, text in passages.items():
        for offset, path in paths_in(text):
            said_before = re.split(r"\. |\n", text[max(0, offset - 120) : offset])[-1]
            said_after = text[offset + len(path) : offset + len(path) + 8]
            yield Mention(start + offset, path, bool(_SAYS_NEW.search(f"{said_before} {said_after}")))
    yield from (Mention(block.draft.start, block.draft.path) for block in blocks if block.draft.path)
