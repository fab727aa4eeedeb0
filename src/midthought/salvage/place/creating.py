"""Decides whether a block is a new file, and under which name."""

import re
from dataclasses import replace

from midthought.salvage.code.document import Document
from midthought.salvage.code.outline import DATA, outline_of_draft
from midthought.salvage.code.repository import Repository
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place import new_files
from midthought.salvage.place.fitting import as_whole_file
from midthought.salvage.place.snippets import Fit
from midthought.salvage.thought.blocks import Block
from midthought.salvage.thought.mentions import Mentions

_NO_FIXED_START = ("markdown", "sql", "css", "html", "text", "docker", "shell")


def unspoken_name(block: Block, mentions: Mentions, repository: Repository) -> str | None:
    """For a whole file with no name right above it: one that matches what it defines, or that is said to be new."""
    if block.is_elided or block.is_indented or not block.language or len(block.keys) < 3:
        return None
    unknown = [each for each in (*mentions.before(block), *mentions.after(block)) if not repository.matching(each.path)]
    stems = {name.replace("_", "").lower() for name in block.top_names}
    for mention in sorted(unknown, reverse=True):
        stem = re.sub(r"[_-]", "", mention.path.rpartition("/")[2].partition(".")[0]).lower()
        if stem in stems and (block.starts_a_file or mention.says_new):
            return mention.path
    if not block.starts_a_file:
        return None
    said_new = (each.path for each in unknown if each.says_new and new_files.suits_role(block, each.path))
    name = new_files.name_from_class(block) or next(said_new, None)
    return None if name and repository.matching(name) else name


def create(block: Block, document: Document, repository: Repository) -> Fit:
    if document.source is not None:
        raise CannotPlace(f"{document.path} is ignored by git")
    if block.draft.edits or not _can_stand_alone(block, document.language):
        raise CannotPlace(f"it is part of {document.path}, which is not in the repository")
    if document.language == "go" and not new_files.package_of(block.lines):
        text = "\n".join([f"package {_package_beside(document.path, repository)}", "", *block.lines])
        block = replace(block, draft=replace(block.draft, text=text))
    return as_whole_file(block, document)


def _can_stand_alone(block: Block, language: str) -> bool:
    if block.starts_a_file or language in _NO_FIXED_START:
        return True
    drafted = outline_of_draft(block.lines, language)
    if any(each.needs_owner for each in drafted) or (language in DATA and block.is_indented):
        return False
    return bool(drafted or block.draft.path)


def _package_beside(path: str, repository: Repository) -> str:
    siblings = (each for each in repository.folders.get(path.rpartition("/")[0], []) if each.endswith(".go"))
    if package := next((new_files.package_in(each, repository) for each in siblings), ""):
        return package.removesuffix("_test")
    raise CannotPlace("it has no package line")
