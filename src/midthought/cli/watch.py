import sys
import time
from datetime import datetime
from pathlib import Path

import click

from midthought.archives.sessions import index
from midthought.archives.sessions.following import Follower
from midthought.base.errors import UsageError
from midthought.base.system import state_folder
from midthought.cli.options import settings_options
from midthought.cli.terminal import one_line
from midthought.guard.hook import Hook, event_line
from midthought.guard.stall import StallAlarm, StallLimits, Workspace, output_files
from midthought.guard.watch.poller import Poller
from midthought.guard.watch.process import WatchedProcess
from midthought.guard.watch.watcher import Event, Watcher
from midthought.settings import Settings


@click.command("watch")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(readable=False))
@click.option("--pid", type=click.IntRange(2), metavar="N", help="Stop this process if it loops; end when it ends.")
@click.option("--max-loops", type=click.IntRange(1), default=2, metavar="N", help="Loops before a stop. Default: 2.")
@click.option("--on-event", metavar="COMMAND", help="A shell command that gets each event as JSON on standard input.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON lines on a terminal too.")
@click.option("--from-start", is_flag=True, help="Also report what the files already hold.")
@click.option("--cap", type=click.IntRange(1), metavar="N", help="The output cap, where files do not record it.")
@click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Judge progress by changes in this folder, and not by tool calls.",
)
@settings_options(("window", "stall_tokens", "stall_minutes", "stall_repeats", "stop_on_stall"))
def command(
    paths: tuple[str, ...],
    pid: int | None,
    max_loops: int,
    on_event: str | None,
    as_json: bool,
    from_start: bool,
    cap: int | None,
    workspace: Path | None,
    settings: Settings,
) -> None:
    """Follow live session files, and report each cut and each stall as it happens.

    A PATH is a session file, a database, or a folder in which they appear. Exits 4 after it has stopped the
    process, or on a stall with --stop-on-stall.

    \b
    Example:
      pi -p "Fix the failing test" &
      midthought watch ~/.pi/agent/sessions --pid $!
    """
    if "-" in paths:
        raise UsageError("watch follows files: send the stream to one with `tee`, and name that.")
    process = WatchedProcess(pid) if pid else None
    began = process.started if process else time.time()
    folder = _workspace(workspace, [*map(Path, paths), *output_files(), *output_files(pid)]) if workspace else None
    alarm = StallAlarm(StallLimits.of(settings), sees_workspace=folder is not None)
    watcher = Watcher(alarm, began, from_start, cap, settings.window)
    poller = Poller(Follower(paths, 0 if from_start else began), watcher, folder, process)
    with _Output(as_json or not sys.stdout.isatty(), on_event) as output:
        for event in poller.events(on_ready=lambda: _announce(paths)):
            output.emit(event)
            if process and watcher.loops >= max_loops and process.alive:
                _stop(output, process, "loops", f"{watcher.loops} looping replies")
            if event.event == "stall" and settings.stop_on_stall and (event.is_live or not process):
                _stop(output, process, "stall", "a stall")


def _announce(paths: tuple[str, ...]) -> None:
    _warn("watching " + ", ".join(path if Path(path).exists() else f"{path} (not there yet)" for path in paths))


def _workspace(folder: Path, ignore: list[Path]) -> Workspace:
    workspace = Workspace(folder, ignore=[state_folder(), *ignore])
    if not workspace.visible:
        raise UsageError(f"{folder} has too many files to watch: name a smaller folder, or leave --workspace out.")
    return workspace


class _Output:
    def __init__(self, as_json: bool, command: str | None) -> None:
        self._as_json = as_json
        self._hook = Hook(command, _warn) if command else None

    def __enter__(self) -> _Output:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._hook:
            self._hook.close(abandon=kind is KeyboardInterrupt)
        if kind is KeyboardInterrupt:
            sys.exit(130)

    def emit(self, event: Event) -> None:
        if event.entry and (warning := index.remember([event.entry])):
            _warn(warning)
        line = event_line(event.event, event.message, event.details)
        click.echo(line if self._as_json else one_line(f"{datetime.now():%H:%M:%S} {event.event:6} {event.message}"))
        if self._hook:
            self._hook.call(event.event, line)


def _stop(output: _Output, process: WatchedProcess | None, reason: str, cause: str) -> None:
    if process and not process.stop():
        raise UsageError(f"Could not stop process {process.pid} after {cause}: run watch as the user who owns it.")
    message = f"stopped process {process.pid} after {cause}" if process else f"ending after {cause}"
    output.emit(Event("stop", message, {"reason": reason, "pid": process and process.pid}))
    sys.exit(4)


def _warn(message: str) -> None:
    click.echo(f"midthought: {one_line(message)}", err=True)
