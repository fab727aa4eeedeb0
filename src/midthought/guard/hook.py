"""Events as JSON lines, and the user's command that is called on each."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import IO, Any

from midthought.base.system import end_process_tree

PATIENCE_SECONDS = 30
_MOST_BYTES_QUOTED = 500


def event_line(event: str, message: str, details: Mapping[str, object]) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": time, "event": event, "message": message, **details})


class Hook:
    """Events reach the command in order, as JSON on its standard input: never in its command line, which a shell reads.

    It runs on a thread of its own, so that a slow command cannot delay a stop.
    """

    def __init__(self, command: str, warn: Callable[[str], None], quiet: bool = False) -> None:
        """With `quiet`, what the command prints goes to `warn`, and not to the terminal."""
        self._command, self._warn, self._quiet = command, warn, quiet
        self._worker = ThreadPoolExecutor(1)

    def call(self, event: str, line: str) -> None:
        self._worker.submit(self._run_quietly if self._quiet else self._run, event, line)

    def close(self, abandon: bool = False) -> None:
        self._worker.shutdown(cancel_futures=abandon)

    def _run_quietly(self, event: str, line: str) -> None:
        with tempfile.TemporaryFile() as output:
            self._run(event, line, output)
            output.seek(0)
            if printed := output.read(_MOST_BYTES_QUOTED).decode(errors="replace").strip():
                self._warn(f"the --on-event command printed: {printed}")

    def _run(self, event: str, line: str, output: IO[Any] | None = None) -> None:
        environment = os.environ | {"MIDTHOUGHT_EVENT": event}
        try:
            # Standard output is for events, or is the harness's.
            process = subprocess.Popen(
                self._command,
                shell=True,
                stdin=subprocess.PIPE,
                stdout=output or sys.stderr,
                stderr=output,
                env=environment,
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
