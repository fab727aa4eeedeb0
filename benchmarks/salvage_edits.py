"""Measures salvage on real edits: `python -m benchmarks.salvage_edits OLD NEW [OLD NEW ...]`.

OLD and NEW are two releases of one project. Each small edit between them is written as a thought in several ways. A
result is right if it is the old file with just that edit, whatever its blank lines and the place of a new definition
or import. Any other change is wrong.
"""

import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from midthought.core.drafts.languages import language_of_path
from midthought.salvage import salvage
from midthought.salvage.code.definition import walk
from midthought.salvage.code.document import Document
from midthought.salvage.code.grammars import GRAMMARS
from midthought.salvage.code.lines import distinctive, margin
from midthought.salvage.code.outline import outline

EDITS_PER_PROJECT = 60
LONGEST_EDIT = 12
LONGEST_FILE = 900
CONTEXT = 2


class Edit(NamedTuple):
    name: str
    before: list[str]
    after: list[str]
    start: int
    end: int
    """The new lines are `after[start:end]`."""


def edits_between(old: Path, new: Path) -> Iterator[Edit]:
    """Those that stand alone: the three lines on either side are the same in both releases."""
    for file in sorted(each for each in old.rglob("*") if each.is_file() and language_of_path(each.name) in GRAMMARS):
        if not (other := new / file.relative_to(old)).is_file():
            continue
        before, later = (each.read_text(errors="replace").splitlines() for each in (file, other))
        if len(before) > LONGEST_FILE:
            continue
        for group in SequenceMatcher(None, before, later).get_grouped_opcodes(3):
            (_, first, last, start, end), *others = (each for each in group if each[0] != "equal")
            added = later[start:end]
            if not others and distinctive(added) and max(len(added), last - first) <= LONGEST_EDIT:
                yield Edit(file.name, before, [*before[:first], *added, *before[last:]], first, first + len(added))


def drafts_of(edit: Edit) -> dict[str, list[str]]:
    lines, start, end = edit.after, edit.start, edit.end
    above = max(0, start - CONTEXT)
    drafts = {
        "new lines alone": lines[start:end],
        "context above": lines[above:end],
        "context below": lines[start : end + CONTEXT],
        "context on both sides": lines[above : end + CONTEXT],
    }
    for _, each in walk(outline(Document.of(edit.name, "\n".join(lines)))):
        if each.kind == "function" and each.head <= start and end <= each.end:
            drafts["whole function"] = lines[each.start : each.end]
            if each.head + 3 < above and lines[each.head].endswith((":", "{")):
                dots = margin(lines[each.head + 1]) + ("..." if edit.name.endswith(".py") else "// ...")
                rest = [dots, *lines[each.end - 1 : each.end] * lines[each.head].endswith("{")]
                tail = [*lines[end : end + CONTEXT], *rest] if end + CONTEXT + 1 < each.end else lines[end : each.end]
                drafts["function with elisions"] = [lines[each.head], dots, *lines[above:end], *tail]
    return drafts


def outcome(edit: Edit, draft: list[str], root: Path) -> str:
    code = "\n".join(draft)
    thought = f"In `{edit.name}`:\n\n````{language_of_path(edit.name)}\n{code}\n````\n\nNext."
    result = salvage(thought, root)
    if not result.changes:
        return "left out"
    texts = (result.changes[0].after.decode().splitlines(), edit.after)
    got, wanted = (list(filter(str.strip, lines)) for lines in texts)
    # Nothing says where among its siblings a new function or import goes.
    is_in_any_order = bool(re.search(r"^adds|imports", result.placements[0].why)) and sorted(got) == sorted(wanted)
    return "right" if got == wanted or is_in_any_order else "wrong"


def sample(folders: list[Path]) -> Iterator[Edit]:
    for old, new in zip(folders[::2], folders[1::2], strict=True):
        edits = list(edits_between(old, new))
        yield from random.Random(0).sample(edits, min(len(edits), EDITS_PER_PROJECT))


def main() -> None:
    tally: dict[str, Counter[str]] = {}
    for edit in sample([Path(each) for each in sys.argv[1:]]):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, edit.name).write_text("\n".join(edit.before) + "\n")
            for form, draft in drafts_of(edit).items():
                tally.setdefault(form, Counter())[outcome(edit, draft, Path(scratch))] += 1
    for form, counts in (*tally.items(), ("all", sum(tally.values(), Counter()))):
        print(f"{form:24}", *(f"{counts[each]:4} {each}" for each in ("right", "left out", "wrong")), sep="  ")


if __name__ == "__main__":
    main()
