"""Whether a run left anything on disk."""

import os
from contextlib import suppress
from pathlib import Path

# File times come from a coarser clock than ours.
_CLOCK_SLACK_SECONDS = 0.02


def changed_since(folder: Path, started: float) -> bool:
    """A folder's own time counts too, since that is the only trace of a deleted file."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for name in (".", *files):
            with suppress(OSError):
                if Path(parent, name).lstat().st_mtime >= started - _CLOCK_SLACK_SECONDS:
                    return True
    return False
