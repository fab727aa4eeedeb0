"""The process that `watch --pid` may stop."""

import os

import psutil

from midthought.base.errors import UsageError
from midthought.base.system import end_process_tree

_GRACE_SECONDS = 5


class WatchedProcess:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        if pid == os.getpid() or pid in (parent.pid for parent in psutil.Process().parents()):
            raise UsageError(f"Stopping process {pid} would stop this watch too: give the harness's own process id.")
        try:
            self._process = psutil.Process(pid)
            self.started: float = self._process.create_time()
        except psutil.Error, OverflowError:
            raise UsageError(f"There is no process {pid}: start the harness first, and pass its id.") from None

    @property
    def alive(self) -> bool:
        """False too once another process has taken the number."""
        try:
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def stop(self) -> bool:
        """Ends it and its descendants, and says whether that worked."""
        if self.alive:
            end_process_tree(self.pid, _GRACE_SECONDS)
        return not self.alive
