"""Writes changes as a patch."""

from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from io import BytesIO

from midthought.salvage.result import Change

MARK = b"# Salvaged by midthought from a cut thought. The model did not deliver this patch.\n"
_WINDOW = 100


def patch_of(changes: Sequence[Change]) -> bytes:
    return MARK + b"".join(line for change in changes for line in _diff(change)) if changes else b""


class _Matcher(SequenceMatcher[bytes]):
    """Divides a long file in the middle. Otherwise each of its changes may cost a pass over all of it."""

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        if ahi and ahi - alo > 10 * _WINDOW:
            middle = (alo + ahi) // 2
            if (found := super().find_longest_match(middle, middle + _WINDOW, blo, bhi)).size > _WINDOW / 10:
                return found
        return super().find_longest_match(alo, ahi, blo, bhi)


def _diff(change: Change) -> Iterator[bytes]:
    # With no `diff --git` line, git reads the paths from the current folder, which need not be the top of its tree.
    name = change.path.encode() + (b"\t" if " " in change.path else b"")
    yield b"--- %s\n+++ b/%s\n" % (b"/dev/null" if change.before is None else b"a/" + name, name)
    before, after = (BytesIO(data).readlines() for data in (change.before or b"", change.after))
    for hunk in _Matcher(None, before, after).get_grouped_opcodes():
        yield b"@@ -%s +%s @@\n" % (_span(hunk[0][1], hunk[-1][2]), _span(hunk[0][3], hunk[-1][4]))
        for kind, start, end, new_start, new_end in hunk:
            yield from _marked(b" " if kind == "equal" else b"-", before[start:end])
            yield from _marked(b"+", [] if kind == "equal" else after[new_start:new_end])


def _span(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + 1 if end > start else start, end - start)


def _marked(mark: bytes, lines: list[bytes]) -> list[bytes]:
    return [mark + (line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n") for line in lines]
