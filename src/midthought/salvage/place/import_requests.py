"""Decides which of the imports that a thought names, in code or in words, a changed file gets."""

import re
import sys
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

from midthought.core.drafts.languages import family, suits
from midthought.salvage.code.document import Document
from midthought.salvage.code.imports import MOST_IMPORTS, Import, read, split_off, statements
from midthought.salvage.code.lines import WORD, distinctive, words
from midthought.salvage.code.outline import outline
from midthought.salvage.thought.blocks import Block

_QUOTED = re.compile(r"`([^`\n]{4,200})`")
_UNQUOTED = re.compile(r"\b(?:from [\w.]{1,99} import \w+(?:, \w+)*|import \w+(?:\.\w+){2,})")
_QUALIFIED = re.compile(r"(?<![\w.])[a-z]\w*(?:\.[a-z]\w*)+\.[A-Z]\w*|\b(?:std|crate)(?:::\w+){2,}")
_QUALIFIED_FORMS = {"java": "import {};", "kotlin": "import {}", "rust": "use {};"}
_ASKS_FOR_HEADER = re.compile(
    r"(?<!n't )(?<!no )\b(?:add|needs?|include)\b[^.\n<]{0,60}(<[\w/]+\.h>|(?<=include )<[\w/.]+>)", re.I
)

Request = tuple[int, Import]
"""An import, and the number of the block that asks for it."""


def holds_only_imports(block: Block) -> bool:
    rest, imports = split_off(block.lines, block.language)
    return 0 < len(imports) <= MOST_IMPORTS and not distinctive(rest)


class ImportRequests:
    def __init__(self, blocks: Sequence[Block], partly_replaced: Container[int]) -> None:
        self._blocks = blocks
        self._partly_replaced = partly_replaced
        self._anywhere: dict[str, dict[Import, int]] = {}

    def for_file(self, document: Document, placed: list[Block], asked: list[Block]) -> Iterator[Request]:
        """A block's own imports go with it. One that is named anywhere else goes only where new code needs it."""
        for block in reversed([*placed, *asked]):
            rest, imports = block.without_imports(document)
            imports = imports[:MOST_IMPORTS]
            may_be_stale = words(rest) if block.number in self._partly_replaced else set()
            yield from ((block.number, each) for each in imports if each.name not in may_be_stale)
            if family(document.language) == "c":
                # Nothing shows whether a header is used, so the words next to the block must ask for it.
                headers = _ASKS_FOR_HEADER.findall(f"{block.prose.sentence}\n{block.prose.reaction.partition('. ')[0]}")
                yield from ((block.number, read([f"#include {header}"], "c")[0]) for header in headers)
        for each, number in self._named_anywhere(document).items():
            if each.name.partition(".")[0] in document.new_words and _is_needed(each, document):
                yield number or placed[-1].number, each

    def _named_anywhere(self, document: Document) -> dict[Import, int]:
        """The latest first. An import that only the prose names has the number 0."""
        if (language := document.language) not in self._anywhere:
            named = self._anywhere[language] = {}
            for block in reversed(self._blocks):
                if block.draft.complete and not block.is_indented and suits(block.language, document.path):
                    for each in split_off(block.lines, language)[1]:
                        named.setdefault(each, block.number)
            for each in _in_prose(self._prose, language):
                named.setdefault(each, 0)
        return self._anywhere[language]

    @cached_property
    def _prose(self) -> str:
        return "\n".join(dict.fromkeys(text for each in self._blocks for text in (each.prose.lead, each.prose.sequel)))


def _in_prose(prose: str, language: str) -> Iterator[Import]:
    """From "add `import os`", and from looser words such as "this needs the strings import"."""
    kind = family(language)
    for text in dict.fromkeys((*_QUOTED.findall(prose), *_UNQUOTED.findall(prose))):
        ended = text + ";" * (kind in ("java", "rust") and not text.endswith(";"))
        for statement in statements([ended], language) if kind != "javascript" or re.search("['\"]", text) else ():
            yield from statement.imports
    said = "\n".join(line for line in prose.split("\n") if "import" in line.lower())
    if kind == "go":
        # A quoted path comes first, so that "net/url" wins over the plain word url.
        paths = [*re.findall(r"[\"`]([\w./-]+)[\"`]", said), *re.findall(r"\b[a-z][a-z0-9/]*", said)]
        yield from (each for path in dict.fromkeys(paths) for each in read([f'import "{path}"'], kind))
    elif kind == "python":
        yield from (Import(word, f"import {word}") for word in WORD.findall(said) if word in sys.stdlib_module_names)
    elif form := _QUALIFIED_FORMS.get(kind):
        yield from (each for name in _QUALIFIED.findall(said) for each in read([form.format(name)], kind))


def _is_needed(wanted: Import, document: Document) -> bool:
    """Whether the new code uses the name, and nothing in the file could have bound it."""
    name, code = re.escape(wanted.name), "\n".join(document.code)
    if document.language == "go" or (document.language == "python" and not wanted.source):
        is_variable = re.search(rf"(?<![\w.]){name}\b(?!\.)", code)
        return bool(re.search(rf"(?<![\w.]){name}\.\w", document.new_code)) and not is_variable
    is_defined = any(each.name == wanted.name and each.kind != "container" for each in outline(document))
    is_bound = is_defined or re.search(rf"\b(?:class|struct|enum|trait|let|const|for) {name}\b", code)
    return bool(re.search(rf"(?<![\w.]){name}\b", document.new_code)) and not is_bound
