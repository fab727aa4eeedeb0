"""The files on disk, read only, and the rule for which paths a thought may choose."""

import os
import re
import subprocess
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from midthought.base.errors import UsageError
from midthought.salvage.code.document import Document
from midthought.salvage.errors import CannotPlace

LARGEST_FILE = 1_000_000
_NOT_SOURCE = ("node_modules", "__pycache__", "venv", "target")
# Windows and macOS reach .git by other spellings too: another case, a short name, a trailing dot.
_GIT = re.compile(r"\.git[. ]*|git~\d+", re.IGNORECASE)
_UNPORTABLE = re.compile(r'[<>:"|?*\\]')


class Repository:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise UsageError(f"{root} is not a directory. Give the project's folder with --repo.")
        self.root = root.resolve()
        self._documents: dict[str, Document] = {}

    @cached_property
    def paths(self) -> list[str]:
        """Every file that git does not ignore."""
        return sorted(set(self._listed_by_git() or self._walked()))

    @cached_property
    def folders(self) -> dict[str, list[str]]:
        """The files directly in each folder. The root is the empty string."""
        folders: dict[str, list[str]] = defaultdict(list)
        for path in self.paths:
            folders[folder := path.rpartition("/")[0]].append(path)
            while folder and (folder := folder.rpartition("/")[0]) not in folders:
                folders[folder] = []
        return dict(folders)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for path in self.paths:
            by_name[path.rpartition("/")[2]].append(path)
        return by_name

    def matching(self, mention: str) -> list[str]:
        """The files that a mention can mean: `a.py` any file of that name, `/sandbox/src/a.py` the file `src/a.py`."""
        same_name = self._by_name.get(mention.rpartition("/")[2], [])
        if is_absolute(mention):
            return sorted((path for path in same_name if mention.endswith(f"/{path}")), key=len)[-1:]
        if "/" in mention and mention in same_name:
            return [mention]
        return [path for path in same_name if f"/{path}".endswith(f"/{mention}")]

    def read(self, path: str) -> bytes:
        """Nothing for a link, a binary file, or one that is too large or cannot be read."""
        file = self.root / path
        with suppress(OSError):
            if not file.is_symlink() and file.is_file() and file.stat().st_size <= LARGEST_FILE:
                data = file.read_bytes()
                return b"" if b"\0" in data else data
        return b""

    def document(self, path: str) -> Document:
        """The file as it is on disk; an empty, new document if there is none."""
        if path not in self._documents:
            self.require_safe(path)
            file, data = self.root / path, self.read(path)
            if file.exists() and not data and (not file.is_file() or file.stat().st_size):
                raise CannotPlace(f"{path} is not a readable text file of at most {LARGEST_FILE:,} bytes")
            source = data.decode(errors="surrogateescape") if file.exists() else None
            self._documents[path] = Document.of(path, source)
        return self._documents[path]

    def require_safe(self, path: str) -> None:
        parts = path.split("/")
        if is_absolute(path) or ".." in parts:
            raise CannotPlace(f"{path} is outside the repository")
        if any(_GIT.fullmatch(part) for part in parts):
            raise CannotPlace(f"{path} is inside .git")
        odd = not path.isprintable() or _UNPORTABLE.search(path) or len(path) > 500
        if odd or any(part in ("", ".") or part != part.strip() or len(part.encode()) > 255 for part in parts):
            raise CannotPlace(f"{path[:100]!r} is not a usable path")
        steps = [self.root.joinpath(*parts[: count + 1]) for count in range(len(parts))]
        try:
            if any(step.is_symlink() for step in steps) or not steps[-1].resolve().is_relative_to(self.root):
                raise CannotPlace(f"{path} goes through a symbolic link")
            if any(step.is_file() for step in steps[:-1]):
                raise CannotPlace(f"{path} goes through a file")
        except OSError as error:
            raise CannotPlace(f"{path} cannot be reached: {error.strerror}") from None

    def changed_since(self, path: str, moment: float) -> bool:
        """A checkout gives every file a new time, so a file that is as it was committed goes by that commit."""
        file = self.root / path
        if not file.exists() or file.stat().st_mtime <= moment:
            return False
        committed = self._git("log", "-1", "--format=%ct", "--", path).strip()
        return (
            not committed.isdigit() or int(committed) > moment or bool(self._git("status", "--porcelain", "--", path))
        )

    def differs_from_its_commit(self, path: str) -> bool:
        return b"M" in self._git("status", "--porcelain", "--", path)[:2].replace(b"AM", b"")

    def _listed_by_git(self) -> list[str]:
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return [os.fsdecode(path) for path in listed.split(b"\0") if path and not path.endswith(b"/")]

    def _git(self, *arguments: str) -> bytes:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
        with suppress(OSError):
            return subprocess.run(command, cwd=self.root, capture_output=True, check=False).stdout
        return b""

    def _walked(self) -> list[str]:
        paths: list[str] = []
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name == ".github" or not (name[0] == "." or name in _NOT_SOURCE)]
            prefix = Path(folder).relative_to(self.root).as_posix()
            paths += (f"{prefix}/{name}".removeprefix("./") for name in names)
        return paths


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or path[1:2] == ":"
