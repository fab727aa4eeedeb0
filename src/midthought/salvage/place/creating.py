"""Decides whether a block is a new file, and under which name."""

import re

from midthought.salvage.code.document import Document
from midthought.salvage.code.outline import DATA, outline_of_draft
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place import new_files
from midthought.salvage.place.fitting import as_whole_file
from midthought.salvage.place.snippets import Fit
from midthought.salvage.place.workspace import Workspace
from midthought.salvage.thought.blocks import Block
from midthought.salvage.thought.mentions import Mention, Mentions

_NO_FIXED_START = ("markdown", "sql", "css", "html", "text", "docker", "shell")


def announced_name(block: Block, mentions: Mentions, workspace: Workspace) -> str | None:
    """A file that is named after what the block defines, and that the thought says is new or the block begins."""
    stems = {name.replace("_", "").lower() for name in block.top_names}
    for mention in sorted(_absent_files(block, mentions, workspace), reverse=True):
        stem = re.sub(r"[_-]", "", mention.path.rpartition("/")[2].partition(".")[0]).lower()
        if stem in stems and (block.starts_a_file or mention.says_new):
            return mention.path
    return None


def unspoken_name(block: Block, mentions: Mentions, workspace: Workspace) -> str | None:
    """For a whole file with no name right above it: the name of its class, or a file that is said to be new."""
    if not block.starts_a_file or block.is_elided:
        return None
    absent = _absent_files(block, mentions, workspace)
    said_new = (each.path for each in absent if each.says_new and new_files.suits_role(block, each.path))
    name = new_files.name_from_class(block) or next(said_new, None)
    return None if name and workspace.matching(name) else name


def _absent_files(block: Block, mentions: Mentions, workspace: Workspace) -> list[Mention]:
    if block.is_elided or block.is_indented or not block.language or len(block.keys) < 3:
        return []
    created = {path.rpartition("/")[2] for path, each in workspace.changed.items() if each.source is None}
    near = (*mentions.before(block), *mentions.after(block))
    return [each for each in near if not workspace.matching(each.path) and each.path.rpartition("/")[2] not in created]


def create(block: Block, document: Document) -> Fit:
    if document.source is not None:
        raise CannotPlace(f"{document.path} is ignored by git")
    if block.draft.edits or not _can_stand_alone(block, document.language):
        raise CannotPlace(f"it is part of {document.path}, which is not in the repository")
    if document.language == "go" and not new_files.package_of(block.lines):
        raise CannotPlace("it has no package line")
    return as_whole_file(block, document)


def _can_stand_alone(block: Block, language: str) -> bool:
    if block.starts_a_file or language in _NO_FIXED_START:
        return True
    drafted = outline_of_draft(block.lines, language)
    if any(each.needs_owner for each in drafted) or (language in DATA and block.is_indented):
        return False
    return bool(drafted or block.draft.path)
