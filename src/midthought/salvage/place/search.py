"""Ranks files by what they share with a block. Each file is read once and none is parsed."""

import string
from collections import defaultdict
from collections.abc import Iterable, Sequence

from midthought.core.drafts.languages import language_of_path, suits
from midthought.salvage.code.lines import is_distinctive, words
from midthought.salvage.code.repository import Repository
from midthought.salvage.thought.blocks import Block

# What is in more files than this points at none of them.
_COMMON = 40
_CANDIDATES = 6
_FAR_BEHIND = 0.15
_IN_WORDS = (string.ascii_letters + string.digits + "_").encode()
_ONLY_WORDS = bytes(byte if byte in _IN_WORDS or byte > 127 else 32 for byte in range(256))


class Search:
    def __init__(self, repository: Repository, blocks: Sequence[Block]) -> None:
        self._lines = _Postings(line for block in blocks for line in _lines_of(block))
        self._words = _Postings(word for block in blocks for word in _words_of(block))
        languages = {block.language for block in blocks}
        is_wanted: dict[tuple[str, bool], bool] = {}
        for path in repository.paths if blocks else ():
            kind = language_of_path(path), "." in path.rpartition("/")[2]
            if kind not in is_wanted:
                is_wanted[kind] = any(suits(language, path) for language in languages)
            if is_wanted[kind]:
                data = repository.read(path)
                self._lines.note(path, data.translate(None, b" \t\r").split(b"\n"))
                self._words.note(path, data.translate(_ONLY_WORDS).split())

    def candidates(self, block: Block) -> list[str]:
        votes: dict[str, float] = defaultdict(float)
        for postings, keys, worth in (
            (self._lines, _lines_of(block), 3),
            (self._words, _words_of(block), 1),
            (self._words, {_encoded(name) for name in block.names}, 6),
        ):
            for key in sorted(keys):
                for path in (paths := postings.paths.get(key, ())):
                    votes[path] += worth / len(paths)
        suited = (path for path in votes if suits(block.language, path))
        best = sorted(suited, key=lambda path: (-votes[path], path))[:_CANDIDATES]
        return [path for path in best if votes[path] >= _FAR_BEHIND * votes[best[0]]]

    def has_word(self, word: str) -> bool:
        """Whether some file may hold this word of a block."""
        return self._words.may_hold(_encoded(word))


class _Postings:
    def __init__(self, keys: Iterable[bytes]) -> None:
        self._wanted = set(keys)
        self.paths: dict[bytes, list[str]] = defaultdict(list)

    def may_hold(self, key: bytes) -> bool:
        return key in self.paths or key not in self._wanted

    def note(self, path: str, keys: list[bytes]) -> None:
        for key in self._wanted.intersection(keys):
            self.paths[key].append(path)
            if len(self.paths[key]) > _COMMON:
                self._wanted.remove(key)
                del self.paths[key]


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _lines_of(block: Block) -> set[bytes]:
    return {_encoded("".join(line.split())) for line in block.all_lines if is_distinctive(line)}


def _words_of(block: Block) -> set[bytes]:
    return {_encoded(word) for word in words([*block.all_lines, block.prose.intro]) if len(word) > 2}
