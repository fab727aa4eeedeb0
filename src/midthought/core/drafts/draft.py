"""One block of code in a thought."""

from dataclasses import dataclass
from typing import NamedTuple


class Edit(NamedTuple):
    """A change that spells out the text it replaces."""

    old: str
    new: str


@dataclass(frozen=True, slots=True)
class Draft:
    start: int
    """The character offset in the thought at which the block begins, its fence included."""
    end: int
    language: str
    """A lower-case name such as `python`, or empty if it cannot be told."""
    text: str
    title: str = ""
    """A short description: a path, the names that the block defines, or its first line."""
    complete: bool = True
    """False for a block that never ends, such as the one that the cut interrupted."""
    path: str = ""
    """The file that the block itself names, as the model wrote it. Untrusted."""
    edits: tuple[Edit, ...] = ()
    """The changes of a diff or of a drafted edit call."""
    whole_file: bool = False
    """The block says that it is all of its file, as a drafted write call does."""
