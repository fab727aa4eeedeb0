"""Works out the path of a file that the thought creates."""

import re
from collections.abc import Sequence

from midthought.core.drafts.languages import language_of_path
from midthought.salvage.code.imports import PACKAGE
from midthought.salvage.code.lines import shared_start
from midthought.salvage.code.repository import Repository, is_absolute
from midthought.salvage.errors import CannotPlace
from midthought.salvage.thought.blocks import Block

_TEST_PATH = re.compile(r"(?:^|[/_.-])(?:tests?|spec)(?:[/_.-]|$)|[a-z0-9](?:Tests?|Spec)[/.]")
_NAMED_AFTER_CLASS = {"java": "java", "kotlin": "kt", "csharp": "cs", "scala": "scala"}
_MOST_FOLDERS_READ = 500


def is_test_path(path: str) -> bool:
    return _TEST_PATH.search(path) is not None


def suits_role(block: Block, path: str) -> bool:
    """Tests go in test files and other code does not. Rust keeps its tests beside the code."""
    is_either = block.language in ("markdown", "json", "yaml", "toml") or (block.language == "rust" and block.is_test)
    return is_either or block.is_test == is_test_path(path)


def package_of(lines: Sequence[str]) -> str:
    return next((found[1] for line in lines[:100] if (found := PACKAGE.match(line)) and found[1]), "")


def name_from_class(block: Block) -> str | None:
    suffix = _NAMED_AFTER_CLASS.get(block.language)
    return f"{block.top_names[0]}.{suffix}" if suffix and block.top_names and package_of(block.lines) else None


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
    folders = [each for each in repository.folders if each and mention.rpartition("/")[0][1:].endswith(f"/{each}")]
    if not folders or ".." in mention:
        raise CannotPlace(f"{mention} is outside the repository")
    return f"{max(folders, key=len)}/{mention.rpartition('/')[2]}"


def _folder_for(name: str, block: Block, near: Sequence[str], repository: Repository) -> str:
    language = language_of_path(name)
    kin = {
        folder: same
        for folder, paths in repository.folders.items()
        if language and (same := [path for path in paths if language_of_path(path) == language])
    }
    if package := package_of(block.lines):
        if declaring := _declaring(package, language, kin, repository):
            kin = {folder: kin[folder] for folder in declaring}
        elif language == "go":
            return "" if package == "main" else package
        elif root := _source_root(name, kin, repository):
            return f"{root}/{package.replace('.', '/')}"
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
    return [folder for folder in folders if package_in(kin[folder][0], repository).removesuffix("_test") == package]


def _source_root(name: str, kin: dict[str, list[str]], repository: Repository) -> str:
    """The folder under which packages are laid out, such as `src/main/java`."""
    for folder in sorted(kin, key=lambda folder: is_test_path(f"{folder}/") != is_test_path(name))[:20]:
        ending = "/" + package_in(kin[folder][0], repository).replace(".", "/")
        if folder.endswith(ending):
            return folder.removesuffix(ending)
    return ""


def package_in(path: str, repository: Repository) -> str:
    return package_of(repository.read(path)[:8000].decode("utf-8-sig", "replace").splitlines())
