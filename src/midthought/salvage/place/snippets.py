"""Places a snippet by its context: the unchanged lines that it begins and ends with.

What lies between the two is replaced. With context on one side only, new lines may as well replace the file's next
line as stand beside it, so they need proof of being an addition. An elision divides a snippet into such parts.
"""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import accumulate, groupby
from typing import NamedTuple

from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import (
    Lines,
    balance,
    depth,
    distinctive,
    is_closer,
    is_distinctive,
    is_elision,
    margin,
    masked,
    moved,
    resembles,
    squeezed,
    trimmed,
)
from midthought.salvage.errors import CannotPlace, NoMatch, shown
from midthought.salvage.thought.blocks import Block
from midthought.salvage.thought.prose import Prose

_BRANCH = re.compile(r"\s*(?:elif|elsif|else|except)\b")
_MOST_COMPARED = 20
_DOWN, _UP = 1, -1


class Fit(NamedTuple):
    """A file with one block placed in it."""

    document: Document
    evidence: float
    """Roughly, how many of the file's lines and names bear the place out."""
    how: str


class _Context(NamedTuple):
    """Lines at one end of a part that the file has too."""

    size: int
    """How many of the part's lines it takes."""
    inner: int
    """The position in the file at which the change begins or ends."""
    outer: int


def by_context(snippet: Lines, block: Block, document: Document, scope: range) -> Fit:
    splices = locate(snippet, document, scope, block.prose)
    present = set(document.keys[scope.start : scope.stop])
    evidence = sum(min(1.0, 0.3 + len(key) / 30) if key in present else 0 for key in distinctive(snippet))
    return Fit(document.spliced(splices, block.number), evidence, "goes by the lines that it shares with the file")


def locate(snippet: Lines, document: Document, scope: range, prose: Prose) -> list[Splice]:
    lines = moved(snippet, document.language, "", _indent(snippet, document, scope), document.step)
    return _Locator(document, scope, prose, is_body=False).splices(lines)


def fill(body: Lines, document: Document, scope: range, prose: Prose) -> list[Splice]:
    """For the elided body of a definition, whose two ends are known and which is indented as the file is."""
    return _Locator(document, scope, prose, is_body=True).splices(body)


def _indent(snippet: Lines, document: Document, scope: range) -> str:
    """How far in the file stands the code that the snippet shares with it."""
    lines = moved(snippet, document.language, "", "", document.step)
    margins = {squeezed(line): margin(line) for line in lines if is_distinctive(line)}
    pairs = {(document.keys[at], margin(document.lines[at])) for at in scope if document.keys[at] in margins}
    votes = Counter(own.removesuffix(margins[key]) for key, own in pairs if own.endswith(margins[key])).most_common(2)
    if not votes:
        raise NoMatch(f"none of its lines marks a place in {document.path}")
    if len(votes) > 1 and votes[0][1] == votes[1][1]:
        raise CannotPlace(f"it fits more than one place in {document.path}")
    return votes[0][0]


