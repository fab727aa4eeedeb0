"""Shows a block only the parts of a long file that concern it, so that placing it costs the same in any file.

A run of hidden definitions stands in the excerpt as one blank line, whose origin is negative.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, groupby, islice

from midthought.salvage.code.definition import Definition, walk
from midthought.salvage.code.document import Document
from midthought.salvage.code.lines import Lines, assigned, distinctive, words
from midthought.salvage.code.outline import outline
from midthought.salvage.errors import CannotPlace

LONG_FILE = 1_000
_LONGEST_PART = 100
_SHOWN_PER_CLUE = 5
_COMMON = 200


@dataclass(frozen=True, eq=False)
class _Part:
    lines: Lines
    origins: Sequence[int]
    can_hide: bool = False


class LongFile:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._holders: dict[str, list[_Part]] = defaultdict(list)
        """The parts that have each line or word, and under "def NAME" those that define a name."""
        self._hidden: list[list[_Part]] = []
        self._known: dict[tuple[Lines, Sequence[int]], _Part] = {}
        self._parts = list(self._split(document))
        self.excerpt = lru_cache(maxsize=1)(self._excerpt)

    def _excerpt(self, lines: tuple[str, ...], names: tuple[str, ...], mentioned: frozenset[str]) -> Document:
        """For a block with these lines, which defines `names`, under prose that has the words `mentioned`."""
        used = words(lines)
        clues = [_marks(lines), *({f"def {word}" for word in each} for each in (names, mentioned, used))]
        clues += [{word for word in each if len(self._holders[word]) <= _COMMON} for each in (used, names)]
        present = set(self._parts)
        shown = {part for each in clues for part in self._best(each, present)}
        parts: list[_Part] = []
        for is_hidden, run in groupby(self._parts, key=lambda part: part.can_hide and part not in shown):
            if is_hidden:
                self._hidden.append(list(run))
                parts.append(_Part([""], [-len(self._hidden)]))
            else:
                parts += run
        return self._joined(parts)

    def update(self, before: Document, after: Document) -> Document:
        """The whole file, once the excerpt `before` has become `after`."""
        if [each for each in before.origins if each < 0] != [each for each in after.origins if each < 0]:
            raise CannotPlace(f"it reaches too far into {after.path}")
        self._parts = list(self._split(after))
        self.document = self._joined(self._parts)
        self.excerpt.cache_clear()
        return self.document

    def _best(self, clues: set[str], present: set[_Part]) -> Iterator[_Part]:
        votes = Counter(chain.from_iterable(self._holders.get(clue, ()) for clue in sorted(clues)))
        return islice((part for part, _ in votes.most_common() if part in present), _SHOWN_PER_CLUE)

    def _joined(self, parts: list[_Part]) -> Document:
        lines = tuple(chain.from_iterable(part.lines for part in parts))
        return replace(self.document, lines=lines, origins=tuple(chain.from_iterable(part.origins for part in parts)))

    def _split(self, document: Document) -> Iterator[_Part]:
        row = 0
        for each in _hideable(outline(document), document):
            start = each.start
            while start > row and not document.lines[start - 1].strip() and document.origins[start - 1] >= 0:
                start -= 1
            yield from self._between(row, start, document)
            yield self._part(document.lines[start : each.end], document.origins[start : each.end], each)
            row = each.end
        yield from self._between(row, len(document.lines), document)

    def _between(self, start: int, end: int, document: Document) -> Iterator[_Part]:
        for row in range(start, end):
            origin = document.origins[row]
            yield from self._hidden[-origin - 1] if origin < 0 else [_Part([document.lines[row]], [origin])]

    def _part(self, lines: Lines, origins: Sequence[int], definition: Definition) -> _Part:
        if (lines, origins) not in self._known:
            part = self._known[lines, origins] = _Part(lines, origins, can_hide=True)
            for clue in {*_marks(lines), *words(lines), *(f"def {each.name}" for _, each in walk([definition]))}:
                self._holders[clue].append(part)
        return self._known[lines, origins]


def _marks(lines: Lines) -> set[str]:
    return {*distinctive(lines), *(f"{assigned(line)}=" for line in lines if assigned(line))}


def _hideable(siblings: Sequence[Definition], document: Document) -> Iterator[Definition]:
    """Never the first or last of its scope, by which a new one is placed. A long class goes member by member."""
    for index, each in enumerate(siblings):
        is_split = min(document.origins[each.start : each.end]) < 0 or each.end - each.start > _LONGEST_PART
        if each.members and is_split:
            yield from _hideable(each.members, document)
        elif 0 < index < len(siblings) - 1:
            yield each
