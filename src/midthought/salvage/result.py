"""What salvage returns."""

from dataclasses import dataclass
from typing import Literal

from midthought.core.drafts import Draft

Reason = Literal["cut", "quotation", "superseded", "abandoned", "not_code", "written_later", "failed_check", "doubtful"]


@dataclass(frozen=True, slots=True)
class Placement:
    block: int
    """Blocks are counted from 1, in the order of the thought."""
    draft: Draft
    path: str
    why: str


@dataclass(frozen=True, slots=True)
class Unplaced:
    block: int
    draft: Draft
    reason: Reason
    why: str


@dataclass(frozen=True, slots=True)
class Change:
    path: str
    """Relative to the repository, with forward slashes."""
    before: bytes | None
    """None for a new file."""
    after: bytes


@dataclass(frozen=True, slots=True)
class Salvaged:
    patch: bytes
    """For `git apply`; empty if nothing was placed. It is bytes because it quotes files in their own encodings."""
    changes: tuple[Change, ...]
    placements: tuple[Placement, ...]
    unplaced: tuple[Unplaced, ...]
    redrafts: tuple[int, ...] = ()
    """The blocks that took the place of an earlier draft."""

    @property
    def blocks(self) -> list[Placement | Unplaced]:
        """What became of every block, in the order of the thought."""
        blocks: list[Placement | Unplaced] = [*self.placements, *self.unplaced]
        return sorted(blocks, key=lambda each: each.block)
