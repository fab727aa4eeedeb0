"""Turns a snippet and its paired lines into splices: what is between two pairs is replaced, unless it is elided."""

import re
from itertools import pairwise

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

Pair = tuple[int, int]
"""A line of the snippet and a line of the file."""

LEAVES = re.compile(r"\s*(?:return|raise|throw)\b")
_FARTHEST_BRACKET = 40
_ALIKE = 0.65


def splices_for(snippet: Lines, document: Document, pairs: list[Pair]) -> list[Splice]:
    row, at = min(pairs, key=lambda pair: depth(snippet[pair[0]]))
    lines = moved(snippet, document.language, margin(snippet[row]), margin(document.lines[at]), document.step)
    return _Splicer(lines, document, pairs).splices()


class _Splicer:
    def __init__(self, lines: list[str], document: Document, pairs: list[Pair]) -> None:
        self.new, self.old, self.document = lines, document.lines, document
        self.code = masked([margin(line) if is_elision(line) else line for line in lines], document.language)
        self.pairs = self._with_neighbours(self._with_closers(pairs))

    def splices(self) -> list[Splice]:
        (first_row, first_at), (last_row, last_at) = self.pairs[0], self.pairs[-1]
        self._require_unlike(self.pairs[0], -1)
        self._require_unlike(self.pairs[-1], 1)
        start = self._start(first_row, first_at)
        splices = self._gap(0, first_row, start, first_at)
        for (row, at), (next_row, next_at) in pairwise(self.pairs):
            splices += [self._paired(row, at), *self._gap(row + 1, next_row, at + 1, next_at)]
        splices.append(self._paired(last_row, last_at))
        return splices + self._tail(last_row + 1, last_at + 1, splices)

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

    def _require_unlike(self, pair: Pair, step: int) -> None:
        """Beyond the paired lines, one that looks like the file's next may replace it or may join it."""
        row, at = _next_filled(self.new, pair[0], step), _next_filled(self.old, pair[1], step)
        if row is None or at is None or self.document.origins[at] or LEAVES.match(self.new[row]):
            return
        new, old = self.new[row], self.old[at]
        as_sibling = likeness(new, self.old[pair[1]]) + 0.1
        if distinctive([new]) and depth(new) == depth(old) and likeness(new, old) > max(_ALIKE, as_sibling):
            raise CannotPlace(f"it may replace line {at + 1} of {self.document.path}, or be meant beside it")

    def _paired(self, row: int, at: int) -> Splice:
        new, old = self.new[row], self.old[at]
        return Splice(at, at + 1, [old if (margin(new), squeezed(new)) == (margin(old), squeezed(old)) else new])

    def _start(self, row: int, at: int) -> int:
        """The snippet's opening comment takes the place of the file's."""
        if row and is_comment(self.new[row - 1]) and not is_elision(self.new[row - 1]):
            while at and is_comment(self.old[at - 1]):
                at -= 1
        return at

    def _gap(self, row: int, stop_row: int, at: int, stop_at: int) -> list[Splice]:
        elided = [number for number in range(row, stop_row) if is_elision(self.new[number])]
        if not elided:
            return [Splice(at, stop_at, self.new[row:stop_row])]
        if row and at and trimmed(self.new[row : elided[0]]):
            self._require_unlike((row - 1, at - 1), 1)
        if any(self._is_under_new_line(number, row) for number in elided):
            raise CannotPlace("it leaves out part of its own new code")
        between = trimmed([line for line in self.new[elided[0] : elided[-1]] if not is_elision(line)])
        before, after = self.new[row : elided[0]], self.new[elided[-1] + 1 : stop_row]
        kept = trimmed(self.old[at:stop_at])
        if between and kept and not _is_a_list(kept):
            raise CannotPlace("its new lines have an elision on both sides, so their place is unknown")
        after = between + after
        if (added := trimmed(after)) and kept and LEAVES.match(kept[-1]) and depth(kept[-1]) <= depth(added[0]):
            raise CannotPlace("its new lines would follow a return")
        return [Splice(at, at, before if trimmed(before) else []), Splice(stop_at, stop_at, after if added else [])]

    def _is_under_new_line(self, elision: int, floor: int) -> bool:
        level = depth(self.new[elision])
        return any(self.code[row].strip() and depth(self.new[row]) < level for row in range(floor, elision)[-50:]) and (
            balance(self.code[floor:elision]) > 0 or self.document.language == "python"
        )

    def _tail(self, row: int, at: int, so_far: list[Splice]) -> list[Splice]:
        tail = self.new[row:]
        elided = [number for number, line in enumerate(tail) if is_elision(line)]
        if elided and trimmed([line for line in tail[elided[0] :] if not is_elision(line)]):
            end = self._end_of_level(at, depth(tail[elided[0]]))
            closers = len(self.new)
            while is_closer(self.new[closers - 1]) and depth(self.new[closers - 1]) < depth(tail[elided[0]]):
                closers -= 1
            return self._gap(row, closers, at, end)
        if elided:
            return self._gap(row, len(self.new), at, at)
        return [Splice(at, self._balanced_end(self._replaced_end(tail, at), at, row, so_far), tail)]

    def _end_of_level(self, at: int, level: int) -> int:
        end = at
        for number in range(at, len(self.old)):
            if self.old[number].strip() and depth(self.old[number]) < level:
                break
            end = number + 1 if self.old[number].strip() else end
        return end

    def _replaced_end(self, tail: Lines, at: int) -> int:
        """Where the old lines end that the snippet's unpaired last lines rewrite."""
        filled = trimmed(tail)
        if not filled:
            return at
        origins, (first_row, first_at) = self.document.origins, self.pairs[0]
        earlier = origins[at - 1]
        if (
            earlier
            and not first_row
            and origins.count(earlier) <= 2 * len(self.new)
            and origins.index(earlier) >= first_at - 1
        ):
            while at < len(origins) and origins[at] == earlier:
                at += 1
            return at
        end = self._end_of_level(at, depth(filled[0]))
        own_level = [line for line in filled if depth(line) == depth(filled[0])]
        # Nothing can follow a return, so the rest of the old block is what it replaces.
        is_whole_body = depth(filled[0]) > depth(self.old[at - 1]) and depth(filled[-1]) < depth(filled[0])
        if LEAVES.match(own_level[-1]) or (is_whole_body and self.document.language == "python"):
            if len(trimmed(self.old[at:end])) > 2 * len(filled) + 3:
                raise CannotPlace("it would cut off more code than it replaces")
            return end
        return at

    def _balanced_end(self, end: int, at: int, row: int, so_far: list[Splice]) -> int:
        """Takes old lines until they leave as many brackets open as the snippet does."""
        if self.document.language == "markdown":
            return end
        old = self.document.code
        removed = sum(balance(old[splice.start : splice.end]) for splice in so_far) + balance(old[at:end])
        missing = balance(self.code) - removed
        for number in range(end, min(len(old), end + min(_FARTHEST_BRACKET, 3 * len(self.new[row:])))):
            if not missing:
                return number
            missing -= balance(old[number : number + 1])
            end = number + 1
        if missing:
            raise CannotPlace("its brackets do not fit the lines around it")
        return end


def _next_filled(lines: Lines, row: int, step: int) -> int | None:
    return next((each for each in range(row + step, len(lines) if step > 0 else -1, step) if lines[each].strip()), None)


def _is_a_list(lines: Lines) -> bool:
    """Fields and entries have no order that matters, unlike statements."""
    return all(line.rstrip().endswith(",") or not re.search(r"[(=]", line) for line in lines if not is_comment(line))
