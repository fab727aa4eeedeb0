"""The files that a scan will read."""

import os
import stat
from collections.abc import Sequence

from midthought.archives.sessions.files import STDIN, walk
from midthought.archives.sessions.model import Unread

_COST_OF_OPENING = 100_000
_PACKED_SUFFIXES = (".gz", ".tgz", ".xz", ".txz", ".zst", ".bz2", ".eval")
_COST_OF_A_PACKED_BYTE = 30
_OWN_DESCRIPTORS = ("/dev/fd/", "/dev/stdin")


class Files:
    """The files under some paths. One that two paths lead to is read once."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self.roots: dict[str, str] = {}
        """Each file, and the path under which it was found."""
        self.costs: dict[str, int | None] = {}
        """A guess at each file's reading time, as `workers.read_files` takes it."""
        self.unread: list[Unread] = []
        self.bytes = 0
        self._seen: set[tuple[int, int]] = set()
        for path in paths:
            for file in walk(path):
                if isinstance(file, Unread):
                    self.unread.append(file)
                else:
                    self._add(file, path)

    def _add(self, file: str, root: str) -> None:
        try:
            status = os.stat(file)  # noqa: PTH116
        except OSError:
            self.roots[file], self.costs[file] = root, None  # reading it gives the reason
            return
        if (status.st_dev, status.st_ino) in self._seen and status.st_nlink == 1:
            return
        self._seen.add((status.st_dev, status.st_ino))
        self.bytes += status.st_size
        self.roots[file], self.costs[file] = root, _cost(file, status)


def _cost(file: str, status: os.stat_result) -> int | None:
    if file == STDIN or file.startswith(_OWN_DESCRIPTORS) or not stat.S_ISREG(status.st_mode):
        return None
    per_byte = _COST_OF_A_PACKED_BYTE if file.endswith(_PACKED_SUFFIXES) else 1
    return _COST_OF_OPENING + per_byte * status.st_size
