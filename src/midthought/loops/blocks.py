"""Cuts a stream into blocks of one size, so that no result depends on how the text arrived."""

from abc import ABC, abstractmethod

from midthought.loops.loop import Loop


class BlockDetector(ABC):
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
