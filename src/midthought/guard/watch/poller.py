"""The loop behind `watch`: it has the clock, and polls the files, the workspace and the process."""

import time
from collections.abc import Callable, Iterator

from midthought.archives.sessions.following import Follower
from midthought.archives.sessions.model import Unread
from midthought.guard.stall import Workspace
from midthought.guard.watch.process import WatchedProcess
from midthought.guard.watch.watcher import Event, Watcher

_POLL_SECONDS = 0.25
_WORKSPACE_SHARE = 0.02
"""Of one core. A large workspace is looked at less often."""


class Poller:
    def __init__(
        self, follower: Follower, watcher: Watcher, workspace: Workspace | None, process: WatchedProcess | None
    ) -> None:
        self._follower, self._watcher = follower, watcher
        self._workspace, self._process = workspace, process
        self._look_at = 0.0

    def events(self, on_ready: Callable[[], None]) -> Iterator[Event]:
        """Until the process has ended, or for ever. From `on_ready` on, whatever is written counts as new."""
        yield from self._poll()
        on_ready()
        while self._process is None or self._process.alive:
            time.sleep(_POLL_SECONDS)
            yield from self._poll()
            if self._process:  # only then is silence known not to be idleness
                self._look_at_workspace()
                yield from self._watcher.tick(time.monotonic())
        for _ in range(2):  # the last reply is reported once its file has settled
            yield from self._poll(thorough=True)

    def _poll(self, thorough: bool = False) -> Iterator[Event]:
        for found in self._follower.poll(thorough):
            if isinstance(found, Unread):
                yield Event("unread", f"{found.source}: {found.reason}", {"file": found.source})
            else:
                self._look_at_workspace()
                yield from self._watcher.update(found, time.monotonic())

    def _look_at_workspace(self) -> None:
        now, began = time.monotonic(), time.process_time()
        if self._workspace and now >= self._look_at:
            if self._workspace.changed():
                self._watcher.progressed(now)
            self._look_at = now + (time.process_time() - began) / _WORKSPACE_SHARE
