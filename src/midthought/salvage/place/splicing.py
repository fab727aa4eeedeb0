"""Turns a snippet and its paired lines into splices: what is between two pairs is replaced, unless it is elided.

New lines beyond the outermost pair may join the file's next lines or replace them. Only some ends say which.
"""

import re
from itertools import pairwise, takewhile

from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import (
    Lines,
    balance,
    block_end,
    depth,
    distinctive,
    is_closer,
    is_comment,
    is_elision,
    likeness,
    margin,
    masked,
    moved,
    squeezed,
    trimmed,
)
from midthought.salvage.errors import CannotPlace
from midthought.salvage.thought.prose import Prose

Pair = tuple[int, int]
"""A line of the snippet and a line of the file."""

LEAVES = re.compile(r"\s*(?:return|raise|throw)\b")
_BRANCH = re.compile(r"\s*(?:elif|elsif|else|except|case|default)\b")
_ALIKE = 0.65


def splices_for(snippet: Lines, document: Document, pairs: list[Pair], prose: Prose) -> list[Splice]:
    row, at = min(pairs, key=lambda pair: depth(snippet[pair[0]]))
    lines = moved(snippet, document.language, margin(snippet[row]), margin(document.lines[at]), document.step)
    return _Splicer(lines, document, pairs, prose).splices()


