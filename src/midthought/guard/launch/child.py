"""The harness's process. It shares our terminal and process group, so keys and job control work as without us."""

import asyncio
import subprocess
from collections.abc import Callable

from midthought.base import system
from midthought.base.errors import UsageError
from midthought.harnesses import Invocation

GRACE_SECONDS = 5.0


class Child:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping: asyncio.Future[None] | None = None
        self.signal: int | None = None
        """The last one with which someone else asked it to end."""

    async def run(self, invocation: Invocation, scratch: str, tidy_up: Callable[[], None]) -> int:
        """Its return code. We outlive it whatever signal comes, so that it has its guard until it exits."""
        with system.catching_stop_signals(self._pass_on):
            self._process = _start(invocation)
            with system.killed_with_us(self._process.pid, scratch, tidy_up):
                returncode = await asyncio.to_thread(self._process.wait)
            if self._stopping:
                await self._stopping
        return returncode

    def stop(self) -> None:
        """End it, with everything that it started."""
        if self._process and self._process.returncode is None and not self._stopping:
            ending = asyncio.to_thread(system.end_process_tree, self._process.pid, GRACE_SECONDS)
            self._stopping = asyncio.ensure_future(ending)

    def _pass_on(self, number: int) -> None:
        self.signal = number
        # A second Ctrl-C means "quit now" to most harnesses, so one from the keyboard must not be sent again.
        if self._process and not system.came_from_keyboard(number):
            self._process.send_signal(number)


def _start(invocation: Invocation) -> subprocess.Popen[bytes]:
    command = [invocation.executable(), *invocation.argv[1:]]
    try:
        # Descriptors from the shell, such as `<(...)`, are the command's. Python's own are not inherited.
        return subprocess.Popen(command, env=invocation.env, cwd=invocation.cwd, close_fds=False)
    except OSError as error:
        raise UsageError(f"`{invocation.argv[0]}` cannot be run: {error.strerror}.") from None
