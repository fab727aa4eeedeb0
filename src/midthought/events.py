"""Events as JSON lines, and the user's command that is called on each."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from midthought.system import end_process_tree

PATIENCE_SECONDS = 30


def event_line(event: str, message: str, details: Mapping[str, object]) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": time, "event": event, "message": message, **details})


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
            # Standard output is for events, or is the harness's.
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
