"""Tells prose from code, tables and data, which repeat honestly."""

import re

# Two words in a row, or three characters of another script. Arrows and box drawing are no script.
_WORD_GAP = re.compile(r"[a-z,] [a-z]|[^\x00-\x7f\u2000-\u2bff]{3}")
_CODE_MARK = re.compile(r"[_|{};]|\w[(\[.]\w")

_FENCE = re.compile(r"(?P<own_line>\n[ \t>*-]*)?```(?P<language>[\w+#-]*)[ \t\r]*\n")
_LONGEST_FENCE_LINE = 48
# A fence that was never closed must not shelter the rest of the thought.
_LONGEST_CODE_BLOCK = 16_384


def wordiness(block: str) -> float:
    """Above five for 128 characters of plain sentences, and zero or less for most code and data."""
    return len(_WORD_GAP.findall(block)) - 1.5 * len(_CODE_MARK.findall(block)) - 1


class Fences:
    """Follows Markdown's code fences through a stream."""

    def __init__(self) -> None:
        self.inside = False
        self._opened_at = 0
        self._before = "\n"

    def read(self, block: str, end: int) -> None:
        text = self._before + block
        if "```" in text:
            for fence in _FENCE.finditer(text):
                if fence.end() > len(self._before):
                    self.inside = bool(fence["language"] or (fence["own_line"] and not self.inside))
                    self._opened_at = end
        if end - self._opened_at > _LONGEST_CODE_BLOCK:
            self.inside = False
        self._before = text[-_LONGEST_FENCE_LINE:]
