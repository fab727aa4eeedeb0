"""Calls the user's command on an event."""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from midthought.system import end_process_tree

PATIENCE_SECONDS = 30


class Hook:
    """Events reach the command in order, as JSON on its standard input: never in its command line, which a shell reads.

    It runs on a thread of its own, so that a slow command cannot delay a stop.
    """

    def __init__(self, command: str, warn: Callable[[str], None]) -> None:
        self._command, self._warn = command, warn
        self._worker = ThreadPoolExecutor(1)

    def call(self, event: str, line: str) -> None:
        self._worker.submit(self._run, event, line)

    def close(self, abandon: bool = False) -> None:
        self._worker.shutdown(cancel_futures=abandon)

    def _run(self, event: str, line: str) -> None:
        environment = os.environ | {"MIDTHOUGHT_EVENT": event}
        try:
            # Our standard output is for events alone.
            process = subprocess.Popen(
                self._command, shell=True, stdin=subprocess.PIPE, stdout=sys.stderr, env=environment
            )
        except OSError as error:
            self._warn(f"cannot run the --on-event command: {error.strerror}")
            return
        with process:
            try:
                process.communicate(f"{line}\n".encode(), PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                end_process_tree(process.pid, grace_seconds=1)
                self._warn(f"stopped the --on-event command after {PATIENCE_SECONDS} seconds")
                return
        if process.returncode:
            self._warn(f"the --on-event command exited {process.returncode}")
