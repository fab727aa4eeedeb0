"""Decides whether a block is a new file, and works out its name and folder."""

import re
from collections.abc import Sequence

from midthought.core.drafts.languages import language_of_path
from midthought.salvage.code.document import Document
from midthought.salvage.code.imports import PACKAGE
from midthought.salvage.code.lines import shared_start
from midthought.salvage.code.outline import DATA, outline_of_draft
from midthought.salvage.code.repository import Repository, is_absolute
from midthought.salvage.errors import CannotPlace
from midthought.salvage.place.fitting import as_whole_file
from midthought.salvage.place.snippets import Fit
from midthought.salvage.place.workspace import Workspace
from midthought.salvage.thought.blocks import Block
from midthought.salvage.thought.mentions import Mention, Mentions

_TEST_PATH = re.compile(r"(?:^|[/_.-])(?:tests?|spec)(?:[/_.-]|$)|[a-z0-9](?:Tests?|Spec)[/.]")
_NO_FIXED_START = ("markdown", "sql", "css", "html", "text", "docker", "shell")
_MOST_FOLDERS_READ = 500


def is_test_path(path: str) -> bool:
    return _TEST_PATH.search(path) is not None


def suits_role(block: Block, path: str) -> bool:
    """Tests go in test files and other code does not. Rust keeps its tests beside the code."""
    is_either = block.language in ("markdown", "json", "yaml", "toml") or (block.language == "rust" and block.is_test)
    return is_either or block.is_test == is_test_path(path)


def package_of(lines: Sequence[str]) -> str:
    return next((found[1] for line in lines[:100] if (found := PACKAGE.match(line)) and found[1]), "")


def announced_name(block: Block, mentions: Mentions, workspace: Workspace) -> str | None:
    """A file that is named after what the block defines, and that the thought says is new or the block begins."""
    stems = {name.replace("_", "").lower() for name in block.top_names}
    for mention in _absent_files(block, mentions, workspace):
        stem = re.sub(r"[_-]", "", mention.path.rpartition("/")[2].partition(".")[0]).lower()
        if stem in stems and (block.starts_a_file or mention.says_new):
            return mention.path
    return None


def unspoken_name(block: Block, mentions: Mentions, workspace: Workspace) -> str | None:
    """For a whole file with no name right above it: a file that the thought has said is new."""
    absent = _absent_files(block, mentions, workspace) if block.starts_a_file else []
    return next((each.path for each in absent if each.says_new and suits_role(block, each.path)), None)


def _absent_files(block: Block, mentions: Mentions, workspace: Workspace) -> list[Mention]:
    if block.is_elided or block.is_indented or not block.language or len(block.keys) < 3:
        return []
    created = {path.rpartition("/")[2] for path, each in workspace.changed.items() if each.source is None}
    near = mentions.before(block)
    return [each for each in near if not workspace.matching(each.path) and each.path.rpartition("/")[2] not in created]


def create(block: Block, document: Document) -> Fit:
    if document.source is not None:
        raise CannotPlace(f"{document.path} is ignored by git")
    if block.draft.edits or not _can_stand_alone(block, document.language):
        raise CannotPlace(f"it is part of {document.path}, which is not in the repository")
    if document.language in (*DATA, "text") and not (block.prose.changes or block.draft.path):
        raise CannotPlace(f"{document.path} may be an example: the thought does not say that it writes it")
    if document.language == "go" and not package_of(block.lines):
        raise CannotPlace("it has no package line")
    return as_whole_file(block, document)


def _can_stand_alone(block: Block, language: str) -> bool:
    if block.starts_a_file or language in _NO_FIXED_START:
        return True
    drafted = outline_of_draft(block.lines, language)
    if any(each.needs_owner for each in drafted) or (language in DATA and block.is_indented):
        return False
    return bool(drafted or block.draft.path)


def path_for(mention: str, block: Block, mentions: Sequence[str], near: Sequence[str], repository: Repository) -> str:
    """`mentions` are all the paths in the thought; `near` are the files that the block has most to do with."""
    fuller = [each for each in mentions if each.endswith(f"/{mention}") and ".." not in each]
    mention = max(fuller, key=len) if fuller and not is_absolute(mention) else mention
    if is_absolute(mention):
        return _inside(mention, mentions, repository)
    folder, _, name = mention.rpartition("/")
    if folder and folder not in repository.folders and ".." not in folder:
        endings = [each for each in repository.folders if each.endswith(f"/{folder}")]
        nearest = max(endings, key=lambda each: shared_start(each, near[0] if near else ""), default=folder)
        return f"{nearest}/{name}"
    is_exact = folder or block.draft.whole_file
    return mention if is_exact else f"{_folder_for(name, block, near, repository)}/{name}".removeprefix("/")


def _inside(mention: str, mentions: Sequence[str], repository: Repository) -> str:
    """The model may have worked in a sandbox. Its root shows in a path to a file or a folder that exists here."""
    roots = [f"{repository.root.as_posix()}/"]
    roots += [each.removesuffix(path) for each in mentions if is_absolute(each) for path in repository.matching(each)]
    for root in roots:
        if mention.startswith(root) and root != "/":
            return mention.removeprefix(root)
    raise CannotPlace(f"{mention} is outside the repository")


def _folder_for(name: str, block: Block, near: Sequence[str], repository: Repository) -> str:
    language = language_of_path(name)
    kin = {
        folder: same
        for folder, paths in repository.folders.items()
        if language and (same := [path for path in paths if language_of_path(path) == language])
    }
    if package := package_of(block.lines):
        kin = {folder: kin[folder] for folder in _declaring(package, language, kin, repository)}
        if not kin:
            raise CannotPlace(f"nothing says which folder the package {package} is in")
    elif language in ("markdown", "toml", "yaml", "text", "make", "docker", "") and not _is_numbered(name):
        return ""
    homes = [path.rpartition("/")[0] for path in near]

    def rank(folder: str) -> tuple[bool, bool, int, int]:
        names = [path.rpartition("/")[2] for path in kin[folder]]
        in_role = any(is_test_path(path) == is_test_path(name) for path in kin[folder]) or language == "go"
        in_series = _is_numbered(name) and any(map(_is_numbered, names))
        alike = max(shared_start(name[::-1], each[::-1]) for each in names)
        return in_series, in_role, -homes.index(folder) if folder in homes else -len(homes), alike

    return max(sorted(kin), key=rank, default="")


def _is_numbered(name: str) -> bool:
    return re.match(r"V?\d+[_-]", name) is not None


def _declaring(package: str, language: str, kin: dict[str, list[str]], repository: Repository) -> list[str]:
    if language != "go":
        return [folder for folder in kin if f"/{folder}".endswith("/" + package.replace(".", "/"))]
    package = package.removesuffix("_test")
    folders = sorted(kin, key=lambda folder: not folder.endswith(package))[:_MOST_FOLDERS_READ]
    return [folder for folder in folders if _package_in(kin[folder][0], repository).removesuffix("_test") == package]


def _package_in(path: str, repository: Repository) -> str:
    return package_of(repository.read(path)[:8000].decode("utf-8-sig", "replace").splitlines())
