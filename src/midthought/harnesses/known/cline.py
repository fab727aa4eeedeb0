"""Cline. One file holds its providers and their keys, so it is given a private copy of that."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from midthought.base.errors import UsageError
from midthought.base.jsonio import Json
from midthought.harnesses.base import OTHER_PROTOCOL, Harness, Provider
from midthought.harnesses.invocation import Invocation
lazy from midthought.harnesses import config

PATH_VARIABLE = "CLINE_PROVIDER_SETTINGS_PATH"
COPY = "providers.json"
OTHER_PROTOCOLS = ("bedrock", "gemini", "vertex", "ollama", "sapaicore")
DEFAULT_URLS = {
    "anthropic": "https://api.anthropic.com/v1",
    "deepseek": "https://api.deepseek.com/v1",
    "lmstudio": "http://localhost:1234/v1",
    "openai-native": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}
_ABSENT = object()


class Cline(Harness):
    name = "Cline"
    program = "cline"
    folders = (r"\.cline(?:/|$)",)
    options_with_values = (
        *("--auto-approve", "-c", "--cwd", "--thinking", "--compaction", "--id", "-P", "--provider", "-k", "--key"),
        *("-m", "--model", "-s", "--system", "--retries", "-t", "--timeout", "--config", "--data-dir", "--hooks-dir"),
    )
    plain_commands = (
        *("auth", "config", "connect", "doctor", "h", "history", "hook", "hub", "kanban", "mcp", "plugin", "schedule"),
        *("dashboard", "skill", "update", "version"),
    )
    plain_flags = ("-h", "--help", "-V", "--version", "--update", "--kanban")
    folder_options = ("-c", "--cwd")
    roaming_options = ("--worktree",)
    own_files = ("--config", "CLINE_DIR", "CLINE_DATA_DIR", PATH_VARIABLE)
    final_tools = ("submit_and_exit",)

    @property
    def headless(self) -> bool:
        call = self.invocation
        has_job = self.subcommand is not None or call.options != call.argv or not call.on_terminal
        return has_job and not call.has("-i", "--tui", "--acp")

    def check_can_redirect(self) -> None:
        for flag in filter(self.invocation.has, ("-z", "--zen")):
            raise UsageError(f"With {flag}, Cline works outside this process, past the guard: leave it out.")
        if self.invocation.has("--data-dir") or self.invocation.env.get("CLINE_SANDBOX", "").strip() == "1":
            raise UsageError(
                "With --data-dir or CLINE_SANDBOX=1, Cline ignores the guard's settings:"
                " name the folder with CLINE_DATA_DIR instead."
            )

    def selected(self) -> Provider:
        name = self.invocation.value("-P", "--provider") or config.text(self._saved, "lastUsedProvider")
        if name not in config.table(self._saved, "providers"):
            raise UsageError(f"{self._file} does not have the provider that Cline would use: run `cline auth` first.")
        return self._provider(name).guardable()

    def providers(self, upstream: str | None) -> list[Provider]:
        return self._selected_and(map(self._provider, config.table(self._saved, "providers")))

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        moved = config.layered(
            self._saved, {"providers": {n: {"settings": {"baseUrl": url}} for n, url in urls.items()}}
        )
        path = config.write_private(scratch / COPY, json.dumps(moved).encode())
        # Otherwise the session runs in a background hub, which outlives the guard and has settings of its own.
        return self.invocation.with_variables({PATH_VARIABLE: path, "CLINE_SESSION_BACKEND_MODE": "local"})

    def tidy_up(self, urls: Mapping[str, str], scratch: Path) -> None:
        """Moves what Cline saved in the copy, such as a new key, a renewed login or a model, to the user's file."""
        if not (after := config.read(scratch / COPY)):
            return
        for name, url in urls.items():
            settings = config.table(after, "providers", name, "settings")
            if settings.get("baseUrl") == url:
                del settings["baseUrl"]
                if own := config.table(self._saved, "providers", name, "settings").get("baseUrl"):
                    settings["baseUrl"] = own
        current = config.read(self._file)  # another Cline may have saved meanwhile
        for name in config.table(after, "providers").keys() & config.table(self._saved, "providers").keys():
            before, ours, theirs = (
                config.table(each, "providers", name, "settings") for each in (self._saved, after, current)
            )
            # A new date alone is not worth a write, and one session's key must not join another's address.
            if ours == before or (theirs != before and theirs.get("baseUrl") != ours.get("baseUrl")):
                after["providers"][name] = self._saved["providers"][name]
        wanted = _merged(self._saved, after, current)
        if wanted != current:
            config.replace_file(self._file, json.dumps(wanted, indent=2) + "\n")

    def _provider(self, name: str) -> Provider:
        if name in OTHER_PROTOCOLS:
            return Provider(name, "", OTHER_PROTOCOL)
        url = config.text(self._saved, "providers", name, "settings", "baseUrl") or DEFAULT_URLS.get(name, "")
        return Provider(name, url, "" if url else f"it has no baseUrl in {self._file}")

    @cached_property
    def _saved(self) -> Json:
        return config.read(self._file)

    @property
    def _file(self) -> Path:
        call = self.invocation
        folder = call.value("--config") or call.env.get("CLINE_DIR") or "~/.cline"
        data = call.env.get("CLINE_DATA_DIR") or f"{folder}/data"
        return call.path(call.env.get(PATH_VARIABLE) or f"{data}/settings/providers.json")


def _merged(before: Any, ours: Any, theirs: Any) -> Any:
    """A three-way merge, leaf by leaf. Where both have changed one, theirs stays."""
    if ours == before:
        return theirs
    if theirs == before:
        return ours
    if not all(isinstance(each, dict) for each in (before, ours, theirs)):
        return theirs
    leaves = {key: _merged(*(each.get(key, _ABSENT) for each in (before, ours, theirs))) for key in theirs | ours}
    return {key: value for key, value in leaves.items() if value is not _ABSENT}


HARNESS = Cline
