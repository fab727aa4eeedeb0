"""Starts a server in a home of its own, and reads its CPU time and memory."""

import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

MIDTHOUGHT = (sys.executable, "-m", "midthought")
_START_SECONDS = 180


@dataclass
class Server:
    port: int
    process: psutil.Process
    home: Path
    headers: Callable[[str], dict[str, str]] = field(default=lambda wire: {})

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def cpu_seconds(self) -> float:
        """From each process's CPU clock, which is far finer than the ticks in /proc."""
        return sum(time.clock_gettime(~each.pid << 3 | 2) for each in self._family())

    def megabytes(self) -> float:
        return sum(each.memory_info().rss for each in self._family()) / 2**20

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 2**10

    def _family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]


Command = Callable[[int, Path], Sequence[object]]
"""Given a port and a home folder."""


@contextmanager
def started(command: Command, limits: dict[int, int] | None = None, **variables: str) -> Iterator[Server]:
    """`limits` are soft resource limits."""

    def set_limits() -> None:
        for kind, soft in (limits or {}).items():
            resource.setrlimit(kind, (soft, resource.getrlimit(kind)[1]))

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as log:
        env = {"PATH": os.environ["PATH"], "HOME": home, "MIDTHOUGHT_HOME": home, "LANG": "C.UTF-8"} | variables
        argv = [str(word) for word in command(port, Path(home))]
        child = subprocess.Popen(argv, env=env, stdout=log, stderr=log, start_new_session=True, preexec_fn=set_limits)
        try:
            if not _listens(port, child):
                log.seek(0)
                sys.exit(f"{argv[0]} did not start:\n{log.read().decode(errors='replace')[-1000:]}")
            yield Server(port, psutil.Process(child.pid), Path(home))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def guard(upstream: str, *options: str) -> Command:
    return lambda port, _: (*MIDTHOUGHT, "serve", "--upstream", upstream, "--port", port, *options)


def _listens(port: int, child: subprocess.Popen[bytes]) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while child.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        time.sleep(0.05)
    return False
