"""Chooses the class, or other container, that drafted definitions belong in, and the spot for new ones."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from midthought.salvage.code.definition import Definition, walk
from midthought.salvage.code.document import Document
from midthought.salvage.code.grammars import GRAMMARS
from midthought.salvage.code.lines import Lines, distinctive, is_closer, is_comment, words
from midthought.salvage.code.outline import DATA, outline
from midthought.salvage.errors import CannotPlace
from midthought.salvage.thought.blocks import Block

NAMED = 1.5
"""The evidence that a name in the prose is worth."""

_NAMESPACE = re.compile(r"\s*(?:pub |export |declare )*(?:namespace|module|mod|defmodule) ")
_OWN_MEMBER = re.compile(r"\b(?:self|this)(?:\.|->)(\w+)")
_FILE_ENDING = re.compile(
    r"if __name__|module\.exports|export default \w+;?$|export \{|#\[cfg\(test\)\]|return \w+$|main\b"
)


class Scope(NamedTuple):
    container: Definition | None
    """None for the top level of the file."""
    evidence: float = 0


def members_of(container: Definition | None, document: Document) -> Sequence[Definition]:
    return container.members if container else outline(document)


def is_namespace(definition: Definition, document: Document) -> bool:
    return _NAMESPACE.match(document.lines[definition.head]) is not None


def named_definition(block: Block, document: Document) -> Definition | None:
    """The one function that the prose names last, if the file has no other of that name."""
    functions = [each for _, each in walk(outline(document)) if each.kind == "function"]
    latest = max((block.prose.mention_of(each.name) for each in functions), default=0)
    named = [each for each in functions if latest and block.prose.mention_of(each.name) == latest]
    return named[0] if len(named) == 1 else None


def choose_scope(drafted: Sequence[Definition], lines: Lines, block: Block, document: Document) -> Scope:
    containers = [each for _, each in walk(outline(document)) if each.kind == "container"]
    is_method = drafted[0].needs_owner
    allowed: list[Definition | None] = [] if is_method else [None]
    allowed += [each for each in containers if _may_hold(each, drafted[0], block, document)]
    named = _named_in_prose([each for each in allowed if each and each.name not in block.names], block)
    keys = {each.key for each in drafted}
    holders = [each for each in allowed if keys & {member.key for member in members_of(each, document)}]
    if named and (named in holders or not holders or is_method or block.prose.adds):
        return Scope(named, NAMED)
    if holders:
        return Scope(_most_alike(holders, keys, lines, document))
    for anchor in block.prose.anchors:
        for each in allowed:
            if any(member.name == anchor_name(anchor.text) for member in members_of(each, document)):
                return Scope(each, NAMED)
    return _by_default([each for each in allowed if each], drafted[0], lines, block, document)


def anchor_name(text: str) -> str:
    return re.split(r"[ .:]", text.partition("(")[0].strip())[-1]


def _may_hold(container: Definition, drafted: Definition, block: Block, document: Document) -> bool:
    if is_namespace(container, document):
        return not drafted.needs_owner
    unsure = document.language not in GRAMMARS or document.language in ("rust", "cpp", "java") or block.is_indented
    return drafted.needs_owner or unsure


def _named_in_prose(containers: list[Definition], block: Block) -> Definition | None:
    named = max(containers, key=lambda each: block.prose.mention_of(each.name), default=None)
    return named if named and block.prose.mention_of(named.name) else None


def _most_alike(
    holders: list[Definition | None], keys: set[tuple[str, str, bool]], lines: Lines, document: Document
) -> Definition | None:
    """Of the scopes that define these names, the one whose definitions share most lines with the draft."""

    def likeness(holder: Definition | None) -> tuple[int, int]:
        same = [each for each in members_of(holder, document) if each.key in keys]
        old = [line for each in same for line in document.lines[each.head : each.end]]
        return len(same), len(set(distinctive(old)) & set(distinctive(lines)))

    best, *others = sorted(holders, key=likeness, reverse=True)
    if others and likeness(best) == likeness(others[0]):
        raise CannotPlace(f"{document.path} defines that name more than once")
    return best


def _by_default(
    containers: list[Definition], first: Definition, lines: Lines, block: Block, document: Document
) -> Scope:
    """With no name to go by: tests join the tests, and a method joins the file's only class."""
    if document.language in DATA:
        if block.is_indented or document.language == "json":
            raise CannotPlace("the thought does not say which key it goes under")
        return Scope(None)
    suites = [each for each in containers if re.search(r"[Tt]ests?$|^Test|Spec$", each.name)]
    if block.is_test and suites and first.kind != "container" and (len(suites) == 1 or not first.needs_owner):
        return Scope(suites[0])
    classes = [each for each in containers if not is_namespace(each, document) and " for " not in each.name]
    no_functions = all(each.kind != "function" for each in outline(document))
    seems_member = (
        document.language not in GRAMMARS and first.kind != "container" and (block.is_indented or no_functions)
    )
    if not first.needs_owner and not (seems_member and classes):
        wrappers = [each for each in outline(document) if each in containers and is_namespace(each, document)]
        return Scope(wrappers[0] if len(wrappers) == len(outline(document)) == 1 else None)
    if len(classes) != 1:
        raise CannotPlace("it is a method, and the thought does not say of which class")
    used = set(_OWN_MEMBER.findall("\n".join(lines)))
    known = used & words(document.lines[classes[0].head : classes[0].end])
    return Scope(classes[0], 0.5 + len(known) / 2 if len(known) * 2 > len(used) else 0)


