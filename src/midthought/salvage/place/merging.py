"""Places a draft's definitions by name: each replaces its namesake or joins its neighbours. None is removed."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from midthought.salvage.code.definition import Definition, walk
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import (
    Lines,
    dedented,
    distinctive,
    is_closer,
    is_elision,
    likeness,
    margin,
    moved,
    trimmed,
    words,
)
from midthought.salvage.code.outline import DATA, outline
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place.rewriting import is_stub, preamble, rewrite
from midthought.salvage.place.scopes import NAMED, choose_scope, is_namespace, members_of, spot_for_new
from midthought.salvage.place.snippets import Fit, locate
from midthought.salvage.thought.blocks import Block


def by_name(lines: Lines, drafted: Sequence[Definition], block: Block, document: Document) -> Fit:
    merger = _Merger(lines, block, document)
    groups = [list(group) for _, group in groupby(drafted, key=lambda each: each.needs_owner)]
    edges = [0, *(group[0].start for group in groups[1:]), len(lines)]
    if document.language == "json" and lines[0].strip() == "{":
        edges = [1, len(lines) - 1]
    for group, start, end in zip(groups, edges, edges[1:], strict=False):
        scope = choose_scope(group, lines, block, document)
        merger.evidence += scope.evidence
        merger.merge(group, range(start, end), scope.container)
    return merger.fit()


class _Merger:
    def __init__(self, lines: Lines, block: Block, document: Document) -> None:
        self.lines, self.block, self.document = lines, block, document
        self.splices: list[Splice] = []
        self.evidence = 0.0
        self.done: dict[str, list[str]] = {"replaces": [], "adds": []}

    def fit(self) -> Fit:
        splices = sorted(self.splices, key=lambda splice: (splice.start, splice.end))
        if any(first.end > second.start for first, second in pairwise(splices)):
            raise CannotPlace("two of its parts claim the same lines")
        how = "; ".join(f"{verb} {', '.join(names)}" for verb, names in self.done.items() if names)
        return Fit(
            self.document.spliced(_spaced(splices, self.document), self.block.number),
            self.evidence,
            how or "matches by name",
        )

    def merge(self, drafted: Sequence[Definition], rows: range, container: Definition | None) -> None:
        namesakes = self._namesakes(drafted, container)
        row, cursor = rows.start, None
        for index, new in enumerate(drafted):
            between = self.lines[row : new.start]
            self._loose(between, container)
            cursor = None if any(map(is_elision, between)) else cursor
            if old := namesakes.get(index):
                self._replace(new, old)
                cursor = old.end
            else:
                following = drafted[index + 1 : index + 2]
                touches = following and not any(map(is_elision, self.lines[new.end : following[0].start]))
                if cursor is None and new.kind != "value" and touches and index + 1 in namesakes:
                    cursor = namesakes[index + 1].start
                spot = spot_for_new(new, self.lines, container, self.block, self.document) if cursor is None else cursor
                self._add(new, container, spot)
                cursor = None if new.kind == "value" and cursor is None else spot
            row = new.end
        self._loose(self.lines[row : rows.stop], container)

    def _namesakes(self, drafted: Sequence[Definition], container: Definition | None) -> dict[int, Definition]:
        """For each drafted definition that the file has, by its index, the one that it replaces."""
        present: dict[object, list[Definition]] = {}
        twins = [each for _, each in walk(outline(self.document)) if container and each.key == container.key]
        for owner in twins if self.document.language == "rust" and twins else [container]:
            for old in members_of(owner, self.document):
                present.setdefault(self._key(old), []).append(old)
        namesakes = {index: present.get(self._key(new), []) for index, new in enumerate(drafted)}
        for options in filter(None, namesakes.values()):
            if len(options) > 1 or "overload" in self.block.prose.intro.lower():
                raise CannotPlace(f"{options[0].name} may have more than one definition in {self.document.path}")
        return {index: options[0] for index, options in namesakes.items() if options}

    def _key(self, definition: Definition) -> object:
        return definition.name if self.document.language in DATA else definition.key

    def _likeness(self, new: Definition, old: Definition) -> float:
        return likeness(self.lines[new.head], self.document.lines[old.head])

    def _replace(self, new: Definition, old: Definition) -> None:
        document = self.document
        if new.kind == old.kind == "container" and new.end - new.head > 1 and old.end - old.head > 1:
            if not is_namespace(old, document):
                self.evidence += 1 if document.language in DATA else 2
            self.splices += preamble(self.lines, new, old, document)
            self._merge_container(new, old)
            return
        if old.members and document.language not in DATA:
            raise CannotPlace(f"it would empty {old.name}")
        new_lines, old_lines = self.lines[new.head : new.end], document.lines[old.head : old.end]
        shared = len(set(distinctive(new_lines)) & set(distinctive(old_lines)))
        is_plain = new.name in ("main", "init") or document.language in DATA
        self.evidence += 0.5 * shared + (0 if is_plain else 2 * self._likeness(new, old) ** 2)
        self.splices += rewrite(self.lines, new, old, self.block, document)
        if document.origins[old.head] or (distinctive(new_lines) != distinctive(old_lines) and not is_stub(new_lines)):
            self.done["replaces" if new.name in (document.source or "") else "adds"].append(new.name)

    def _merge_container(self, new: Definition, old: Definition) -> None:
        lines, old_header = self.lines, self.document.lines[old.head]
        body = new.head + 1
        if lines[body].strip() == "{":
            body += 1
        # A header that says less than the file's is shorthand.
        if not words([lines[new.head]]) <= words([old_header]):
            self.splices.append(Splice(old.head, old.head + 1, [margin(old_header) + lines[new.head].strip()]))
        has_closer = is_closer(lines[new.end - 1]) and not (new.members and new.members[-1].end == new.end)
        self.merge(new.members, range(body, new.end - 1 if has_closer else new.end), old)

    def _add(self, new: Definition, container: Definition | None, spot: int) -> None:
        lines = self.lines[new.start : new.end]
        if any(map(is_elision, lines)) or (new.kind == "function" and is_stub(self.lines[new.head : new.end])):
            raise CannotPlace(f"its {new.name} is new, and only an outline")
        if new.receiver and any(each.name == new.receiver for each in outline(self.document)):
            self.evidence += NAMED
        is_tight = new.end - new.start == 1 and new.kind != "function"
        is_tight |= self.document.language in DATA and (container is not None or self.document.language == "json")
        self._insert(lines, margin(self.lines[new.head]), container, spot, apart=not is_tight)
        self.done["adds"].append(new.name)

    def _insert(self, lines: Lines, source: str, container: Definition | None, spot: int, *, apart: bool) -> None:
        document = self.document
        if container and container.end - container.head < 2:
            raise CannotPlace(f"{container.name} is written on one line")
        text = moved(lines, document.language, source, self._margin_in(container), document.step)
        usual = ["", ""] if document.language == "python" and not container else [""]
        gap = usual if apart else []
        self.splices.append(Splice(spot, spot, [*gap, *text, *gap]))

    def _margin_in(self, container: Definition | None) -> str:
        lines = self.document.lines
        if members := members_of(container, self.document):
            return margin(lines[members[0].head])
        if not container:
            return ""
        inner = (line for line in lines[container.head + 1 : container.end] if distinctive([line]))
        return margin(next(inner, margin(lines[container.head]) + (self.document.step or "    ")))

    def _loose(self, lines: Lines, container: Definition | None) -> None:
        """What stands between definitions, such as a statement, goes by its context."""
        document, lines = self.document, trimmed(lines)
        scope = range(container.head + 1, container.end) if container else range(len(document.lines))
        if not {*document.keys[scope.start : scope.stop], "pass"}.issuperset(distinctive(lines)):
            self.splices += locate(dedented(lines, document.language), document, scope, self.block.prose)


def _spaced(splices: list[Splice], document: Document) -> list[Splice]:
    """Joins the insertions at each spot, and drops the blank lines that the file already has there."""
    result = []
    for (start, end), group in groupby(splices, key=lambda splice: splice[:2]):
        lines: list[str] = []
        for splice in group:
            lines += splice.lines if not lines or lines[-1] else _without_leading_blanks(splice.lines)
        if start == end and any(lines):
            above, below = document.lines[start - 1] if start else "", document.lines[start : start + 1]
            if not above.strip() or above.endswith("{"):
                lines = _without_leading_blanks(lines)
            if not below or not below[0].strip() or (is_closer(below[0]) and not below[0].startswith("#")):
                lines = _without_leading_blanks(lines[::-1])[::-1]
        result.append(Splice(start, end, lines))
    return result


def _without_leading_blanks(lines: Lines) -> list[str]:
    return list(lines[next((row for row, line in enumerate(lines) if line), len(lines)) :])
