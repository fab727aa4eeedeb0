"""Places the blocks of one thought, in order, so that a later draft takes the place of an earlier one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from midthought.salvage.code import importing
from midthought.salvage.code.document import Document
from midthought.salvage.code.outline import DATA
from midthought.salvage.errors import CannotPlace, Superseded
from midthought.salvage.output.patch import patch_of
from midthought.salvage.place.choosing import Choice, Chooser
from midthought.salvage.place.edits import by_edits, edit_of_quotation
from midthought.salvage.place.import_requests import ImportRequests
from midthought.salvage.place.search import Search
from midthought.salvage.place.verification import with_sound_syntax
from midthought.salvage.place.workspace import Workspace, WrittenLater
from midthought.salvage.result import Placement, Salvaged, Unplaced
from midthought.salvage.thought import triage
from midthought.salvage.thought.blocks import Block


class Placer:
    def __init__(
        self, blocks: Sequence[Block], workspace: Workspace, search: Search, held_back: dict[int, triage.Verdict]
    ) -> None:
        self.blocks = {block.number: block for block in blocks}
        self.workspace = workspace
        self.chooser = Chooser(blocks, workspace, search)
        self.left = triage.by_the_thought(blocks, search.has_word) | held_back
        for earlier, later in triage.repeats([block for block in blocks if block.number not in self.left]):
            self._supersede(earlier, later)
        self.placed: dict[int, Placement] = {}
        self.quoted: dict[int, str] = {}
        self.homeless: list[Block] = []
        """The blocks that the model meant, and that have no place yet."""
        self.requests = ImportRequests(blocks, workspace.replaced_by)

    def run(self) -> Salvaged:
        for block in self.blocks.values():
            verdict = self.left.get(block.number)
            if verdict in (None, triage.UNCONFIRMED) and not self._is_quotation(block):
                if verdict:
                    self.left[block.number] = triage.of_unplaced(block, verdict[1])
                elif why := self._try(block, self._first_choice):
                    self.left[block.number] = triage.of_unplaced(block, why)
                    self.homeless.append(block)
        # A helper is often drafted before the code that calls it.
        for or_recent in (False, True):
            for block in self._doubtful():
                self._try(block, partial(self.chooser.by_company, or_recent=or_recent and self._has_a_use(block)))
        self._retire_replaced()
        for path in self.workspace.changed:
            self._add_imports(path)
        return self._result()

    def _doubtful(self) -> list[Block]:
        return [block for block in self.homeless if self.left.get(block.number, ("",))[0] == "doubtful"]

    def _is_quotation(self, block: Block) -> bool:
        path = triage.quoted_file(block, self._originals(block))
        if path is None:
            return False
        self.left[block.number] = "quotation", f"{path} already has it" if block.prose.changes else f"it quotes {path}"
        self.quoted[block.number] = path
        self.chooser.mentions.visit(block, path)
        return True

    def _originals(self, block: Block) -> Iterator[Document]:
        for path in self.chooser.candidates(block):
            with suppress(CannotPlace):
                yield self.workspace.view(path, block, as_on_disk=True)

    def _first_choice(self, block: Block) -> Choice:
        quotation = self.blocks.get(block.number - 1)
        if quotation and quotation.number in self.quoted and (edit := edit_of_quotation(quotation, block)):
            with suppress(CannotPlace):
                found = by_edits([edit], block.number, self.workspace.view(self.quoted[quotation.number], block))
                return Choice(found._replace(how=f"changes the code quoted in block {quotation.number}"), "")
        return self.chooser.choose(block)

    def _has_a_use(self, block: Block) -> bool:
        """Tests, prose and data need no caller. Other code with none may be an idea that came to nothing."""
        if block.is_test or block.language in (*DATA, "markdown"):
            return True
        others = (*self._doubtful(), *(self.blocks[number] for number in self.placed))
        return any(name in other.words and name not in other.names for other in others for name in block.top_names)

    def _try(self, block: Block, choose: Callable[[Block], Choice]) -> str | None:
        """Why the block found no place, if it may find one later."""
        try:
            choice = choose(block)
            self.workspace.commit(block, choice.fit.document)
        except Superseded as error:
            self._supersede(block.number, error.later)
        except WrittenLater as error:
            self.left[block.number] = "written_later", str(error)
        except CannotPlace as error:
            return str(error)
        else:
            path, why = choice.fit.document.path, "; ".join(filter(None, (choice.fit.how, choice.why)))
            self.left.pop(block.number, None)
            self.placed[block.number] = Placement(block.number, block.draft, path, why)
            self.chooser.mentions.visit(block, path)
        return None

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
        added: dict[int, list[str]] = {}
        for wanted, number in self.requests.for_file(document, here).items():
            with suppress(CannotPlace):
                if (after := importing.with_import(document, wanted, number)) is not document:
                    document = with_sound_syntax(document, after)
                    added.setdefault(number, []).append(wanted.name)
        for number, names in added.items():
            placement = self.placed[number]
            self.placed[number] = replace(placement, why=f"{placement.why}; imports {', '.join(names)}")
        self.workspace.changed[path] = importing.without_unused(document)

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
