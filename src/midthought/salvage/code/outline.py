"""The definitions in a file or a draft, from its grammar or else from its layout."""

from functools import lru_cache

from midthought.salvage.code import layout, parsed
from midthought.salvage.code.definition import Definition
from midthought.salvage.code.document import Document
from midthought.salvage.code.grammars import GRAMMARS
from midthought.salvage.code.lines import Lines

DATA = ("json", "yaml", "toml", "ini")
_NO_DEFINITIONS = ("markdown", "text", "rst", "html", "xml", "sql", "css", "scss", "docker")


@lru_cache(maxsize=128)
def outline(document: Document) -> tuple[Definition, ...]:
    if document.language in GRAMMARS:
        return parsed.in_file(document.lines, document.language)
    return _by_layout(document.lines, document.language)


def outline_of_draft(lines: Lines, language: str) -> tuple[Definition, ...]:
    return _of_draft(tuple(lines), language)


@lru_cache(maxsize=32)
def _of_draft(lines: tuple[str, ...], language: str) -> tuple[Definition, ...]:
    return parsed.in_draft(lines, language) if language in GRAMMARS else _by_layout(lines, language)


def _by_layout(lines: Lines, language: str) -> tuple[Definition, ...]:
    return () if language in _NO_DEFINITIONS else layout.definitions(lines, language)
