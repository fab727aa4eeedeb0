"""Why a block was not placed."""


class CannotPlace(Exception):
    """Placing the block would be a guess. The message completes "left out: ..." in the report."""


class NoMatch(CannotPlace):
    """The block has too little to do with this file for the file to be worth naming."""


class Superseded(CannotPlace):
    """The place is taken by a later draft."""

    def __init__(self, later: int) -> None:
        super().__init__(f"block {later} is a later draft of it")
        self.later = later


def shown(line: str) -> str:
    """A line as a message quotes it. Its number would mislead, since earlier blocks have moved it."""
    return f"`{line.strip()[:50]}`"
