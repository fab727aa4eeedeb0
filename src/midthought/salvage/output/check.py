"""Runs the user's tests on copies of the repository, and falls back to earlier drafts when they fail."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from midthought.salvage.output.trial import run_in_copy
from midthought.salvage.result import Salvaged
from midthought.salvage.salvager import Salvager

MOST_PATCHES = 8


@dataclass(frozen=True, slots=True)
class Run:
    without: tuple[int, ...] | None
    """The blocks that were held back; None for the control, which has no patch."""
    exit_code: int | None
    """None if the time ran out."""
    output: str
    """The end of what the command printed."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


def check_patches(
    salvager: Salvager, first: Salvaged, command: str, seconds: float, tell: Callable[[Run], None]
) -> Salvaged | None:
    """The first patch that passes, or None. Each run is reported as it ends, starting with the control."""
    root = salvager.repository.root
    tell(Run(None, *run_in_copy(command, root, (), seconds)))
    waiting: deque[tuple[int, ...]] = deque([()])
    tried = {b""}
    while waiting and len(tried) <= MOST_PATCHES:
        without = waiting.popleft()
        result = salvager.without(without) if without else first
        if result.patch in tried:
            continue
        tried.add(result.patch)
        tell(run := Run(without, *run_in_copy(command, root, result.changes, seconds)))
        if run.passed:
            return result
        waiting.extend((*without, number) for number in result.redrafts[::-1][:MOST_PATCHES])
    return None
