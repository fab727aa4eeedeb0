"""One thought against one repository."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from midthought.base.errors import UsageError
from midthought.salvage.code.repository import Repository
from midthought.salvage.place.placing import Placer
from midthought.salvage.place.search import Search
from midthought.salvage.place.workspace import Workspace
from midthought.salvage.result import Salvaged
from midthought.salvage.thought import triage
from midthought.salvage.thought.blocks import blocks_of

LONGEST_THOUGHT = 2_000_000
MOST_BLOCKS = 500


class Salvager:
    """Reads the repository once, and can then build the patch again without some blocks."""

    def __init__(self, thought: str, repo: str | os.PathLike[str], written_later: Collection[str] = ()) -> None:
        if len(thought) > LONGEST_THOUGHT:
            raise UsageError(f"The thought is over {LONGEST_THOUGHT:,} characters. Pass the part that holds the code.")
        self.repository = Repository(Path(repo))
        self._blocks = blocks_of(thought)
        if len({block.draft.text for block in self._blocks}) > MOST_BLOCKS:
            raise UsageError(f"The thought has over {MOST_BLOCKS:,} blocks of code. Pass the part that you need.")
        self._search = Search(self.repository, self._blocks)
        self._written_later = [path.replace("\\", "/").removeprefix("./") for path in written_later]

    def without(self, failed: Collection[int] = ()) -> Salvaged:
        """Taking one block back may leave another without what it needs, so this goes on until all of them stand."""
        held_back: dict[int, triage.Verdict] = dict.fromkeys(failed, ("failed_check", "the check fails with it"))
        first = result = self._place(held_back)
        while withdrawn := dict(triage.withdrawn(self._blocks, result, self._search.has_word)):
            earlier_drafts = (each for each in result.unplaced if each.reason == "superseded")
            held_back |= {each.block: (each.reason, each.why) for each in earlier_drafts} | withdrawn
            result = self._place(held_back)
        return replace(result, redrafts=tuple(number for number in first.redrafts if number not in held_back))

    def _place(self, held_back: dict[int, triage.Verdict]) -> Salvaged:
        workspace = Workspace(self.repository, self._written_later)
        return Placer(self._blocks, workspace, self._search, held_back).run()


def salvage(thought: str, repo: str | os.PathLike[str], *, written_later: Collection[str] = ()) -> Salvaged:
    """Rebuild a patch from the code that `thought` drafts for the project in `repo`. Nothing is written.

    Files in `written_later` are never patched. Raises `UsageError` if `repo` is no folder or the thought is too large.
    """
    return Salvager(thought, repo, written_later).without()
