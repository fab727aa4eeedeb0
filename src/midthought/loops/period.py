"""Finds a unit that repeats verbatim at the end of a text."""

from midthought.loops.loop import Loop

_PROBE = 200


def exact_loop(text: str, offset: int, *, copies: int, length: int) -> Loop | None:
    period = len(text) - _PROBE - text.rfind(text[-_PROBE:], 0, -1)
    needed = max(length, period * (copies - 1))
    if needed + period > len(text) or text[-needed:] != text[-needed - period : -period]:
        return None
    onset = len(text) - needed
    while onset > period and text[onset - 1] == text[onset - 1 - period]:
        onset -= 1
    return Loop(offset + onset, text[onset - period : onset], f"a unit of {period:,} characters repeats verbatim")


class PeriodWatch:
    def __init__(self, *, step: int, window: int, copies: int, length: int) -> None:
        self._step, self._window, self._copies, self._length = step, window, copies, length
        self._pending = self._text = ""
        self._read = 0
        self._loop: Loop | None = None

    def feed(self, text: str) -> Loop | None:
        self._pending += text
        while len(self._pending) >= self._step and not self._loop:
            self._text = (self._text + self._pending[: self._step])[-self._window :]
            self._pending = self._pending[self._step :]
            self._read += self._step
            offset = self._read - len(self._text)
            self._loop = exact_loop(self._text, offset, copies=self._copies, length=self._length)
        if self._loop:
            self._pending = ""
        return self._loop
