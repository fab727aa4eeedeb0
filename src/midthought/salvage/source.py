"""The thought that `salvage` is given, and what its session says about it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from midthought.salvage.code.repository import Repository
lazy from midthought.archives.sessions.source import read_source as cut_or_text

# Some file systems round times to this many seconds.
_CLOCK_STEP = 2


class Source(NamedTuple):
    thought: str
    written_later: Sequence[str] = ()
    description: str = ""
    cut_at: float | None = None
    """Seconds since the epoch."""
    saved_at: float | None = None
    """For a text file, the latest that the cut can have been."""
    can_be_resumed: bool = True

    def later_work(self, path: str, repository: Repository) -> str | None:
        """Why a patch to this file may undo work that was done after the cut."""
        if self.cut_at:
            return f"{path} changed after the cut" if repository.changed_since(path, self.cut_at) else None
        if self.saved_at and repository.changed_since(path, self.saved_at + _CLOCK_STEP):
            return f"{path} changed after the thought was saved"
        if repository.differs_from_its_commit(path):
            return f"{path} has uncommitted changes that may be newer than the thought"
        return None


def read_source(source: str) -> Source:
    cut = cut_or_text(source)
    if isinstance(cut, str):
        saved_at = Path(source).stat().st_mtime if source != "-" and Path(source).is_file() else None
        return Source(cut, saved_at=saved_at, can_be_resumed=bool(cut.strip()))
    description = f"Cut {cut.id} ({cut.verdict}), with a thought of {len(cut.thought):,} characters"
    description += "; the session recovered from it, so its work may be done." if cut.recovered else "."
    written = [_relative(path, cut.directory) for path in cut.written_after]
    return Source(cut.thought, written, description, cut.reply.ended, can_be_resumed=cut.can_be_resumed)


def _relative(path: str, directory: str | None) -> str:
    return path.replace("\\", "/").removeprefix(directory.replace("\\", "/").rstrip("/") + "/") if directory else path
