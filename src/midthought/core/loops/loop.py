"""What the detectors share: their result, their thresholds, where a sentence ends, and reading a stream in blocks."""

import re
from abc import ABC, abstractmethod

import msgspec

BLOCK = 128
NUMBER = re.compile(r"[0-9][0-9]*")  # `re` skips ahead to a leading class, but not to a leading repeat.
SENTENCE_END = re.compile(r"\n+|[.?!]\s+|[\u3002\uff01\uff1f]")


class Loop(msgspec.Struct, frozen=True):
    onset: int
    """The character offset from which the text says nothing new. The first copy of the unit lies before it."""
    unit: str = ""
    """What repeats, or a sample of it."""
    evidence: str = ""
    """One readable phrase, with none of the model's own words in it."""


class Thresholds(msgspec.Struct, frozen=True):
    """How much evidence stops a thought."""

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
    returns: int = 1
    """How often a long passage may return whole. Sound thoughts restate thousands of characters once."""
    checklist: int = 0
    """The shortest run that is a loop, of sentences that each bring a new word or the next number."""
    trace: int = 0
    """The same for sentences that bring other new numbers, and for long cases that differ in a number."""


DEFAULT = Thresholds()
LIVE = Thresholds(returns=2, checklist=16_384, trace=49_152)
"""For a reply that an alarm would stop. Until it has gone on too long, a counter cannot be told from a checklist."""


def at_sentence_end(text: str, end: int, onset: int) -> int:
    """The onset, moved on to where a rewind can cut."""
    start = onset - (end - len(text))
    found = SENTENCE_END.search(text, start, start + 2 * BLOCK) if start >= 0 else None
    return onset + found.end() - start if found else onset


class BlockDetector(ABC):
    """Cuts a stream into blocks of one size, so that no result depends on how the text arrived."""

    def __init__(self, block_size: int) -> None:
        self._block_size = block_size
        self._pending = ""
        self._read = 0
        self._loop: Loop | None = None

    def feed(self, text: str) -> Loop | None:
        """Take the next piece of the text. Once there is a loop, every call returns it."""
        if self._loop is None:
            self._pending += text
            if len(self._pending) >= self._block_size:
                self._read_whole_blocks()
        return self._loop

    def _read_whole_blocks(self) -> None:
        text, size = self._pending, self._block_size
        whole = len(text) - len(text) % size
        self._pending = text[whole:]
        for start in range(0, whole, size):
            self._read += size
            self._loop = self._examine(text[start : start + size], self._read)
            if self._loop:
                return

    @abstractmethod
    def _examine(self, block: str, end: int) -> Loop | None:
        """Judge the text as far as this block, which ends at the offset `end`."""
