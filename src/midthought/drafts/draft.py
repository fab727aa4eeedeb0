"""One block of code in a thought."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Draft:
    start: int
    """The character offset in the thought at which the block begins, its fence included."""
    end: int
    language: str
    """A lower-case name such as `python`, or empty if the thought does not say."""
    text: str
    title: str = ""
    """A short description: a path, or the names that the block defines."""
    complete: bool = True
    """False for a block that never ends, such as the one that the cut interrupted."""
