"""Tells the stall alarm when the run's working directory changes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from midthought.guard.stalls import Stalls
from midthought.journal.store import state_folder
from midthought.settings import Settings
from midthought.stall import Workspace, output_files

_LOOK_SECONDS = 30


class WorkspaceMonitor:
    def __init__(self, settings: Settings, folder: Path, ticks: bool) -> None:
        """Without `ticks`, time counts only while turns keep coming: someone at a keyboard may just be away."""
        self._workspace = Workspace(folder, ignore=[state_folder(), *output_files()])
        self._ticks = ticks
        self._wanted = asyncio.Event()
        self.stalls = Stalls(settings, sees_workspace=self._workspace.visible)

    def look_soon(self) -> None:
        """A request usually means that a tool has just run."""
        self._wanted.set()

    def wrote(self) -> bool:
        """Whether the run changed a file. Where the folder is too large to look at, its calls tell."""
        changed = self._workspace.changed_files()
        return self.stalls.saw_a_write if changed is None else changed > 0

    @asynccontextmanager
    async def watched(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            task.cancel()

    async def _watch(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _LOOK_SECONDS)
            self._wanted.clear()
            if await asyncio.to_thread(self._workspace.changed):
                self.stalls.progressed()
            elif self._ticks:
                self.stalls.tick()
