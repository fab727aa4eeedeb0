"""Codex. Providers come from the user's TOML files and `-c` overrides; a project's own file cannot set them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
lazy import tomllib

from midthought.base import jsonio
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json
from midthought.harnesses.base import Harness, Limit, Limits, Provider, Traffic
from midthought.harnesses.invocation import Invocation
lazy from midthought.harnesses import config

API_URL = "https://api.openai.com/v1"
SUBSCRIPTION_URL = "https://chatgpt.com/backend-api/codex"
LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}
OVERRIDE = ("-c", "--config")


class Codex(Harness):
    name = "Codex"
    program = "codex"
    traffic = Traffic(
        user_agent="codex",
        session_headers=("thread-id", "session-id"),
        delegate_headers=("x-openai-subagent", "x-codex-parent-thread-id"),
        needs_events=True,
        result_stamps=(r"Chunk ID: \w+", r"Wall time: [\d.]+"),
    )
    folders = (r"\.codex(?:/|$)", r"sessions/\d{4}/")
    options_with_values = (
        *OVERRIDE,
        *("-m", "--model", "-p", "--profile", "-s", "--sandbox", "-C", "--cd", "-a", "--ask-for-approval", "-i"),
        *("--image", "--enable", "--disable", "--local-provider", "--add-dir"),
    )
    plain_commands = (
        *("a", "apply", "archive", "completion", "debug", "delete", "doctor", "exec-server", "features", "help"),
        *("login", "logout", "mcp", "migrate-nfs-db", "migrate-rollouts", "plugin", "queue", "remote-control"),
        *("cloud", "execpolicy", "sandbox", "unarchive", "update"),
    )
    plain_flags = ("-h", "--help", "-V", "--version")
    folder_options = ("-C", "--cd")
    roaming_options = ("--add-dir",)
    own_files = ("-o", "--output-last-message", "CODEX_HOME")
    certificate_variables = ("CODEX_CA_CERTIFICATE",)

    @property
    def calls_no_model(self) -> bool:
        words = self.invocation.words(self.options_with_values)
        return super().calls_no_model or words[:2] in (["exec", "help"], ["e", "help"])

    @property
    def headless(self) -> bool:
        return self.subcommand in ("exec", "e", "review")

    def check_can_redirect(self) -> None:
        for flag in filter(self.invocation.has, ("--cloud", "--remote")):
            raise UsageError(f"With {flag}, Codex works outside this process, past the guard: leave it out.")

    def selected(self) -> Provider:
        return self._provider(self._selected_id())

    def providers(self, upstream: str | None) -> list[Provider]:
        """All that are declared, since a resumed session or an agent's role can use any."""
        found = [selected := self.selected()]
        for name in config.table(self._config, "model_providers"):
            if name in (selected.id, "openai", *LOCAL_PORTS):
                continue
            try:
                found.append(Provider(name, "", "its name has a dot") if "." in name else self._provider(name))
            except UsageError:
                found.append(Provider(name, "", "no base URL moves its requests"))
        return found

    def _provider(self, name: str) -> Provider:
        if name.startswith("amazon-bedrock") or config.table(self._config, "model_providers", name, "aws"):
            raise UsageError(
                "Codex is set to use Amazon Bedrock, whose requests cannot be redirected:"
                " choose another `model_provider`."
            )
        if name in LOCAL_PORTS:
            env = self.invocation.env
            port = env.get("CODEX_OSS_PORT") or LOCAL_PORTS[name]
            return Provider(name, env.get("CODEX_OSS_BASE_URL") or f"http://localhost:{port}/v1")
        if name == "openai":
            return Provider(name, config.text(self._config, "openai_base_url") or self._openai_url())
        if not (provider := config.table(self._config, "model_providers", name)):
            raise UsageError(f"Codex has no provider `{name}`: add [model_providers.{name}] to {self._user_file}.")
        if url := config.text(provider, "base_url"):
            return Provider(name, url)
        return Provider(name, self._openai_url() if provider.get("requires_openai_auth") else API_URL)

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        # Codex refuses to start if a built-in provider is overridden.
        variables = next(({"CODEX_OSS_BASE_URL": urls[name]} for name in LOCAL_PORTS if name in urls), {})
        overrides = (_base_url_override(name, url) for name, url in urls.items() if name not in LOCAL_PORTS)
        # The last override wins, so ours go after the user's.
        after = max((flag.end for flag in self.invocation.flags(*OVERRIDE)), default=1)
        words = (word for override in overrides for word in ("-c", override))
        return self.invocation.with_arguments(*words, at=after).with_variables(variables)

    def addresses_on_disk(self) -> Mapping[str, object]:
        declared = config.table(self._config, "model_providers")
        urls = {name: config.text(declared, name, "base_url") for name in declared}
        return urls | {"openai": config.text(self._config, "openai_base_url")}

    def limits(self) -> Limits:
        window = config.count(self._config, "model_context_window")
        return Limits(
            cap=Limit(None, ""),
            window=Limit(window, f"model_context_window in {self._source_of('model_context_window')}"),
            thinking_budget=Limit(None, ""),
        )

    def _selected_id(self) -> str:
        if not self.invocation.has("--oss"):
            return config.text(self._config, "model_provider") or "openai"
        if name := self.invocation.value("--local-provider") or config.text(self._config, "oss_provider"):
            return name
        raise UsageError("Codex would ask which local server to use: add --local-provider ollama, or lmstudio.")

    def _openai_url(self) -> str:
        """The built-in address, which depends on the kind of login. Asking Codex spares us from opening its keys."""
        if self.headless and self.invocation.env.get("CODEX_API_KEY"):
            return API_URL
        return SUBSCRIPTION_URL if "ChatGPT" in self.invocation.ask("login", "status", with_stderr=True) else API_URL

    def _source_of(self, key: str) -> str:
        return next((name for name, layer in reversed(self._layers.items()) if key in layer), str(self._user_file))

    @cached_property
    def _config(self) -> Json:
        return config.layered(*self._layers.values())

    @cached_property
    def _layers(self) -> dict[str, Json]:
        """Settings by where they came from, weakest first."""
        files = [self.invocation.root / "etc/codex/config.toml"]
        if not self.invocation.has("--ignore-user-config"):
            files.append(self._user_file)
        if profile := self.invocation.value("-p", "--profile"):
            files.append(self._user_file.parent / f"{profile}.config.toml")
        layers = {str(path): config.read(path, tomllib.loads) for path in files}
        overrides = config.layered(*(_parse_override(flag.value) for flag in self.invocation.flags(*OVERRIDE)))
        # Older releases keep profiles as tables in the main file.
        base = config.layered(*layers.values(), overrides)
        profile = profile or config.text(base, "profile")
        return layers | {f"[profiles.{profile}]": config.table(base, "profiles", profile), "-c": overrides}

    @property
    def _user_file(self) -> Path:
        return self.invocation.path(self.invocation.env.get("CODEX_HOME") or "~/.codex") / "config.toml"


def _parse_override(override: str) -> Json:
    """`a.b=value`, where a value that is not TOML is a string."""
    key, _, written = override.partition("=")
    value: Any = written.strip().strip("\"'")
    with suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {written}")["value"]
    return jsonio.nested(tuple(key.strip().split(".")), value)


def _base_url_override(provider: str, url: str) -> str:
    if provider == "openai":
        return f'openai_base_url="{url}"'
    if "." in provider:  # Codex splits a key at every dot, quoted or not.
        return f'model_providers={{{json.dumps(provider, ensure_ascii=False)}={{base_url="{url}"}}}}'
    return f'model_providers.{provider}.base_url="{url}"'


HARNESS = Codex
