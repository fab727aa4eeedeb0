"""Every call that differs between operating systems. Imports stay inside functions, to keep start-up quick."""

import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

# macOS reports an unlimited hard limit, yet refuses a soft one above OPEN_MAX.
_MACOS_OPEN_MAX = 10_240
_ENOUGH_DESCRIPTORS = 1_048_576


def run_async(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` to its end, on uvloop where that is installed."""
    try:
        from uvloop import run
    except ImportError:
        from asyncio import run  # type: ignore[assignment]
    return run(coroutine)


def raise_descriptor_limit() -> None:
    """Allow as many open sockets as the system does: each stream takes two, and the usual default is 1,024."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = _MACOS_OPEN_MAX if sys.platform == "darwin" else _ENOUGH_DESCRIPTORS
    wanted = most if hard == resource.RLIM_INFINITY else min(hard, most)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
