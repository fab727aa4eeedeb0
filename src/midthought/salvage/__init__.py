"""Rebuilds a patch from the code that a cut thought drafted.

`triage` drops what the model did not mean. `placing` takes the other blocks in order: `choosing` picks each one's
file and `fitting` its lines, in a `workspace` that exists only in memory and refuses whatever breaks a file's syntax.
Any step that would have to guess raises `CannotPlace`, and the block is listed instead.
"""

from midthought.salvage.result import Change, Placement, Salvaged, Unplaced
from midthought.salvage.salvager import salvage

__all__ = ["Change", "Placement", "Salvaged", "Unplaced", "salvage"]
