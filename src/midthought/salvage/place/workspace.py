"""The repository as the placed blocks have changed it, in memory, and which block wrote what."""

from collections import Counter
from collections.abc import Collection

from midthought.salvage.code.document import Document
from midthought.salvage.code.excerpt import LONG_FILE, LongFile
from midthought.salvage.code.lines import words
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
        self._authors: dict[str, list[Block]] = {}
        self._long_files: dict[tuple[str, bool], LongFile] = {}

    def document(self, path: str) -> Document:
        return self.changed.get(path) or self.repository.document(path)

    def view(self, path: str, block: Block, *, as_on_disk: bool = False) -> Document:
        """The file, or of a long one as much as the block has to do with."""
        document = self.repository.document(path) if as_on_disk else self.document(path)
        may_be_all = block.draft.whole_file or block.prose.gives_whole_file
        if may_be_all or len(document.lines) < max(LONG_FILE, 4 * len(block.lines)):
            return document
        long_file = self._long_files.get((path, as_on_disk))
        if long_file is None or long_file.document is not document:
            long_file = self._long_files[path, as_on_disk] = LongFile(document)
        mentioned = words([block.prose.intro, *(anchor.text for anchor in block.prose.anchors)])
        return long_file.excerpt(tuple(block.all_lines), tuple(block.names), frozenset(mentioned))

    def authors(self, path: str) -> list[Block]:
        """The blocks that changed the file, and that no later one has replaced."""
        return [block for block in self._authors.get(path, ()) if block.number not in self.replaced_by]

    def matching(self, mention: str) -> list[str]:
        created = (path for path, document in self.changed.items() if document.source is None)
        ours = [path for path in created if f"/{path}".endswith(f"/{mention}") or mention.endswith(f"/{path}")]
        return self.repository.matching(mention) or ours

    def commit(self, block: Block, after: Document) -> None:
        """Raises `CannotPlace`, and changes nothing, unless the new text is safe to keep."""
        path, before = after.path, self.view(after.path, block)
        if path in self._protected or any(
            f"/{each}".endswith(f"/{path}") for each in self._written_later if before.source is None
        ):
            raise WrittenLater(f"the session wrote {path} after the cut")
        if any(other.startswith(f"{path}/") or path.startswith(f"{other}/") for other in self.changed):
            raise CannotPlace(f"{path} clashes with another new file")
        losers = [number for number in Counter(before.origins) - Counter(after.origins) if number > 0]
        if later := [number for number in losers if number > block.number]:
            raise Superseded(later[0])
        after = verified(block, before, after)
        is_excerpt = before is not self.document(path)
        self.changed[path] = self._long_files[path, False].update(before, after) if is_excerpt else after
        self._authors.setdefault(path, []).append(block)
        self.replaced_by |= dict.fromkeys(losers, block.number)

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
