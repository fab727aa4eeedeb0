"""Finds fenced blocks as models write them, which is not as CommonMark reads them.

Models nest fences of one length, open a fence at the end of a sentence, and forget to close one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

_FENCE = re.compile(r"(?P<margin>[ \t]*)(?P<marks>`{3,}+|~{3,}+)(?P<info>[^`]*)$")
_AFTER_PROSE = re.compile(r"(?<!`)(?P<marks>`{3,}+)(?P<info>[\w+#-]{0,20})$")
_THINKING = re.compile(r"(?:Hmm|Wait|But wait|Actually|Let me|Now I|Now let me|I'll|OK)\b")
_PROSE_TAGS = ("markdown", "md", "mdx")


class Fenced(NamedTuple):
    start: int
    end: int
    info: str
    text: str
    closed: bool


@dataclass
class _Open:
    start: int
    marks: str
    margin: int
    info: str
    lines: list[str] = field(default_factory=list)
    depth: int = 0
    in_string: bool = False

    @property
    def holds_prose(self) -> bool:
        if not self.info:
            return bool(self.lines) and not self.lines[-1].strip()
        return self.info.lower().split()[0] in _PROSE_TAGS or self.info.lower().endswith(".md")

    def add(self, line: str) -> None:
        self.lines.append(line[self.margin :] if line[: self.margin].isspace() else line)
        self.in_string ^= line.count('"""') % 2 == 1

    def finish(self, end: int, *, closed: bool) -> Fenced:
        return Fenced(self.start, end, self.info, "".join(f"{line}\n" for line in self.lines), closed)


def fenced_blocks(thought: str) -> Iterator[Fenced]:
    if "```" not in thought and "~~~" not in thought:
        return
    block: _Open | None = None
    lines = thought.split("\n")
    end = 0
    for number, raw in enumerate(lines):
        start, end, line = end, min(end + len(raw) + 1, len(thought)), raw.rstrip("\r")
        if block is None:
            block = _opening(line, start)
            continue
        role = _role(block, line, lines[number + 1 : number + 3])
        if role in ("closes", "restarts"):
            if block.depth or not _FENCE.match(line):
                block.add(line if block.depth else line.rstrip("` \t"))
            yield block.finish(end if role == "closes" else start, closed=role == "closes")
            block = _opening(line, start) if role == "restarts" else None
        else:
            block.depth += {"nests": 1, "unnests": -1}.get(role, 0)
            block.add(line)
    if block:
        yield block.finish(end, closed=False)


def _opening(line: str, start: int) -> _Open | None:
    if fence := _FENCE.match(line):
        return _Open(start, fence["marks"], len(fence["margin"]), fence["info"].strip())
    fence = _AFTER_PROSE.search(line.rstrip()) if line.count("```") == 1 else None
    if fence and (fence["info"] or line[: fence.start()].rstrip().endswith(":")):
        return _Open(start + fence.start(), fence["marks"], 0, fence["info"])
    return None


def _role(block: _Open, line: str, following: list[str]) -> str:
    if block.marks not in line:
        return "text"
    fence = _FENCE.match(line)
    if not fence:
        ends_code = line.rstrip().endswith(tuple(mark + block.marks for mark in "});"))
        return "closes" if ends_code and not block.depth else "text"
    if not fence["marks"].startswith(block.marks):
        return "text"
    if fence["info"].strip():
        inner = block.holds_prose or block.in_string or len(fence["margin"]) > block.margin
        return "nests" if inner or (not block.info and block.lines) else "restarts"
    if block.depth:
        # One fence often has to close both blocks: the thinking goes on right after it.
        return "closes" if block.depth == 1 and _THINKING.match("".join(following).lstrip()) else "unnests"
    # An untagged fence inside Markdown opens a block if it stands apart from the text above and touches the text below.
    after_gap = bool(block.lines) and (not block.lines[-1].strip() or block.lines[-1].endswith(":"))
    if block.info and block.holds_prose and after_gap and "".join(following[:1]).strip():
        return "nests"
    return "text" if len(fence["margin"]) >= block.margin + 4 else "closes"
