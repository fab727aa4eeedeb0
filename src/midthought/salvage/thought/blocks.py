"""A draft together with its place in the thought."""

import re
from dataclasses import dataclass
from functools import cached_property

from midthought.core.drafts import Draft, find_drafts
from midthought.core.drafts.languages import suits
from midthought.core.drafts.names import definition_on
from midthought.salvage.code.document import Document
from midthought.salvage.code.imports import Import, split_off
from midthought.salvage.code.lines import (
    dedented,
    depth,
    distinctive,
    is_comment,
    is_elision,
    least_margin,
    margin,
    outside_fences,
    split,
    trimmed,
    words,
)
from midthought.salvage.thought.prose import Prose

_ELIDED_BODY = re.compile(
    r"(?P<head>.*\S) ?\{ *(?:\.\.\.|…|/\* *(?:\.\.\.|unchanged|same|existing)[^*]*\*/) *\}(?P<rest>[);,]*)"
)
_ELIDED_SUITE = re.compile(r"(?P<head>\s*(?:async )?(?:def|class) .*:) *\.\.\.(?: *#.*)?")
_FILE_START = re.compile(
    r"package |class_name |#!|#pragma once|#ifndef |#include|<\?php"
    r"|import |from \S+ import |use |using |//!|\"\"\"|'use |require[ (_]"
)
_PIECE = re.compile(r"[A-Z]?[a-z]+")
_TEST = re.compile(
    r"^\s*(?:@Test|#\[(?:\w+::)?test|\[(?:Fact|Test)|(?:async )?def test_|func Test|(?:it|test|describe)[( ]['\"])",
    re.M,
)


@dataclass(frozen=True)
class Block:
    number: int
    """Counted from 1, in the order of the thought."""
    draft: Draft
    prose: Prose

    @property
    def language(self) -> str:
        return "" if self.draft.language == "diff" else self.draft.language

    @cached_property
    def lines(self) -> list[str]:
        """The text with no common margin, and with each elided body on a line of its own."""
        lines = trimmed(split(self.draft.text))
        if self.language != "markdown":
            lines = [part for line in lines for part in _unfolded(line)]
        return dedented(lines, self.language)

    @cached_property
    def all_lines(self) -> list[str]:
        return self.lines + [line for edit in self.draft.edits for line in split(edit.old)]

    @cached_property
    def keys(self) -> set[str]:
        return set(distinctive(self.all_lines))

    @cached_property
    def names(self) -> list[str]:
        """What it seems to define, at any depth."""
        return [found[1] for line in self.lines if (found := definition_on(line))]

    @cached_property
    def top_names(self) -> list[str]:
        """What it defines at the left margin. A namespace is only reopened."""
        found = filter(None, (definition_on(line) for line in self.lines if not depth(line)))
        return [name for keyword, name in found if keyword != "namespace"]

    @cached_property
    def named_paths(self) -> list[str]:
        """The file that the block names, or else those in its language that the prose above it names."""
        if self.draft.path:
            return [self.draft.path.replace("\\", "/").removeprefix("./")]
        return [path for path in self.prose.named_paths if suits(self.language, path)]

    @cached_property
    def words(self) -> set[str]:
        """Those outside its comments. Strings count, since they may interpolate code."""
        return words(line for line in self.all_lines if not is_comment(line))

    @property
    def topic(self) -> set[str]:
        """What later prose may call it, in lower case: what it defines, and words that its intro takes from it."""
        pieces = {piece.lower() for word in self.words for piece in _PIECE.findall(word)}
        said = {word.lower() for word in words([self.prose.sentence]) if len(word) > 4}
        return {name.lower() for name in self.top_names} | (said & pieces)

    def without_imports(self, document: Document) -> tuple[list[str], list[Import]]:
        """Its code and its imports apart. An import that the file makes inside a function is only context."""
        rest, imports = split_off(self.lines, document.language)
        is_local = imports and any(line[:1].isspace() and line.strip() == self.lines[0] for line in document.lines)
        return (self.lines, []) if is_local or self.is_indented or self.draft.edits else (rest, imports)

    def names_file(self, path: str) -> bool:
        return any(f"/{path}".endswith(f"/{each}") or each.endswith(f"/{path}") for each in self.named_paths)

    @property
    def is_indented(self) -> bool:
        return bool(least_margin(split(self.draft.text), self.language))

    @cached_property
    def is_elided(self) -> bool:
        return any(map(is_elision, outside_fences(self.lines) if self.language == "markdown" else self.lines))

    @property
    def is_test(self) -> bool:
        return _TEST.search("\n".join(filter(str.strip, self.lines))) is not None

    @cached_property
    def starts_a_file(self) -> bool:
        """Whether it begins as only a file does: with a package, imports, a shebang or the like."""
        first = next((line for line in self.lines if line.startswith(("#!", "//!")) or distinctive([line])), "")
        if self.language == "json":
            return self.lines[:1] == ["{"]
        if self.language == "markdown":
            return self.lines[0].startswith("# ")
        return self.draft.whole_file or _FILE_START.match(first) is not None


def blocks_of(thought: str) -> list[Block]:
    drafts = find_drafts(thought)
    spans = sorted({(draft.start, draft.end) for draft in drafts})
    edges = [0, *(edge for span in spans for edge in span), len(thought)]
    said = [thought[start:end].replace("\r\n", "\n") for start, end in zip(edges[::2], edges[1::2], strict=True)]
    around = {span: Prose(said[index], said[index + 1]) for index, span in enumerate(spans)}
    return [Block(number, draft, around[draft.start, draft.end]) for number, draft in enumerate(drafts, 1)]


def _unfolded(line: str) -> list[str]:
    if len(line) < 300 and (found := _ELIDED_BODY.fullmatch(line.rstrip())):
        return [f"{found['head']} {{", f"{margin(line)}    ...", f"{margin(line)}}}{found['rest']}"]
    if len(line) < 300 and (found := _ELIDED_SUITE.fullmatch(line.rstrip())):
        return [found["head"], f"{margin(line)}    ..."]
    return [line]
