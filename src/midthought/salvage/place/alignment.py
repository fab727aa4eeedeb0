"""Pairs the lines of a snippet with the lines of a file, in order."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from midthought.salvage.code.document import Document
from midthought.salvage.code.lines import Lines, depth, indent_step, is_comment, is_distinctive, is_elision, squeezed

# A line that is paired exactly is worth up to 1. These are the costs of a file's line that is passed over.
_DELETED = 0.12
_ELIDED = 0.0005
_REWORDED = 0.55
_MOST_PLACES = 60
_TOKEN = re.compile(r"\w+")
_START = re.compile(r"^\s*([^\w\s]*\w*)")
_ASSIGNED = re.compile(r"([^=(){}]{3,}?) ?(?::=|(?<![-+*/|&<>!])=(?![=>]))|([\w\"'-]{3,}): \S")


@dataclass(frozen=True, slots=True)
class Link:
    """One pair of lines, at the end of a chain of pairs."""

    row: int
    """In the snippet."""
    at: int
    """In the file."""
    exact: bool
    score: float
    previous: Link | None

    def chain(self) -> list[Link]:
        links: list[Link] = [self]
        while earlier := links[-1].previous:
            links.append(earlier)
        return links[::-1]


class _Frontier:
    """The best chain that ends before any given line, when each line passed over costs the same."""

    def __init__(self, cost: float) -> None:
        self.cost = cost
        self.places: list[int] = []
        self.links: list[Link] = []

    def best_before(self, at: int) -> tuple[float, Link | None]:
        if not (index := bisect_left(self.places, at)):
            return 0.0, None
        link = self.links[index - 1]
        return link.score - self.cost * (at - link.at - 1), link

    def add(self, link: Link) -> None:
        if self.best_before(link.at + 1)[0] >= link.score:
            return
        start, end = bisect_left(self.places, link.at), bisect_right(self.places, link.at)
        while end < len(self.links) and self.links[end].score <= link.score - self.cost * (self.places[end] - link.at):
            end += 1
        self.places[start:end], self.links[start:end] = [link.at], [link]


def alignments(snippet: Lines, document: Document, start: int, end: int) -> list[Link]:
    """The last link of every chain within those lines of the file, best first."""
    finder = _Finder(document, start, end)
    near, across, recent = _Frontier(_DELETED), _Frontier(_ELIDED), list[Link]()
    found: list[Link] = []
    for row, line in enumerate(snippet):
        if is_elision(line):
            for link in recent:
                across.add(link)
            near, recent = _Frontier(_DELETED), []
        elif is_distinctive(line):
            links = []
            for at, exact in finder.places(line):
                options = (near.best_before(at), across.best_before(at), (0.0, None))
                score, previous = max(options, key=lambda option: option[0])
                links.append(Link(row, at, exact, score + weight(line) * (1 if exact else _REWORDED), previous))
            for link in links:
                near.add(link)
            recent += links
            found += links
    return sorted(found, key=lambda link: -link.score)


def without_doubtful_ends(chain: list[Link], snippet: Lines, document: Document) -> list[Link]:
    """An outermost pair may be a coincidence: a common line some way off, or a look-alike at another depth."""

    def is_doubtful(end: Link, inner: Link) -> bool:
        shifts = {depth(snippet[link.row]) - depth(document.lines[link.at]) for link in (end, inner)}
        if not end.exact and len(shifts) > 1 and indent_step(snippet) == document.step:
            return True
        low, high = sorted((end.at, inner.at))
        skips = abs(end.row - inner.row) == 1 and any(map(is_distinctive, document.lines[low + 1 : high]))
        return skips and (end.exact < inner.exact or document.keys.count(document.keys[end.at]) > 1)

    if len(chain) > 2 and is_doubtful(chain[0], chain[1]):
        chain = chain[1:]
    if len(chain) > 1 and is_doubtful(chain[-1], chain[-2]):
        chain = chain[:-1]
    return chain


def weight(line: str) -> float:
    return min(1.0, 0.3 + len(squeezed(line)) / 30) * (0.6 if is_comment(line) else 1)


class _Finder:
    def __init__(self, document: Document, start: int, end: int) -> None:
        self.lines = document.lines
        self.by_text: dict[str, list[int]] = defaultdict(list)
        self.by_token: dict[str, list[int]] = defaultdict(list)
        for at in range(start, end):
            self.by_text[document.keys[at].rstrip(",;")].append(at)
            for token in _tokens(self.lines[at]):
                self.by_token[token].append(at)

    def places(self, line: str) -> list[tuple[int, bool]]:
        if same := self.by_text.get(squeezed(line).rstrip(",;")):
            return [(at, True) for at in same] if len(same) <= _MOST_PLACES else []
        shared = sorted(filter(None, map(self.by_token.get, sorted(_tokens(line)))), key=len)
        near = {at for places in shared[:3] if len(places) <= _MOST_PLACES for at in places}
        return [(at, False) for at in sorted(near) if is_rewording(self.lines[at], line)]


@lru_cache(maxsize=65_536)
def _tokens(line: str) -> frozenset[str]:
    return frozenset(_TOKEN.findall(line[:400]))


def is_rewording(old: str, new: str) -> bool:
    """Whether `new` is `old` after an edit, and not a sibling of it such as one more constant or case."""
    if is_comment(old) != is_comment(new):
        return False
    targets = [_ASSIGNED.match(line.strip()[:200]) for line in (old, new)]
    if targets[0] and targets[1]:
        old_target, new_target = (found[1] or found[2] for found in targets if found)
        name = new_target.split()[-1]
        # `text = text.trim()` builds on the line above; it does not replace it.
        builds_on = bool(targets[1][1]) and new.count(name) > 1 and old.count(name) == 1
        return squeezed(old_target) == squeezed(new_target) and not builds_on
    fewer, more = sorted((_tokens(old), _tokens(new)), key=len)
    shared = len(fewer & more)
    if shared == len(fewer):
        starts_alike = _START.findall(old[:200]) == _START.findall(new[:200]) and not any(targets)
        return shared >= 2 and shared * 2 >= len(more) and starts_alike
    return shared >= 5 and shared >= 0.75 * len(more)
