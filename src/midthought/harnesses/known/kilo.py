"""Kilo. It is built on OpenCode, and has its own names for the same files and variables."""

from collections.abc import Mapping
from pathlib import Path

from midthought.harnesses.base import Traffic
from midthought.harnesses.invocation import Invocation
from midthought.harnesses.known.opencode import OpenCode


class Kilo(OpenCode):
    name = "Kilo"
    program = "kilo"
    traffic = Traffic(
        user_agent="Kilo-Code/", session_headers=("x-session-id",), delegate_headers=("x-parent-session-id",)
    )
    folders = (r"\.local(?:/|$)", "kilo$")
    plain_commands = (*OpenCode.plain_commands, "cloud", "config", "console", "daemon", "help", "profile", "worktree")
    default_agent = "code"

    @classmethod
    def session_places(cls, env: Mapping[str, str]) -> list[Path]:
        return [Path(env.get("XDG_DATA_HOME") or "~/.local/share", "kilo", env.get("KILO_DB") or "kilo.db")]

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        # A daemon that is already running would talk to the model in its place.
        return super().redirect(urls, scratch).with_variables({"KILO_NO_DAEMON": "1"})


HARNESS = Kilo
