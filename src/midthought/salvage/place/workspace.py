"""The repository as the placed blocks have changed it, in memory, and which block wrote what."""

from collections import Counter
from collections.abc import Collection

from midthought.salvage.code.definition import Definition
from midthought.salvage.code.document import Document, Splice
from midthought.salvage.code.lines import words
from midthought.salvage.code.outline import DATA, outline
from midthought.salvage.code.repository import Repository
from midthought.salvage.errors import CannotPlace, Superseded
from midthought.salvage.place.verification import verified
from midthought.salvage.result import Change
from midthought.salvage.thought.blocks import Block


class WrittenLater(CannotPlace):
    """The session went on to write the file itself."""


class Workspace:
    def __init__(self, repository: Repository, written_later: Collection[str]) -> None:
        self.repository = repository
        self.changed: dict[str, Document] = {}
        self.replaced_by: dict[int, int] = {}
        """For a block that lost lines, the later block that took them."""
        self._protected = {path for mention in written_later for path in repository.matching(mention)}
        self._written_later = written_later
        self._named_by_thought: set[int] = set()

    def document(self, path: str) -> Document:
        return self.changed.get(path) or self.repository.document(path)

    def matching(self, mention: str) -> list[str]:
        created = (path for path, document in self.changed.items() if document.source is None)
        ours = [path for path in created if f"/{path}".endswith(f"/{mention}") or mention.endswith(f"/{path}")]
        return self.repository.matching(mention) or ours

    def commit(self, block: Block, after: Document, *, is_named: bool) -> None:
        """Raises `CannotPlace`, and changes nothing, unless the new text is safe to keep."""
        path, before = after.path, self.document(after.path)
        if path in self._protected or any(
            f"/{each}".endswith(f"/{path}") for each in self._written_later if before.source is None
        ):
            raise WrittenLater(f"the session wrote {path} after the cut")
        if any(other.startswith(f"{path}/") or path.startswith(f"{other}/") for other in self.changed):
            raise CannotPlace(f"{path} clashes with another new file")
        losers = set(Counter(before.origins) - Counter(after.origins)) - {0}
        if later := [number for number in losers if number > block.number]:
            raise Superseded(later[0])
        self.changed[path] = verified(block, before, after)
        self.replaced_by |= dict.fromkeys(losers, block.number)
        if is_named:
            self._named_by_thought.add(block.number)
        self._drop_earlier_copies(block, self.changed[path])

    def _drop_earlier_copies(self, block: Block, home: Document) -> None:
        """A definition that was drafted before it had a file moves to the file that it is given later."""
        others = [each for each in self.changed.values() if each is not home and each.language == home.language]
        others = [each for each in others if each.new_words.intersection(block.names) and each.language not in DATA]
        for other in others:
            keys = {each.key for each in outline(home) if home.origins[each.head] == block.number}
            same_package = other.language == "go" and other.path.rpartition("/")[0] == home.path.rpartition("/")[0]
            copies = [
                each
                for each in self._added(other)
                if each.key in keys and (same_package or other.origins[each.head] not in self._named_by_thought)
            ]
            self.replaced_by |= {other.origins[each.head]: block.number for each in copies}
            self._remove(copies, other)

    def drop_orphans(self, blocks: dict[int, Block]) -> None:
        """Removes a helper that only a replaced draft called."""
        used = Counter(word for document in self.changed.values() for line in document.lines for word in words([line]))
        for document in list(self.changed.values()):
            orphans = []
            for each in self._added(document):
                origin = document.origins[each.head]
                own = sum(each.name in words([line]) for line in document.lines[each.start : each.end])
                if origin in self.replaced_by and origin in blocks and used[each.name] == own:
                    was_called = sum(each.name in words([line]) for line in blocks[origin].lines) > own
                    orphans += [each] * was_called
            self._remove(orphans, document)

    def _added(self, document: Document) -> list[Definition]:
        original = {each.key for each in outline(self.repository.document(document.path))}
        return [each for each in outline(document) if document.origins[each.head] and each.key not in original]

    def _remove(self, definitions: list[Definition], document: Document) -> None:
        for each in reversed(definitions):
            start, end, origin = each.start, each.end, document.origins[each.head]
            while start and not document.lines[start - 1] and document.origins[start - 1]:
                start -= 1
            while start == each.start and document.origins[end : end + 1] == (origin,) and not document.lines[end]:
                end += 1
            document = self.changed[document.path] = document.spliced([Splice(start, end, [])], 0)

    def surviving_blocks(self) -> set[int]:
        documents = self.changed.values()
        return {origin for each in documents for origin, line in zip(each.origins, each.lines, strict=True) if line}

    def changes(self) -> list[Change]:
        changes = [
            Change(path, None if each.source is None else _encoded(each.source), _encoded(each.text()))
            for path, each in sorted(self.changed.items())
        ]
        return [change for change in changes if change.after != (change.before or b"")]


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
