"""How much evidence stops a thought. `benchmarks/loop_detector.py` chooses among values of these."""

import msgspec


class Thresholds(msgspec.Struct, frozen=True):
    evidence: float = 1280
    """The evidence that raises an alarm. A character of repeated prose adds up to about two."""
    new_text: float = 1.2
    """The evidence that a character of new text takes away."""
    counter: float = 0.45
    """The most that a character adds while its numbers are new: honest enumerations look like counters."""
    verbatim_words: int = 768
    """The shortest verbatim repetition of words that is a loop."""
    verbatim_data: int = 2560
    """The same for code and data, in which an empty board or a zeroed array is honest."""
    blank: int = 768
    """The shortest run of whitespace that is a loop."""
    structure: int = 49_152
    """The shortest unbroken run of look-alike rows that is a loop."""
    checklist: int = 0
    """The same for sentences that each bring a new word, or the next number."""
    trace: int = 0
    """The same for sentences that bring other new numbers."""


DEFAULT = Thresholds()
LIVE = Thresholds(checklist=16_384, trace=49_152)
"""For a reply that an alarm would stop. Until it has gone on too long, a counter cannot be told from a checklist."""
