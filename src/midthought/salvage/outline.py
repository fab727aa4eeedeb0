"""The definitions in a file or a draft, from its grammar or else from its layout."""

from functools import lru_cache

from midthought.salvage import layout, parsed
from midthought.salvage.definition import Definition
from midthought.salvage.document import Document
from midthought.salvage.grammars import GRAMMARS
from midthought.salvage.lines import Lines

DATA = ("json", "yaml", "toml", "ini")
_NO_DEFINITIONS = ("markdown", "text", "rst", "html", "xml", "sql", "css", "scss", "docker")


def outline(document: Document) -> tuple[Definition, ...]:
    return _outline(document.lines, document.language, False)


def outline_of_draft(lines: Lines, language: str) -> tuple[Definition, ...]:
    return _outline(tuple(lines), language, True)


@lru_cache(maxsize=128)
def _outline(lines: tuple[str, ...], language: str, is_draft: bool) -> tuple[Definition, ...]:
    if language in GRAMMARS:
        return (parsed.in_draft if is_draft else parsed.in_file)(lines, language)
    return () if language in _NO_DEFINITIONS else layout.definitions(lines, language)
