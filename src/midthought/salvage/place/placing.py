"""Places the blocks of one thought, in order, so that a later draft takes the place of an earlier one."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from midthought.salvage.code import importing
from midthought.salvage.code.document import Document
from midthought.salvage.errors import CannotPlace, Superseded
from midthought.salvage.output.patch import patch_of
from midthought.salvage.place.choosing import Choice, Chooser
from midthought.salvage.place.edits import by_edits, edit_of_quotation
from midthought.salvage.place.import_requests import ImportRequests, holds_only_imports
from midthought.salvage.place.search import Search
from midthought.salvage.place.verification import with_sound_syntax
from midthought.salvage.place.workspace import Workspace, WrittenLater
from midthought.salvage.result import Placement, Salvaged, Unplaced
from midthought.salvage.thought import triage
from midthought.salvage.thought.blocks import Block


class Placer:
    def __init__(
        self,
        blocks: Sequence[Block],
        workspace: Workspace,
        search: Search,
        failed: Collection[int],
        outdated: dict[int, int],
    ) -> None:
        self.blocks = {block.number: block for block in blocks}
        self.workspace = workspace
        self.chooser = Chooser(blocks, workspace, search)
        self.left = triage.by_the_thought([block for block in blocks if block.number not in failed], search.has_word)
        for earlier, later in triage.repeats([block for block in blocks if block.number not in {*self.left, *failed}]):
            self._supersede(earlier, later)
        for earlier, later in outdated.items():
            self._supersede(earlier, later)
        self.left |= dict.fromkeys(failed, ("failed_check", "the check fails with it"))
        self.placed: dict[int, Placement] = {}
        self.quoted: dict[int, str] = {}
        self.requests = ImportRequests(blocks, workspace.replaced_by)

    def run(self) -> Salvaged:
        for block in self.blocks.values():
            if block.number not in self.left and not self._is_quotation(block):
                self._try(block, self._first_choice)
        # A helper is often drafted before the code that calls it, and a snippet before its function has a place.
        for or_recent in (False, True):
            for block in self._doubtful():
                self._try(block, partial(self._second_choice, or_recent=or_recent), keeps_reason=True)
        self.workspace.drop_orphans(self.blocks)
        self._retire_replaced()
        for path in self.workspace.changed:
            self._add_imports(path)
        return self._result()

    def _doubtful(self) -> list[Block]:
        return [self.blocks[number] for number, (reason, _) in sorted(self.left.items()) if reason == "doubtful"]

    def _is_quotation(self, block: Block) -> bool:
        path = triage.quoted_file(block, self._originals(block))
        if path is None or self._undoes_a_draft(block, path):
            return False
        self.left[block.number] = "quotation", f"{path} already has it" if block.prose.changes else f"it quotes {path}"
        self.quoted[block.number] = path
        self.chooser.mentions.visit(block, path)
        return True

    def _undoes_a_draft(self, block: Block, path: str) -> bool:
        """The last draft may be in the file already, as after `--apply`. It still takes the place of earlier ones."""
        earlier = [self.blocks[number] for number, each in self.placed.items() if each.path == path]
        if block.prose.quotes or not earlier:
            return False
        starts_alike = block.lines[0].strip() in map(str.strip, earlier[-1].lines)
        follows_it = starts_alike and earlier[-1].number == block.number - 1
        return follows_it or any(set(block.names).intersection(each.names) for each in earlier)

    def _originals(self, block: Block) -> Iterator[Document]:
        for path in self.chooser.candidates(block):
            with suppress(CannotPlace):
                yield self.workspace.repository.document(path)

    def _first_choice(self, block: Block) -> Choice:
        quotation = self.blocks.get(block.number - 1)
        if quotation and quotation.number in self.quoted and (edit := edit_of_quotation(quotation, block)):
            with suppress(CannotPlace):
                found = by_edits([edit], block.number, self.workspace.document(self.quoted[quotation.number]))
                return Choice(found._replace(how=f"changes the code quoted in block {quotation.number}"), "")
        return self.chooser.choose(block)

    def _second_choice(self, block: Block, *, or_recent: bool) -> Choice:
        if self._has_new_company(block):
            with suppress(CannotPlace):
                return self.chooser.choose(block)
        return self.chooser.by_company(block, or_recent=or_recent)

    def _has_new_company(self, block: Block) -> bool:
        """Whether a block that was placed after this one was tried may have given it a place."""
        own = block.keys | set(block.names)
        others = (self.blocks[number] for number in self.placed)
        return any(not own.isdisjoint(other.names) or not own.isdisjoint(other.keys) for other in others)

    def _try(self, block: Block, choose: Callable[[Block], Choice], *, keeps_reason: bool = False) -> None:
        try:
            choice = choose(block)
            self.workspace.commit(block, choice.fit.document, is_named=choice.is_named)
        except Superseded as error:
            self._supersede(block.number, error.later)
        except WrittenLater as error:
            self.left[block.number] = "written_later", str(error)
        except CannotPlace as error:
            if not keeps_reason:
                self.left[block.number] = triage.of_unplaced(block, error)
        else:
            path, why = choice.fit.document.path, "; ".join(filter(None, (choice.fit.how, choice.why)))
            self.left.pop(block.number, None)
            self.placed[block.number] = Placement(block.number, block.draft, path, why)
            self.chooser.mentions.visit(block, path)

    def _retire_replaced(self) -> None:
        surviving = self.workspace.surviving_blocks()
        for number, later in self.workspace.replaced_by.items():
            if number in self.placed and number not in surviving:
                del self.placed[number]
                self._supersede(number, later)

    def _supersede(self, number: int, later: int) -> None:
        self.workspace.replaced_by[number] = later
        self.left[number] = "superseded", str(Superseded(later))

    def _add_imports(self, path: str) -> None:
        document = self.workspace.changed[path]
        here = [self.blocks[number] for number, placement in self.placed.items() if placement.path == path]
        spare = [block for block in self._doubtful() if not block.named_paths and holds_only_imports(block)]
        asked = spare if len(self.workspace.changed) == 1 else []
        for number, wanted in self.requests.for_file(document, here, asked) if here else ():
            with suppress(CannotPlace):
                if (after := importing.with_import(document, wanted, number)) is not document:
                    document = with_sound_syntax(document, after)
                    self._note_import(self.blocks[number], here[-1], path, wanted.name)
        self.workspace.changed[path] = importing.without_unused(document)

    def _note_import(self, source: Block, user: Block, path: str, name: str) -> None:
        if source in self._doubtful() and holds_only_imports(source) and not source.named_paths:
            del self.left[source.number]
            self.placed[source.number] = Placement(source.number, source.draft, path, f"imports {name}")
            return
        own = self.placed.get(source.number)
        placement = own if own and own.path == path else self.placed[user.number]
        joint = ", " if "imports " in placement.why else "; imports "
        self.placed[placement.block] = replace(placement, why=f"{placement.why}{joint}{name}")

    def _result(self) -> Salvaged:
        changes = self.workspace.changes()
        paths = {change.path for change in changes}
        for number, placement in list(self.placed.items()):
            if placement.path not in paths:
                self.left[number] = "quotation", f"{self.placed.pop(number).path} already has it"
        unplaced = (Unplaced(number, self.blocks[number].draft, *why) for number, why in sorted(self.left.items()))
        redrafts = set(self.workspace.replaced_by.values())
        return Salvaged(
            patch_of(changes),
            tuple(changes),
            tuple(placement for _, placement in sorted(self.placed.items())),
            tuple(unplaced),
            tuple(sorted(redrafts.intersection(self.placed))),
        )
