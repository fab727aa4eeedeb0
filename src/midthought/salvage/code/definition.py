"""A named part of a file or of a draft."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

Kind = Literal["function", "container", "type", "value"]


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    kind: Kind
    """A container, such as a class, is merged member by member. A type lists fields, variants or items."""
    start: int
    """Its first line, with the comments and annotations above it."""
    head: int
    """The line that names it."""
    end: int
    members: tuple[Definition, ...] = ()
    receiver: str = ""
    """The type of a method that stands outside it, as in Go."""
    needs_owner: bool = False
    """A method that was drafted without its class."""

    @property
    def key(self) -> tuple[str, str, bool]:
        """Rust has both `struct A` and `impl A`, so the name alone is not enough."""
        return self.name, self.receiver, self.kind == "container"


Lineage = tuple[Definition, ...]


def walk(definitions: Iterable[Definition], owners: Lineage = ()) -> Iterator[tuple[Lineage, Definition]]:
    """Each definition at any depth, with the containers that it is in."""
    for each in definitions:
        yield owners, each
        yield from walk(each.members, (*owners, each))
