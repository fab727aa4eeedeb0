"""Moves this process into a network namespace that has only loopback, because harnesses call their makers' servers.

Servers, guards and harnesses that the tests start inherit it, so they reach each other and nothing else.
"""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1


def is_offline() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def go_offline() -> None:
    """Call it before any thread starts. Raises OSError where namespaces are not allowed."""
    user, group = os.getuid(), os.getgid()
    # os.unshare needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | (CLONE_NEWUSER if user else 0)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
