"""The streaming detector for visible text and tool arguments, where repetition may be just what was asked for."""

from midthought.core.loops.loop import BlockDetector, Loop
from midthought.core.loops.verbatim import Repeat, blank_loop, final_repeat, has_words

_BLOCK = 2048
_PROBE = 1024

_MOST_COPIES = 2048
_MOST_NUMBERED_LINES = 20_000
_LONGEST_WORDS = 32_768
_LONGEST_DATA = 131_072
_LONGEST_BLANK = 32_768

_DIGITS = b"0123456789"
_BLANK = " \t\r\n\\nrt"  # Whitespace, and the characters that spell it in a JSON string.


class OutputLoopDetector(BlockDetector):
    """Stops only runaway output: far more copies, lines or filler than anyone asks a model for."""

    def __init__(self) -> None:
        super().__init__(_BLOCK)
        self._verbatim = _Streak()
        self._numbered = _Streak()
        self._numbered_since = 0
        self._blank_since = 0

    def _examine(self, block: str, end: int) -> Loop | None:
        return self._blank(block, end) or self._copies(block, end) or self._numbered_lines(block, end)

    def _blank(self, block: str, end: int) -> Loop | None:
        if block.strip(_BLANK):
            self._blank_since = end
        return blank_loop(self._blank_since, end) if end - self._blank_since >= _LONGEST_BLANK else None

    def _copies(self, block: str, end: int) -> Loop | None:
        repeat = self._verbatim.extend(block)
        if repeat is None or repeat.length < _MOST_COPIES * len(repeat.unit):
            return None
        longest = _LONGEST_WORDS if has_words(repeat.unit) else _LONGEST_DATA
        return repeat.as_loop(end) if repeat.length >= longest else None

    def _numbered_lines(self, block: str, end: int) -> Loop | None:
        repeat = self._numbered.extend(block.encode(errors="replace").translate(None, _DIGITS).decode())
        if repeat is None or self._numbered.is_new:
            self._numbered_since = end
            return None
        length = end - self._numbered_since
        if repeat.length < _MOST_NUMBERED_LINES * len(repeat.unit) or length < _LONGEST_DATA:
            return None
        return Loop(self._numbered_since, repeat.unit, f"a template with changing numbers for {length:,} characters")


class _Streak:
    """Measures a verbatim repeat of any length while keeping only its last two blocks."""

    def __init__(self) -> None:
        self.is_new = True
        self._recent = ""
        self._repeat: Repeat | None = None

    def extend(self, block: str) -> Repeat | None:
        text, repeat = self._recent + block, self._repeat
        if repeat and text.startswith(block, len(self._recent) - len(repeat.unit)):
            self._repeat, self.is_new = Repeat(repeat.unit, repeat.length + len(block)), False
        else:
            self._repeat, self.is_new = final_repeat(text, _PROBE), True
        self._recent = text[-2 * _BLOCK :]
        return self._repeat
