"""Chooses the file for a block: the one that the thought names, else the one that the code itself points to."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from midthought.core.drafts.languages import suits
from midthought.salvage.code.imports import split_off
from midthought.salvage.code.lines import words
from midthought.salvage.code.outline import DATA, outline, outline_of_draft
from midthought.salvage.errors import CannotPlace, NoMatch
from midthought.salvage.place import new_files
from midthought.salvage.place.fitting import fit
from midthought.salvage.place.search import Search
from midthought.salvage.place.snippets import Fit
from midthought.salvage.place.workspace import Workspace
from midthought.salvage.thought.blocks import Block
from midthought.salvage.thought.mentions import Mentions

# Evidence counts the lines and names that bear a place out. Data and prose need more, since they are often examples.
_SOME_EVIDENCE = 0.9
_CLEAR_EVIDENCE = 2
_EVIDENCE_FOR_DATA = 3
_RIVAL = 0.9
_MOST_TRIED = 8


class Choice(NamedTuple):
    fit: Fit
    why: str


class Chooser:
    def __init__(self, blocks: Sequence[Block], workspace: Workspace, search: Search) -> None:
        self.workspace, self.search = workspace, search
        self.mentions = Mentions(blocks)

    def candidates(self, block: Block) -> list[str]:
        """The only files that are ever parsed for this block."""
        named = [path for mention in block.named_paths for path in self.workspace.matching(mention)]
        drafted = words([*block.all_lines, block.prose.intro])
        changed = (path for path in self.workspace.changed if suits(block.language, path))
        ours = sorted(((self._shared_with_drafts(drafted, path), path) for path in changed), reverse=True)[:2]
        likely = [*named[:_MOST_TRIED], *self._recent(block)[:2], *(path for _, path in ours)]
        return list(dict.fromkeys([*likely, *self.search.candidates(block)]))

    def choose(self, block: Block) -> Choice:
        """Raises `CannotPlace` unless the thought or the code points at one file."""
        existing = [path for mention in block.named_paths for path in self.workspace.matching(mention)]
        absent = [mention for mention in block.named_paths if not self.workspace.matching(mention)]
        if absent and (block.draft.path or self._is_a_file_of_its_own(block, existing)):
            return self._create(absent[0], block)
        if block.draft.path and block.named_paths[0] in existing:
            existing = block.named_paths
        elif not block.draft.path and (name := new_files.announced_name(block, self.mentions, self.workspace)):
            return self._create(name, block)
        return self._among_named(block, existing) if existing else self._unnamed(block, absent)

    def by_company(self, block: Block, *, or_recent: bool) -> Choice:
        """For new definitions that point nowhere: the file that uses them, else a file under discussion."""
        if block.named_paths or not block.language or new_files.package_of(block.lines):
            raise CannotPlace("it is meant for a file of its own, or for another one")
        users = [
            path
            for path in self.workspace.changed
            if suits(block.language, path) and self._shared_with_drafts(set(block.top_names), path)
            if not self._imports_it(block, path)
        ]
        if len(users) == 1 and new_files.suits_role(block, users[0]):
            return Choice(fit(block, self.workspace.view(users[0], block)), "new code in this file uses it")
        recent = [path for path in self._recent(block)[:3] if self._is_kin(block, path)]
        if not (or_recent and recent) or self._may_be_for_a_new_file(block):
            raise CannotPlace("nothing says which file it belongs in")
        path = max(recent, key=lambda path: len(words(block.lines) & self.workspace.view(path, block).words))
        return Choice(fit(block, self.workspace.view(path, block)), "the thought was working in this file")

    def _shared_with_drafts(self, wanted: set[str], path: str) -> int:
        return max((len(wanted & each.words) for each in self.workspace.authors(path)), default=0)

    def _may_be_for_a_new_file(self, block: Block) -> bool:
        planned = (each.path for each in self.mentions.before(block)[:1] if each.says_new)
        return any(new_files.suits_role(block, path) and not self.workspace.matching(path) for path in planned)

    def _imports_it(self, block: Block, path: str) -> bool:
        """A file whose own draft imports a name is not where that name is defined."""
        drafts = (each for each in self.workspace.authors(path) if not each.words.isdisjoint(block.top_names))
        imports = (each for draft in drafts for each in split_off(draft.lines, draft.language)[1])
        return any(each.name in block.top_names for each in imports)

    def _is_kin(self, block: Block, path: str) -> bool:
        document = self.workspace.view(path, block)
        # A part of a file may come with the imports that it needs. Any other file header begins a file of its own.
        if block.starts_a_file and (document.source is None or not block.without_imports(document)[1]):
            return False
        if block.language not in DATA:
            return new_files.suits_role(block, path)
        # `[tasks.lint]` belongs with `[tasks.test]`. Other data may as well be an example.
        drafted, present = outline_of_draft(block.lines, block.language), outline(document)
        stems = {each.name.partition(".")[0] for each in present}
        return bool(drafted) and all("." in each.name and each.name.partition(".")[0] in stems for each in drafted)

    def _is_a_file_of_its_own(self, block: Block, existing: list[str]) -> bool:
        if not block.starts_a_file or block.is_elided:
            return False
        return all(each.evidence < _CLEAR_EVIDENCE for each in self._fits(block, existing[:_MOST_TRIED])[0])

    def _among_named(self, block: Block, paths: list[str]) -> Choice:
        if len(paths) > _MOST_TRIED:
            paths = [path for path in self.search.candidates(block) if path in paths]
        fits, errors = self._fits(block, paths)
        if not fits:
            raise errors[0] if errors else CannotPlace(f"many files are named {block.named_paths[0]}")
        return Choice(self._best(fits, block), "the thought names the file")

    def _unnamed(self, block: Block, absent: list[str]) -> Choice:
        if absent and block.prose.creates and not block.is_elided:
            return self._create(absent[0], block)
        name = new_files.unspoken_name(block, self.mentions, self.workspace)
        try:
            found = self._by_evidence(block)
        except CannotPlace:
            if name:
                return self._create(name, block)
            if absent:
                raise CannotPlace(f"it is part of {absent[0]}, which is not in the repository") from None
            raise
        is_mostly_new = found.fit.evidence < 1 + len(block.keys) / 4
        return self._create(name, block) if name and is_mostly_new else found

    def _by_evidence(self, block: Block) -> Choice:
        fits, errors = self._fits(block, self.candidates(block))
        is_data = block.language in (*DATA, "markdown", "shell", "") and not (block.draft.edits or block.top_names)
        at_hand = self._recent(block)[:1]
        fits = [
            each
            for each in fits
            if each.evidence
            >= (_EVIDENCE_FOR_DATA if is_data and each.document.path not in at_hand else _SOME_EVIDENCE)
        ]
        if not fits:
            raise next(
                (each for each in errors if not isinstance(each, NoMatch)), CannotPlace("nothing says where it belongs")
            )
        return Choice(self._best(fits, block), "the code points to this file")

    def _fits(self, block: Block, paths: Iterable[str]) -> tuple[list[Fit], list[CannotPlace]]:
        fits, errors = [], []
        for path in dict.fromkeys(paths):
            try:
                fits.append(fit(block, self.workspace.view(path, block)))
            except CannotPlace as error:
                errors.append(error)
        return fits, errors

    def _best(self, fits: list[Fit], block: Block) -> Fit:
        most = max(each.evidence for each in fits)
        rivals = {each.document.path: each for each in fits if each.evidence >= _RIVAL * most}
        if len(rivals) == 1:
            return next(iter(rivals.values()))
        if latest := next((path for path in self._recent(block) if path in rivals), None):
            return rivals[latest]
        known = {path: block.words & self.workspace.view(path, block).words for path in rivals}
        for path, own in known.items():
            if all(own > other for other_path, other in known.items() if other_path != path):
                return rivals[path]
        raise CannotPlace(f"it fits {' and '.join(sorted(rivals)[:2])} equally well")

    def _recent(self, block: Block) -> list[str]:
        """The files that the thought named or showed before this block, the latest first."""
        mentions = dict.fromkeys(each.path for each in self.mentions.before(block))
        return list(dict.fromkeys(paths[0] for each in mentions if len(paths := self.workspace.matching(each)) == 1))

    def _create(self, mention: str, block: Block) -> Choice:
        repository, near = self.workspace.repository, [*self._recent(block), *self.search.candidates(block)]
        path = new_files.path_for(mention, block, self.mentions.paths, near, repository)
        why = "the thought names the file" + ("" if mention.endswith(path) else ", and its folder is inferred")
        return Choice(new_files.create(block, self.workspace.document(path)), why)
