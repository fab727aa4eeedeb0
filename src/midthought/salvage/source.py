"""The thought that `salvage` is given, and what its session says about it."""

from collections.abc import Sequence
from typing import NamedTuple

lazy from midthought.archives.sessions.source import read_source as cut_or_text


class Source(NamedTuple):
    thought: str
    written_later: Sequence[str] = ()
    description: str = ""
    cut_at: float | None = None
    """Seconds since the epoch."""
    can_be_resumed: bool = True


def read_source(source: str) -> Source:

    cut = cut_or_text(source)
    if isinstance(cut, str):
        return Source(cut, can_be_resumed=bool(cut.strip()))
    recovered = "; the session recovered from it, so its work may be done" * cut.recovered
    description = f"Cut {cut.id} ({cut.verdict}), with a thought of {len(cut.thought):,} characters{recovered}."
    written = [_relative(path, cut.directory) for path in cut.written_after]
    return Source(cut.thought, written, description, cut.reply.ended, cut.can_be_resumed)


def _relative(path: str, directory: str | None) -> str:
    return path.replace("\\", "/").removeprefix(directory.replace("\\", "/").rstrip("/") + "/") if directory else path
