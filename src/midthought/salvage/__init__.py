"""Rebuilds a patch from the code that a cut thought drafted.

`thought` finds the blocks and drops those that the model did not mean. `place` takes the others in order: `choosing`
picks each one's file and `fitting` its lines, in a workspace that exists only in memory. `verification` then looks at
the result. Any step that would have to guess raises `CannotPlace`, and the block is listed instead. `code` reads source
files for all of them, and `output` prints, checks or writes the result.
"""

from midthought.salvage.result import Change, Placement, Salvaged, Unplaced
from midthought.salvage.salvager import salvage

__all__ = ["Change", "Placement", "Salvaged", "Unplaced", "salvage"]
