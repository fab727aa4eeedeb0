"""A file as the drafts have changed it so far."""

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from midthought.core.drafts.languages import language_of_path
from midthought.salvage.code.lines import Lines, indent_step, masked, split, squeezed, words

_BOM = "\ufeff"
_USUAL_STEP = {"go": "\t", "make": "\t"}


class Splice(NamedTuple):
    """Put `lines` in the place of the lines from `start` up to `end`."""

    start: int
    end: int
    lines: Lines


@dataclass(frozen=True, eq=False)
class Document:
    path: str
    lines: tuple[str, ...]
    origins: tuple[int, ...]
    """For each line, the number of the block that last wrote it, or 0."""
    source: str | None = None
    """The text on disk, or None for a new file."""

    @classmethod
    def of(cls, path: str, source: str | None) -> Document:
        lines = tuple(split((source or "").removeprefix(_BOM)))
        return cls(path, lines, (0,) * len(lines), source)

    @cached_property
    def language(self) -> str:
        is_script = bool(self.lines) and re.match(r"#!.*sh\b", self.lines[0][:200]) is not None
        return language_of_path(self.path) or ("shell" if is_script else "")

    @cached_property
    def code(self) -> tuple[str, ...]:
        return masked(self.lines, self.language)

    @cached_property
    def keys(self) -> list[str]:
        return [squeezed(line) for line in self.lines]

    @cached_property
    def new_code(self) -> str:
        """What the blocks wrote, less comments and strings, but with what the strings interpolate."""
        rows = [row for row, origin in enumerate(self.origins) if origin]
        in_strings = (self.lines[row] for row in rows if '""' in self.code[row] or self.code[row].startswith("\0"))
        return "\n".join([*(self.code[row] for row in rows), *re.findall(r"\{([^{}\n]*)\}", "\n".join(in_strings))])

    @cached_property
    def words(self) -> set[str]:
        return words(self.lines)

    @cached_property
    def step(self) -> str:
        return indent_step(self.lines[:1000]) or _USUAL_STEP.get(self.language, "")

    def spliced(self, splices: list[Splice], origin: int) -> Document:
        """The splices are in order and do not overlap."""
        lines, origins = list(self.lines), list(self.origins)
        for start, end, new in reversed(splices):
            lines[start:end], origins[start:end] = new, [origin] * len(new)
        return replace(self, lines=tuple(lines), origins=tuple(origins))

    def text(self) -> str:
        """Untouched lines keep their endings. New ones get the file's usual ending."""
        source = self.source or ""
        usual = "\r\n" if source.count("\r\n") * 2 > source.count("\n") else "\n"
        endings = [usual] * len(self.lines)
        old = re.findall(r"\r?\n", source)
        if len(set(old)) > 1:
            matcher = SequenceMatcher(None, split(source.removeprefix(_BOM))[: len(old)], self.lines)
            for before, after, size in matcher.get_matching_blocks():
                endings[after : after + size] = old[before : before + size]
        if endings and source.removeprefix(_BOM) and not source.endswith("\n"):
            endings[-1] = ""
        mark = _BOM if source.startswith(_BOM) else ""
        return mark + "".join(map(str.__add__, self.lines, endings, strict=False))
