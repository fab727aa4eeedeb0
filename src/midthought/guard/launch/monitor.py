"""Tells the stall alarm when the run's working directory changes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from midthought.guard.live.stalls import Stalls
from midthought.guard.stall import Workspace

_LOOK_SECONDS = 30


class WorkspaceMonitor:
    def __init__(self, workspace: Workspace, stalls: Stalls, ticks: bool) -> None:
        """Without `ticks`, time counts only while turns keep coming: someone at a keyboard may just be away."""
        self._workspace = workspace
        self._stalls = stalls
        self._ticks = ticks
        self._wanted = asyncio.Event()

    def look_soon(self) -> None:
        """Asks for a look now, since a request usually means that a tool has just run."""
        self._wanted.set()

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
                self._stalls.progressed()
            elif self._ticks:
                self._stalls.tick()