class _Locator:
    def __init__(self, document: Document, scope: range, prose: Prose, *, is_body: bool) -> None:
        self.document, self.prose, self.is_body = document, prose, is_body
        self.start, self.stop = scope.start, scope.stop
        """The lines that are left for the next part."""
        self.is_under_way = is_body
        """Whether `start` is a place that the snippet has reached."""

    def splices(self, lines: Lines) -> list[Splice]:
        runs = [list(run) for _, run in groupby(trimmed(lines), key=is_elision)]
        splices = []
        for index, run in enumerate(runs):
            if (part := trimmed(run)) and not is_elision(part[0]):
                splices.append(self._place(part, runs[index - 1][-1] if index else "", is_last=index == len(runs) - 1))
                self.is_under_way = True
        return splices

    def _place(self, part: Lines, above: str, *, is_last: bool) -> Splice:
        """`above` is the elision before the part, if there is one."""
        if self.is_body and not above:
            heads = [self._context_at(part, self.start, self.stop, _DOWN)]
        else:
            heads = self._contexts(part, self.start, self.stop, _DOWN)
        if not heads:
            return self._with_no_head(part, above, is_last=is_last)
        pairs = [(head, tail) for head in heads[:_MOST_COMPARED] for tail in self._tails(part, head, is_last=is_last)]
        if len(pairs or heads) > 1 or len(heads) > _MOST_COMPARED:
            raise CannotPlace(f"it fits more than one place in {self.document.path}")
        if not pairs:
            self.start = heads[0].inner
            is_said = self.prose.only_adds and not is_last
            return self._addition(part[heads[0].size :], heads[0].inner, _DOWN, is_said=is_said)
        head, tail = pairs[0]
        self.start = tail.outer
        return self._replacement(Splice(head.inner, tail.inner, part[head.size : len(part) - tail.size]))

    def _with_no_head(self, part: Lines, above: str, *, is_last: bool) -> Splice:
        end = self._block_end(part, self.start, is_last=is_last) if self.is_under_way else None
        tails = [end] if end else self._contexts(part, self.stop, self.start, _UP)
        if not tails:
            raise NoMatch(f"it neither begins nor ends with a line of {self.document.path}")
        if len(tails) > 1:
            raise CannotPlace(f"it fits more than one place in {self.document.path}")
        added, spot = part[: len(part) - tails[0].size], tails[0].inner
        keeps_all = end is not None and "existing" in above.lower()
        is_said = keeps_all or (self.prose.only_adds and bool(above))
        self.start = tails[0].outer
        return self._addition(added, spot, _UP, is_said=is_said)

    def _tails(self, part: Lines, head: _Context, *, is_last: bool) -> list[_Context]:
        rest = part[head.size :]
        if end := self._block_end(rest, head.inner, is_last=is_last):
            return [end]
        level, lines = min(map(depth, filter(str.strip, part))), self.document.lines
        reach = range(head.inner, min(self.stop, head.inner + 3 * len(rest) + 10))
        stop = next((at for at in reach if is_distinctive(lines[at]) and depth(lines[at]) < level), reach.stop)
        return self._contexts(rest, stop, head.inner, _UP)

    def _block_end(self, lines: Lines, start: int, *, is_last: bool) -> _Context | None:
        """Lines that close a block which was open before them end where the file closes it."""
        if self.is_body and is_last:
            return self._context_at(lines, self.stop, start, _UP)
        owed = balance(masked(lines, self.document.language))
        if owed >= 0 or not is_closer(lines[-1]):
            return None
        balances = accumulate(balance([line]) for line in self.document.code[start : self.stop])
        end = next((at for at, total in enumerate(balances, start + 1) if total <= owed), start)
        found = self._context_at(lines, end, start, _UP)
        return found if found.size else None

    def _contexts(self, part: Lines, start: int, stop: int, step: int) -> list[_Context]:
        """The longest matches for the part's first lines, reading down, or for its last lines, reading up."""
        if not part:
            return []
        edge, keys = squeezed(part[::step][0]), self.document.keys
        places = (at for at in range(start, stop, step) if keys[_row(at, step)] == edge)
        found = [self._context_at(part, at, stop, step) for at in places]
        size = max((each.size for each in found), default=0)
        return [each for each in found if each.size == size] if any(map(is_distinctive, part[::step][:size])) else []

    def _context_at(self, part: Lines, start: int, stop: int, step: int) -> _Context:
        lines, keys = self.document.lines, self.document.keys
        new = ((size, line) for size, line in enumerate(part[::step][: 10 * _MOST_COMPARED], 1) if line.strip())
        old = (at for at in range(start, stop, step) if keys[_row(at, step)])
        found = _Context(0, start, start)
        for (size, line), at in zip(new, old, strict=False):
            if squeezed(line) != keys[_row(at, step)] or depth(line) != depth(lines[_row(at, step)]):
                break
            found = _Context(size, at + step, start)
        return found

    def _replacement(self, splice: Splice) -> Splice:
        """A snippet may skip lines without saying so. So a line goes only if about as much code takes its place."""
        present = self.document.lines[splice.start : splice.end]
        old, new = distinctive(present), distinctive(splice.lines)
        for _, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if end - start > 2 * (new_end - new_start) and not self.prose.rearranges:
                raise CannotPlace(f"it may delete lines of {self.document.path}, or only skip them")
        for line in filter(is_distinctive, present if self.prose.only_adds else ()):
            if not any(resembles(line, other) for other in splice.lines):
                raise CannotPlace(f"it may replace {shown(line)}, or be meant beside it")
        return splice

    def _addition(self, added: Lines, spot: int, step: int, *, is_said: bool) -> Splice:
        """`is_said`: an elision stands for the file's next line, and the block is known only to add."""
        if not (new := list(filter(str.strip, added))):
            return Splice(spot, spot, [])
        lines = self.document.lines
        beyond = list(filter(str.strip, lines[spot:] if step == _DOWN else reversed(lines[:spot])))[:_MOST_COMPARED]
        is_at_edge = not beyond or depth(beyond[0]) < min(map(depth, new))
        is_last_branch = step == _DOWN and _BRANCH.match(new[0]) and not any(map(_BRANCH.match, beyond[:1]))
        if is_last_branch or (is_at_edge and (is_said or self.prose.only_adds)):
            return Splice(spot, spot, added)
        compared = list(filter(is_distinctive, new))[:_MOST_COMPARED]
        alike = [old for old in beyond if any(resembles(old, line) for line in compared)]
        if alike:
            raise CannotPlace(f"it may replace {shown(alike[0])}, or be meant beside it")
        if not is_said:
            raise CannotPlace(f"it has lines of {self.document.path} on one side only")
        return Splice(spot, spot, added)


def _row(position: int, step: int) -> int:
    """The line that is read next from a position between two lines."""
    return position if step == _DOWN else position - 1
