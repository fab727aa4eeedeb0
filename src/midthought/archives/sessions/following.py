"""Follows files as they grow. It polls, because change notices do not cross containers' or network mounts."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from midthought.archives.sessions.files import walk
from midthought.archives.sessions.followed_file import FollowedFile, Stamp, Update, stamp_of
from midthought.archives.sessions.model import Unread
from midthought.archives.sessions.reader import NotASessionError, UnreadableError

_ACTIVE_SECONDS = 900
_WALK_SHARE = 0.005
"""Of one core. A large tree is searched for new files less often."""
_LONGEST_WALK_PAUSE = 30


class Follower:
    def __init__(self, paths: Sequence[str], since: float) -> None:
        """A path need not exist yet. A text file that is older than `since` is not opened until it changes."""
        self._paths = paths
        self._files: dict[str, FollowedFile] = {}
        self._reported: set[Unread] = set()
        self._walk_at = 0.0
        for path in self._walk():
            if stamp := stamp_of(path):
                file = self._files[path] = FollowedFile(path, old_bytes=stamp[1])
                if stamp[2] < since * 1e9 and not _is_database(file):
                    file.stamps = (stamp,)

    def poll(self, thorough: bool = False) -> Iterator[Update | Unread]:
        """What changed since the last poll. Recently active files are looked at each time, and the rest in turn."""
        now, began = time.monotonic(), time.process_time()
        if walking := thorough or now >= self._walk_at:
            self._find_files()
        due = [file for file in self._files.values() if (walking or now < file.active_until) and not file.foreign]
        changed = [(file, stamps) for file in due if (stamps := file.look()) != file.stamps or file.unsettled]
        if walking:
            self._walk_at = now + min((time.process_time() - began) / _WALK_SHARE, _LONGEST_WALK_PAUSE)
        for file, stamps in changed:
            file.active_until = now + _ACTIVE_SECONDS
            yield from self._read(file, stamps)

    def _find_files(self) -> None:
        known, self._files = self._files, {}
        for path in dict.fromkeys(self._walk()):
            self._files[path] = known.pop(path) if path in known else FollowedFile(path)
        moved = {file.stamps[0]: file for file in known.values() if file.stamps and file.stamps[0]}
        for path, file in self._files.items() if moved else ():
            if not file.stamps and (stamp := stamp_of(path)) in moved:  # renamed, so none of it is new
                self._files[path] = moved.pop(stamp)
                self._files[path].path = path

    def _read(self, file: FollowedFile, stamps: tuple[Stamp | None, ...]) -> Iterator[Update | Unread]:
        try:
            for found in file.settle() if stamps == file.stamps else file.read():
                if isinstance(found, Update):
                    found.session.file = found.session.source = file.path
                    yield found
                elif found.suspect or file.path in self._paths:
                    yield from self._once(found)
            file.stamps = stamps
        except FileNotFoundError:
            file.stamps = stamps
        except NotASessionError as error:
            file.stamps = () if Path(f"{file.path}-wal").exists() else stamps  # its tables may be on their way
            if file.foreign and file.path in self._paths:
                yield from self._once(Unread(file.path, str(error)))
        except UnreadableError as error:  # a lock may pass, so the next poll tries again
            yield from self._once(Unread(file.path, str(error)))
        except OSError as error:
            yield from self._once(Unread(file.path, error.strerror or str(error)))

    def _once(self, problem: Unread) -> Iterator[Unread]:
        if problem not in self._reported:
            self._reported.add(problem)
            yield problem

    def _walk(self) -> Iterator[str]:
        """Only regular files, since opening a pipe would block."""
        paths = [path for path in self._paths if Path(path).is_dir() or Path(path).is_file()]
        return (file for path in paths for file in walk(path) if isinstance(file, str))


def _is_database(file: FollowedFile) -> bool:
    try:
        return file.is_database()
    except OSError:
        return False