class _Splicer:
    def __init__(self, lines: list[str], document: Document, pairs: list[Pair], prose: Prose) -> None:
        self.new, self.old, self.document, self.prose = lines, document.lines, document, prose
        self.code = masked([margin(line) if is_elision(line) else line for line in lines], document.language)
        self.pairs = self._with_neighbours(self._with_closers(pairs))

    def splices(self) -> list[Splice]:
        (first_row, first_at), (last_row, last_at) = self.pairs[0], self.pairs[-1]
        self._require_addition(self.pairs[0], -1)
        splices = self._gap(0, first_row, first_at, first_at)
        for (row, at), (next_row, next_at) in pairwise(self.pairs):
            splices += [self._paired(row, at), *self._gap(row + 1, next_row, at + 1, next_at)]
        return [*splices, self._paired(last_row, last_at), *self._tail(last_row + 1, last_at + 1)]

    def _with_closers(self, pairs: list[Pair]) -> list[Pair]:
        """A block that is opened by paired lines is closed by paired lines."""
        result = list(pairs)
        for row, at in pairs:
            last_row = block_end(self.new, self.code, row) - 1
            if last_row == row or not is_closer(self.new[last_row]) or balance(self.code[row : last_row + 1]):
                continue
            last_at = block_end(self.old, self.document.code, at) - 1
            if depth(self.new[last_row]) == depth(self.new[row]) and is_closer(self.old[last_at]):
                # A pair that crosses the end of the block was a coincidence.
                result = [
                    pair
                    for pair in result
                    if (pair[0] < last_row, pair[0] > last_row) == (pair[1] < last_at, pair[1] > last_at)
                ]
                if (row, at) in result and (last_row, last_at) not in result:
                    result.append((last_row, last_at))
        return sorted(result)

    def _with_neighbours(self, pairs: list[Pair]) -> list[Pair]:
        """A line too slight to mark a place, such as `else:`, is still paired when it is next to a pair."""
        paired = dict(pairs)
        taken = set(paired.values())
        for step in (-1, 1):
            for row, at in pairs:
                while self._is_same(row := row + step, at := at + step) and row not in paired and at not in taken:
                    paired[row] = at
                    taken.add(at)
        return sorted(paired.items())

    def _is_same(self, row: int, at: int) -> bool:
        if not (0 <= row < len(self.new) and 0 <= at < len(self.old)) or is_elision(self.new[row]):
            return False
        new, old = self.new[row].rstrip(), self.old[at].rstrip()
        # A bracket that closes a new block is new, however much it looks like the file's.
        return new == old and bool(new) and not (is_closer(new) and self._closes_own_block(row))

    def _closes_own_block(self, row: int) -> bool:
        return any(line.strip() and depth(line) <= depth(self.new[row]) for line in self.new[max(0, row - 200) : row])

    def _require_addition(self, pair: Pair, step: int) -> None:
        """Raises unless the new lines next to this pair are sure to leave the file's next line standing."""
        row, at = _next_filled(self.new, pair[0], step), _next_filled(self.old, pair[1], step)
        if row is None or at is None or is_elision(self.new[row]):
            return
        rest, old = list(filter(str.strip, self.new[row::step])), self.old[at]
        beyond = list(takewhile(lambda line: not is_elision(line), rest))
        is_outside = depth(old) < min(map(depth, beyond))
        only_comments = all(map(is_comment, beyond)) and not is_comment(old)
        is_last_branch = step > 0 and _BRANCH.match(beyond[0]) and not _BRANCH.match(old)
        if is_outside or only_comments or is_last_branch:
            return
        is_said = self.prose.only_adds or len(beyond) < len(rest)
        as_sibling = likeness(self.new[row], self.old[pair[1]]) + 0.1
        if not is_said or any(likeness(line, old) > max(_ALIKE, as_sibling) for line in beyond[:20]):
            raise CannotPlace(f"it may replace line {at + 1} of {self.document.path}, or be meant beside it")

    def _paired(self, row: int, at: int) -> Splice:
        return Splice(at, at + 1, [self.new[row] if self._differs(row, at) else self.old[at]])

    def _differs(self, row: int, at: int) -> bool:
        return (margin(self.new[row]), squeezed(self.new[row])) != (margin(self.old[at]), self.document.keys[at])

    def _gap(self, row: int, stop_row: int, at: int, stop_at: int) -> list[Splice]:
        elided = [number for number in range(row, stop_row) if is_elision(self.new[number])]
        kept = trimmed(self.old[at:stop_at])
        if kept and not trimmed(self.new[row:stop_row]) and not self.prose.rearranges:
            # A list of changed lines skips the others. Next to an unchanged line, a skip may be a deletion.
            if self._differs(row - 1, at - 1) and self._differs(stop_row, stop_at):
                return []
            if distinctive(kept):
                raise CannotPlace(f"it may delete line {at + 1} of {self.document.path}, or only skip it")
        if not elided:
            return [Splice(at, stop_at, self.new[row:stop_row])]
        if any(self._is_under_new_line(number, row) for number in elided):
            raise CannotPlace("it leaves out part of its own new code")
        if kept and any(line.strip() and not is_elision(line) for line in self.new[elided[0] : elided[-1]]):
            raise CannotPlace("its new lines have an elision on both sides, so their place is unknown")
        if row:
            self._require_addition((row - 1, at - 1), 1)
        before = self.new[row : elided[0]]
        after = [line for line in self.new[elided[0] : stop_row] if not is_elision(line)]
        if (added := trimmed(after)) and kept and LEAVES.match(kept[-1]) and depth(kept[-1]) <= depth(added[0]):
            raise CannotPlace("its new lines would follow a return")
        return [Splice(at, at, before if trimmed(before) else []), Splice(stop_at, stop_at, after if added else [])]

    def _is_under_new_line(self, elision: int, floor: int) -> bool:
        level = depth(self.new[elision])
        return any(self.code[row].strip() and depth(self.new[row]) < level for row in range(floor, elision)[-50:]) and (
            balance(self.code[floor:elision]) > 0 or self.document.language == "python"
        )

    def _tail(self, row: int, at: int) -> list[Splice]:
        if not (tail := trimmed(self.new[row:])):
            return []
        if elision := next(filter(is_elision, tail), None):
            return self._gap(row, len(self.new), at, self._end_of_level(at, depth(elision)))
        end = self._end_of_level(at, depth(tail[0]))
        rest = trimmed(self.old[at:end])
        # Nothing can follow a return, so the rest of the old block is what it replaces.
        if rest and LEAVES.match([line for line in tail if depth(line) == depth(tail[0])][-1]):
            if len(rest) > 2 * len(tail) + 3 or min(map(depth, filter(str.strip, tail))) < depth(tail[0]):
                raise CannotPlace("it would cut off more code than it replaces")
            return [Splice(at, end, self.new[row:])]
        self._require_addition((row - 1, at - 1), 1)
        return [Splice(at, at, self.new[row:])]

    def _end_of_level(self, at: int, level: int) -> int:
        end = at
        for number in range(at, len(self.old)):
            if self.old[number].strip() and depth(self.old[number]) < level:
                break
            end = number + 1 if self.old[number].strip() else end
        return end


def _next_filled(lines: Lines, row: int, step: int) -> int | None:
    return next((each for each in range(row + step, len(lines) if step > 0 else -1, step) if lines[each].strip()), None)
