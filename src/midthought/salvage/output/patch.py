"""Writes changes as a patch."""

from collections.abc import Sequence
from difflib import diff_bytes, unified_diff
from io import BytesIO

from midthought.salvage.result import Change

MARK = b"# Salvaged by midthought from a cut thought. The model did not deliver this patch.\n"


def patch_of(changes: Sequence[Change]) -> bytes:
    return MARK + b"".join(map(_diff, changes)) if changes else b""


def _diff(change: Change) -> bytes:
    # With no `diff --git` line, git reads the paths from the current folder, which need not be the top of its tree.
    name = change.path.encode() + b"\t" * (" " in change.path)
    old = b"/dev/null" if change.before is None else b"a/" + name
    before, after = (BytesIO(data).readlines() for data in (change.before or b"", change.after))
    lines = diff_bytes(unified_diff, before, after, old, b"b/" + name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
