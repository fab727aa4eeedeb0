"""What a detector reports."""

import msgspec


class Loop(msgspec.Struct, frozen=True):
    onset: int
    """The character offset from which the text says nothing new. The first copy of the unit lies before it."""
    unit: str = ""
    """What repeats, or a sample of it."""
    evidence: str = ""
    """One readable phrase, with none of the model's own words in it."""
