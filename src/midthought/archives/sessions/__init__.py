"""Reads the files that harnesses and servers leave, as the same turns that the live judge sees.

    for session in read_sessions("runs/"):
        print(session.source, [reply.verdict for reply in session.replies])

A format is recognised by its content, and nothing is ever written beside a harness's files.
"""

import os
from collections.abc import Callable, Iterator

from midthought.archives.sessions.files import read_file, walk
from midthought.archives.sessions.model import Reply, Session, Unread, Wall
from midthought.base.errors import UsageError
lazy from midthought.archives.sessions.cut import Cut
lazy from midthought.archives.sessions.finding import find_cut, is_session_file

__all__ = ["Cut", "Reply", "Session", "Unread", "Wall", "find_cut", "is_session_file", "read_sessions"]


def read_sessions(
    *paths: str | os.PathLike[str],
    cap: int | None = None,
    window: int | None = None,
    on_unread: Callable[[Unread], None] | None = None,
) -> Iterator[Session]:
    """The judged sessions in files, folders and archives, one at a time.

    `cap` and `window` apply where a file does not record them. A file that cannot be read goes to `on_unread`. Without
    that it raises UsageError, unless it lies in a folder or an archive and shows no sign of being a session.
    """
    for path in (os.fspath(each) for each in paths):
        for file in walk(path):
            for found in [file] if isinstance(file, Unread) else read_file(file, cap, window):
                if isinstance(found, Session):
                    yield found
                elif on_unread:
                    on_unread(found)
                elif found.suspect or found.source == path:
                    raise UsageError(f"Cannot read {found.source}: {found.reason}.")
