"""Qwen Code. Its `modelProviders` beat flags and variables, so the redirect is a file of system settings."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from midthought.base import system
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json
from midthought.harnesses.base import OTHER_PROTOCOL, Harness, Provider, Traffic
from midthought.harnesses.invocation import Invocation
lazy from midthought.harnesses import config

SYSTEM_VARIABLE, DEFAULTS_VARIABLE = "QWEN_CODE_SYSTEM_SETTINGS_PATH", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
URL_FLAG = "--openai-base-url"
# The protocols that can be guarded, each with the prefix of its variables.
PREFIXES = {"openai": "OPENAI", "openai-responses": "OPENAI", "anthropic": "ANTHROPIC"}


class QwenCode(Harness):
    name = "Qwen Code"
    program = "qwen"
    traffic = Traffic(
        user_agent="QwenCode/",
        side_prompts=(b"managed memory", b"You are consolidating durable", b"You are reviewing this conversation"),
        side_tools=frozenset({"respond_in_schema"}),
    )
    folders = (r"\.qwen(?:/|$)",)
    options_with_values = (
        *("-m", "--model", "-p", "--prompt", "-i", "--prompt-interactive", "--system-prompt", "--append-system-prompt"),
        *("--approval-mode", "--auth-type", "-e", "--extensions", "-o", "--output-format", "--input-format", "-r"),
        *("--resume", "--session-id", "--mcp-config", "--openai-api-key", URL_FLAG, "--worktree", "--add-dir"),
    )
    plain_commands = ("auth", "board", "channel", "extensions", "hooks", "mcp", "sandbox", "sessions", "update")
    plain_flags = ("-h", "--help", "-v", "--version", "-l", "--list-extensions")
    roaming_options = ("--worktree", "--add-dir", "--include-directories")
    own_files = ("--json-file", "--openai-logging-dir", "--telemetry-outfile", "QWEN_HOME")
    hidden_worktrees = (".qwen",)
    final_tools = ("structured_output", "exit_plan_mode", "update_goal", "tool_call")  # the last runs any of them

    @property
    def calls_no_model(self) -> bool:
        words = self.invocation.words(self.options_with_values)
        return super().calls_no_model or (words[:1] == ["review"] and words[1:2] != ["run"])

    @property
    def needs_setting_up(self) -> bool:
        return not (self._chosen_protocol or self._groups or self._unlisted())

    @property
    def headless(self) -> bool:
        call = self.invocation
        has_job = self.subcommand is not None or call.has("-p", "--prompt") or not call.on_terminal
        return has_job and self.subcommand != "serve" and not call.has("-i", "--prompt-interactive", "--acp")

    def selected(self) -> Provider:
        protocol = self._protocol
        if protocol not in PREFIXES:
            raise UsageError(
                "Qwen Code is not set to use an `openai` or `anthropic` provider, and no other can be guarded:"
                " choose one with --auth-type, or with /auth in `command qwen`."
            )
        prefix = PREFIXES[protocol]
        wanted = self.invocation.value("-m", "--model") or config.text(self._settings, "model", "name")
        wanted = wanted or self._env.get(f"{prefix}_MODEL", "")
        named = [each for kind, model, each in self._listed() if PREFIXES.get(kind) == prefix and model["id"] == wanted]
        picked = [each for each in named if each.url == self._url(self._settings, "model")]
        if provider := next(iter(picked or named), None) or self._unlisted():
            return provider.guardable()
        raise UsageError(f"There is no telling which server Qwen Code will use: add --model, or set {prefix}_BASE_URL.")

    def providers(self, upstream: str | None) -> list[Provider]:
        return self._selected_and(filter(None, [*(each for _, _, each in self._listed()), self._unlisted()]))

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        call, ours = self.invocation, dict(self._system)
        if (unlisted := self._unlisted()) and (url := urls.get(unlisted.id)):
            # Only where it was set: the agent's tools inherit a variable, and would send their own keys there.
            if call.value(URL_FLAG):
                call = call.without(URL_FLAG).with_arguments(URL_FLAG, url)
            elif self._env.get(unlisted.id):
                call = call.with_variables({unlisted.id: url})
            else:
                ours = config.layered(ours, {"security": {"auth": {"baseUrl": url}}})
        if not (listed := list(self._listed())) and ours == self._system:
            return call
        moved = {id(model): model | {"baseUrl": urls[each.id]} for _, model, each in listed if each.id in urls}
        if listed:
            ours["modelProviders"] = {
                group: [moved.get(id(model), model) for model in config.entries(self._groups, group)]
                for group in self._groups
            }
        # The picker saves a model's URL, to tell it from another of the same name.
        picked = self._url(self._settings, "model")
        if url := next((urls[each.id] for _, _, each in listed if each.url == picked and each.id in urls), None):
            ours = config.layered(ours, {"model": {"baseUrl": url}})
        path = config.write_private(scratch / "settings.json", json.dumps(ours).encode())
        return call.with_variables({SYSTEM_VARIABLE: path, DEFAULTS_VARIABLE: str(self._defaults_file)})

    def tidy_up(self, urls: Mapping[str, str], scratch: Path) -> None:
        """Puts the user's URLs back where the picker or /auth saved the guard's. A `${SECRET}` stays a name."""
        own = {urls[each.id]: model["baseUrl"] for _, model, each in self._listed() if each.id in urls}
        for path in filter(Path.is_file, (self._user_file, self._project_file)):
            saved = text = path.read_bytes().decode(errors="surrogateescape")
            for ours, theirs in own.items():
                text = text.replace(json.dumps(ours), json.dumps(theirs))
            if text != saved:
                config.replace_file(path, text)

    def addresses_on_disk(self) -> Mapping[str, object]:
        """The same for every provider: each model with its key's name and its URL. /auth can pair any of them anew."""
        models = {(model["id"], config.text(model, "envKey"), each.url) for _, model, each in self._listed()}
        providers = [each for _, _, each in self._listed()]
        if unlisted := self._unlisted():
            providers.append(unlisted)
        return {each.id: (models, unlisted) for each in providers}

    def _listed(self) -> Iterator[tuple[str, Json, Provider]]:
        """Each entry of `modelProviders`, with its protocol. Those of a group that share a URL are one provider."""
        for group in self._groups:
            protocol = config.text(self._settings, "providerProtocol", group) or group
            names: dict[str, str] = {}
            for model in filter(lambda entry: config.text(entry, "id"), config.entries(self._groups, group)):
                url = self._url(model)
                name = names.setdefault(url, f"{group}-{len(names) + 1}" if names else group)
                obstacle = "" if url else "it has no baseUrl"
                yield protocol, model, Provider(name, url, obstacle if protocol in PREFIXES else OTHER_PROTOCOL)

    def _url(self, settings: Json, *keys: str) -> str:
        written = config.text(settings, *keys, "baseUrl")
        return re.sub(r"\$\{?(\w+)\}?", lambda found: self._env.get(found[1], ""), written)

    def _unlisted(self) -> Provider | None:
        """The server of a model that `modelProviders` does not have."""
        if self._protocol not in PREFIXES:
            return None
        variable = f"{PREFIXES[self._protocol]}_BASE_URL"
        url = self.invocation.value(URL_FLAG) or self._env.get(variable)
        url = url or self._url(self._settings, "security", "auth")
        return Provider(variable, url) if url else None

    @property
    def _protocol(self) -> str:
        with_keys = (name for name, prefix in PREFIXES.items() if self._env.get(f"{prefix}_API_KEY"))
        return self._chosen_protocol or next(with_keys, "")

    @property
    def _chosen_protocol(self) -> str:
        return self.invocation.value("--auth-type") or config.text(self._settings, "security", "auth", "selectedType")

    @cached_property
    def _env(self) -> dict[str, str]:
        call = self.invocation
        folders = (call.cwd, *call.cwd.parents) if self._is_trusted else ()
        found = [file for folder in folders for file in (folder / ".qwen/.env", folder / ".env") if file.is_file()]
        files = [] if call.has("--bare") else [call.home / ".env", self._user_file.with_name(".env"), *found[:1]]
        layers = (config.table(self._settings, "env"), *map(config.dotenv, files), dict(call.env))
        return {name: str(value) for name, value in config.layered(*layers).items()}

    @cached_property
    def _groups(self) -> Json:
        """The `modelProviders` of the strongest file that has any."""
        return next(filter(None, (config.table(layer, "modelProviders") for layer in reversed(self._layers))), {})

    @cached_property
    def _settings(self) -> Json:
        return config.layered(*self._layers)

    @cached_property
    def _layers(self) -> list[Json]:
        """Its files of settings, weakest first."""
        project = config.read(self._project_file, config.jsonc) if self._is_trusted else {}
        return [] if self.invocation.has("--bare") else [*self._own_layers, project, self._system]

    @cached_property
    def _is_trusted(self) -> bool:
        """Whether it trusts this folder. Adopting the settings of one that it does not would skip its question."""
        if not config.table(config.layered(*self._own_layers, self._system), "security", "folderTrust").get("enabled"):
            return True
        rules, cwd = config.read(self._user_file.with_name("trustedFolders.json"), config.jsonc), self.invocation.cwd
        trust = {Path(at).parent if rule == "TRUST_PARENT" else Path(at): rule for at, rule in rules.items()}
        return next((trust[at] for at in (cwd, *cwd.parents) if at in trust), "") in ("TRUST_FOLDER", "TRUST_PARENT")

    @cached_property
    def _own_layers(self) -> list[Json]:
        return [config.read(path, config.jsonc) for path in (self._defaults_file, self._user_file)]

    @cached_property
    def _system(self) -> Json:
        return config.read(self._system_file, config.jsonc)

    @property
    def _system_file(self) -> Path:
        call = self.invocation
        usual = call.root / system.machine_config_folder("qwen-code", "QwenCode") / "settings.json"
        return call.path(call.env.get(SYSTEM_VARIABLE) or str(usual))

    @property
    def _defaults_file(self) -> Path:
        call = self.invocation
        return call.path(call.env.get(DEFAULTS_VARIABLE) or str(self._system_file.with_name("system-defaults.json")))

    @property
    def _user_file(self) -> Path:
        return self.invocation.path(self.invocation.env.get("QWEN_HOME") or "~/.qwen") / "settings.json"

    @property
    def _project_file(self) -> Path:
        return self.invocation.cwd / ".qwen/settings.json"


HARNESS = QwenCode