def spot_for_new(
    drafted: Definition, lines: Lines, container: Definition | None, block: Block, document: Document
) -> int:
    """The line before which a definition goes when the draft shows no neighbour."""
    siblings = members_of(container, document)
    for anchor in block.prose.anchors:
        for each in siblings:
            if each.name == anchor_name(anchor.text):
                return each.end if anchor.side == "after" else each.start
    if document.language in DATA:
        is_bare_key = document.language in ("toml", "ini") and not container and drafted.kind != "container"
        tables = [each.start for each in siblings if is_bare_key and each.kind == "container"]
        return tables[0] if tables else end_of(container, document)
    if drafted.kind == "value" and siblings:
        leading = next((each for each in siblings if each.kind != "value"), None)
        needs = words(lines[drafted.head : drafted.end]) & {each.name for each in siblings if each.kind != "value"}
        if leading and not needs:
            return max((each.end for each in siblings if each.end <= leading.start), default=leading.start)
    # A function is looked up when it is called, in most languages. Anything else must come before its first use.
    is_late_bound = drafted.kind == "function" and document.language not in ("c", "cpp", "shell", "lua")
    users = (each for each in siblings if each.kind == "value" or not is_late_bound)
    for user in () if container else users:
        if drafted.name in words(document.code[user.head : user.end]):
            return user.start
    return end_of(container, document)


def end_of(container: Definition | None, document: Document) -> int:
    lines = document.lines
    if container:
        has_closer = document.language not in ("python", "toml", "yaml", "ini") and is_closer(lines[container.end - 1])
        return container.end - 1 if has_closer else container.end
    definitions = outline(document)
    if document.language == "json":
        return definitions[-1].end if definitions else len(lines) - 1
    closing = [each for each in definitions if each.name == "main" or (each.name, each.kind) == ("tests", "container")]
    last = max((each.end for each in definitions if each not in closing[-1:]), default=0)
    if closing and closing[-1].start >= last:
        return closing[-1].start
    for number in range(last, len(lines)):
        is_guard_end = lines[number].startswith("#endif") and not any(map(str.strip, lines[number + 1 :]))
        if _FILE_ENDING.match(lines[number]) or is_guard_end or (last and document.language == "shell"):
            while number > last and is_comment(lines[number - 1]):
                number -= 1
            return number
    return len(lines)
