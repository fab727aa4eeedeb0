"""A path that leads to a private file while the command runs, and to the user's own afterwards.

It is for a path that the harness repeats in a command for later, when the private file is gone.
"""

import time
from contextlib import suppress
from pathlib import Path
lazy import secrets

from midthought.base.system import state_folder

_SECONDS_KEPT = 30 * 86_400


class LastingLink:
    def __init__(self) -> None:
        self._path = state_folder().absolute() / "links" / f"{secrets.token_hex(4)}.json"

    def lead_to(self, target: str | Path) -> str:
        """The link's path, or the target's where no link can be made."""
        with suppress(OSError):
            self._path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(exist_ok=True)
            self._path.unlink(missing_ok=True)
            self._path.symlink_to(target)
            return str(self._path)
        return str(target)

    def release(self, own: Path | None) -> None:
        """With no file of the user's, it is left as an empty JSON object."""
        if not self._path.is_symlink():
            return
        self._path.unlink()
        if own:
            self.lead_to(own.resolve())
        else:
            self._path.write_text("{}")
        for old in self._path.parent.iterdir():
            with suppress(FileNotFoundError):  # another run was first
                if old.lstat().st_mtime < time.time() - _SECONDS_KEPT:
                    old.unlink()
