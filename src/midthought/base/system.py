"""Every call that differs between operating systems."""

import os
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn
lazy import asyncio
lazy import ctypes
lazy import multiprocessing
lazy import pickle
lazy import resource
lazy import subprocess
lazy import time

lazy import platformdirs
lazy import psutil

# macOS reports an unlimited hard limit, yet refuses a soft one above OPEN_MAX.
_MACOS_OPEN_MAX = 10_240
_ENOUGH_DESCRIPTORS = 1_048_576
# Its input ends when we do, and with a full stop only if we left in good order.
_WATCHDOG = """
pickled=$(command -p cat) || exit
case $pickled in *.) exit;; esac
printf %s "$pickled" | "$2" -P -c "$3" "$0" || kill -KILL "$0"
[ -z "$1" ] || command -p rm -rf -- "$1"
"""


def run_async[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` to its end, on uvloop where that is installed."""
    try:
        from uvloop import run
    except ImportError:
        from asyncio import run
    return run(coroutine)


def raise_descriptor_limit() -> None:
    """Allow as many open sockets as the system does: each stream takes two, and the usual default is 1,024."""
    if sys.platform == "win32":
        return

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _MACOS_OPEN_MAX if sys.platform == "darwin" else _ENOUGH_DESCRIPTORS
    wanted = most if hard == resource.RLIM_INFINITY else min(hard, most)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def keep_freed_memory() -> None:
    """Makes glibc reuse large buffers.

    glibc maps each large buffer afresh, at a page fault for every 4 KB, until it has seen one as large freed.
    """
    bytes(8 * 2**20)


def around_fork(before: Callable[[], None], after: Callable[[bool], None]) -> None:
    """Calls these before and after each fork. `after` is told whether it runs in the child."""
    if sys.platform != "win32":
        os.register_at_fork(before=before, after_in_parent=lambda: after(False), after_in_child=lambda: after(True))


def start_worker(work: Callable[..., None], arguments: tuple[Any, ...], stack: ExitStack) -> None:
    """Run `work` in a process that `stack` ends, and that leaves Ctrl-C to this one. Call it before any thread starts.

    A fork has our modules already, which the default start method would import again. Only Linux forks safely.
    """
    context = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")
    process = context.Process(target=work, args=arguments, daemon=True)
    with ExitStack() as starting:
        if sys.platform != "win32":  # the child inherits the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            starting.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        process.start()
        stack.callback(process.join)
        stack.callback(process.kill)


@contextmanager
def killed_with_us(pid: int, scratch: str = "", tidy_up: Callable[[], None] | None = None) -> Iterator[None]:
    """If this process dies inside the block, even of SIGKILL: end that one's tree, tidy up, and remove the folder.

    A negative `pid` is a group. A shell waits, and starts Python only if it must. `tidy_up` can hold keys, so it is
    pickled into that shell's memory and never to a file.
    """
    if sys.platform == "win32":
        yield
        return

    code, quiet = f"import {__name__} as system; system.after_our_death()", subprocess.DEVNULL
    command = ["/bin/sh", "-c", _WATCHDOG, str(pid), scratch, sys.executable, code]
    pickled = pickle.dumps(tidy_up).hex().encode()
    watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
    assert watchdog.stdin is not None
    try:
        with suppress(BrokenPipeError):  # the command goes on with no watchdog
            watchdog.stdin.write(pickled)
            watchdog.stdin.flush()
        yield
    finally:
        watchdog.communicate(b".")


def after_our_death() -> None:
    """The watchdog's work in Python. Its argument is the process to end, and its input is what tidies up."""
    pid = int(sys.argv[1])
    if pid < 0:
        os.kill(pid, signal.SIGKILL)
    else:
        end_process_tree(pid, grace_seconds=2)
    with suppress(Exception):  # nobody is left to tell
        if tidy_up := pickle.loads(bytes.fromhex(sys.stdin.read())):
            tidy_up()


def become(command: list[str]) -> NoReturn:
    """Run a command in this process's place, with its signals as a shell would leave them."""
    if sys.platform == "win32":
        sys.exit(subprocess.call(command))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(command[0], command)


def process_token() -> str:
    """Names this process, and no later one that gets its id."""
    return _own_token(os.getpid())


def is_running(token: str) -> bool:
    return _token(int(token.partition("@")[0])) == token


@cache
def _own_token(pid: int) -> str:
    return _token(pid)


def _token(pid: int) -> str:

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return f"{pid}@{process.create_time() - psutil.boot_time():.1f}"
    return ""


def state_folder() -> Path:
    if home := os.environ.get("MIDTHOUGHT_HOME"):
        return Path(home).expanduser()
    return platformdirs.user_state_path("midthought")


def memory_folder() -> str | None:
    """A folder whose files are kept in memory, where the system has one."""
    return "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def machine_config_folder(unix_name: str, app_name: str) -> str:
    """Where an administrator configures a program, relative to the root of the file system."""
    folders = {"darwin": f"Library/Application Support/{app_name}", "win32": f"Program Files/{app_name}"}
    return folders.get(sys.platform, f"etc/{unix_name}")


def user_config_folder(env: Mapping[str, str]) -> str:
    """Where a user with these variables configures programs. It may start with `~`."""
    folders = {"darwin": "~/Library/Application Support", "win32": "~/AppData/Local"}
    return env.get("XDG_CONFIG_HOME") or folders.get(sys.platform, "~/.config")


@contextmanager
def catching_stop_signals(handler: Callable[[int], None]) -> Iterator[None]:
    """Call `handler` on the running event loop for each signal that would have ended this process."""

    loop = asyncio.get_running_loop()
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # A signal that `nohup` ignores must stay ignored, so that children inherit that.
    caught = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
    before = {n: signal.signal(n, lambda number, _: loop.call_soon_threadsafe(handler, number)) for n in caught}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def came_from_keyboard(number: int) -> bool:
    """Whether the terminal sends this signal for a key, and so has sent it to our children too."""
    if sys.platform == "win32":
        return number in (signal.SIGINT, signal.SIGBREAK)
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return number in (signal.SIGINT, signal.SIGQUIT) and os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def end_like(returncode: int) -> int:
    """The exit code that a shell would report for a child's `returncode`.

    After Ctrl-C this process dies of the same signal instead, since only that makes a shell leave its loop.
    """
    if returncode == -signal.SIGINT and came_from_keyboard(signal.SIGINT):
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return shell_code(returncode)


def shell_code(returncode: int) -> int:
    return returncode if returncode >= 0 else 128 - returncode


def end_process_tree(pid: int, grace_seconds: float) -> None:
    """Ask a process and its descendants to end, then kill those that have not. Its parent still reaps it."""

    def alive(process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    tree: list[psutil.Process] = []
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in filter(alive, tree):
            with suppress(psutil.Error):
                end(process)
        deadline = time.monotonic() + grace_seconds
        while any(map(alive, tree)) and time.monotonic() < deadline:
            time.sleep(0.02)


def session_of(pid: int) -> int:
    """The id of the process that leads this one's session. Windows has none, so there each leads its own."""
    return pid if sys.platform == "win32" else os.getsid(pid)


@contextmanager
def ending_orphans() -> Iterator[None]:
    """On Linux, end whatever was started inside the block and is still running, however it has detached itself."""
    if sys.platform != "linux":
        yield
        return

    set_child_subreaper, prctl = 36, ctypes.CDLL(None).prctl
    earlier = set(psutil.Process().children())
    prctl(set_child_subreaper, 1, 0, 0, 0)
    try:
        yield
    finally:
        for orphan in set(psutil.Process().children()) - earlier:
            end_process_tree(orphan.pid, grace_seconds=2)
        psutil.wait_procs(set(psutil.Process().children()) - earlier, timeout=0)
        prctl(set_child_subreaper, 0, 0, 0, 0)
