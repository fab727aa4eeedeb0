"""Decides which of the imports that a thought names, in code or in words, a changed file gets."""

import re
import sys
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

from midthought.core.drafts.languages import family, suits
from midthought.salvage.code.document import Document
from midthought.salvage.code.imports import MOST_IMPORTS, Import, read, split_off, statements
from midthought.salvage.code.lines import WORD, words
from midthought.salvage.code.outline import outline
from midthought.salvage.thought.blocks import Block

_QUOTED = re.compile(r"`([^`\n]{4,200})`")
_UNQUOTED = re.compile(r"\b(?:from [\w.]{1,99} import \w+(?:, \w+)*|import \w+(?:\.\w+){2,})")


class ImportRequests:
    def __init__(self, blocks: Sequence[Block], partly_replaced: Container[int]) -> None:
        self._blocks = blocks
        self._partly_replaced = partly_replaced
        self._anywhere: dict[str, list[Import]] = {}

    def for_file(self, document: Document, placed: list[Block]) -> dict[Import, int]:
        """With the block that each is for. One from outside the placed blocks goes only where new code needs it."""
        requests: dict[Import, int] = {}
        for block in reversed(placed):
            rest, imports = block.without_imports(document)
            may_be_stale = words(rest) if block.number in self._partly_replaced else set()
            requests |= {each: block.number for each in imports[:MOST_IMPORTS] if each.name not in may_be_stale}
        new_words = words([document.new_code])
        for each in self._named_anywhere(document) if placed else ():
            if each.name.partition(".")[0] in new_words and _is_needed(each, document):
                requests.setdefault(each, placed[-1].number)
        return requests

    def _named_anywhere(self, document: Document) -> list[Import]:
        """In the other blocks, the latest first, and then in the prose."""
        if (language := document.language) not in self._anywhere:
            blocks = (each for each in reversed(self._blocks) if each.draft.complete and not each.is_indented)
            suited = (each for each in blocks if suits(each.language, document.path))
            in_code = (each for block in suited for each in split_off(block.lines, language)[1])
            self._anywhere[language] = list(dict.fromkeys([*in_code, *_in_prose(self._prose, language)]))
        return self._anywhere[language]

    @cached_property
    def _prose(self) -> str:
        return "\n".join(dict.fromkeys(text for each in self._blocks for text in (each.prose.lead, each.prose.sequel)))


def _in_prose(prose: str, language: str) -> Iterator[Import]:
    """From "add `import os`", and from looser words such as "this needs the strings import"."""
    kind = family(language)
    for text in dict.fromkeys((*_QUOTED.findall(prose), *_UNQUOTED.findall(prose))):
        ended = f"{text.removesuffix(';')};" if kind in ("java", "rust") else text
        for statement in statements([ended], language) if kind != "javascript" or re.search("['\"]", text) else ():
            yield from statement.imports
    said = "\n".join(line for line in prose.split("\n") if "import" in line.lower())
    if kind == "go":
        # A quoted path comes first, so that "net/url" wins over the plain word url.
        paths = [*re.findall(r"[\"`]([\w./-]+)[\"`]", said), *re.findall(r"\b[a-z][a-z0-9/]*", said)]
        yield from (each for path in dict.fromkeys(paths) for each in read([f'import "{path}"'], kind))
    elif kind == "python":
        yield from (Import(word, f"import {word}") for word in WORD.findall(said) if word in sys.stdlib_module_names)


def _is_needed(wanted: Import, document: Document) -> bool:
    """Whether the new code uses the name, and nothing in the file could have bound it."""
    name, code = re.escape(wanted.name), "\n".join(document.code)
    if document.language == "go" or (document.language == "python" and not wanted.source):
        is_variable = re.search(rf"(?<![\w.]){name}\b(?!\.)", code)
        return bool(re.search(rf"(?<![\w.]){name}\.\w", document.new_code)) and not is_variable
    is_defined = any(each.name == wanted.name and each.kind != "container" for each in outline(document))
    is_bound = is_defined or re.search(rf"\b(?:class|struct|enum|trait|let|const|for) {name}\b", code)
    return bool(re.search(rf"(?<![\w.]){name}\b", document.new_code)) and not is_bound
