"""OpenCode. It merges many files, variables, agents and plugins, so it is asked for the result."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from midthought.base import jsonio
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json
from midthought.harnesses.base import (
    OTHER_PROTOCOL,
    Harness,
    Limit,
    Limits,
    ModelLimits,
    Provider,
    Traffic,
    partly_guarded,
)
from midthought.harnesses.invocation import Invocation
lazy from midthought.harnesses import config

DEFAULT_CAP = 32_000
MASKED = "***"
OTHER_PROTOCOLS = ("amazon-bedrock", "google", "azure", "cohere", "kilo-gateway")
PLAIN_SDKS = ("@ai-sdk/openai-compatible", "@openrouter/ai-sdk-provider")
# The catalogue has no URL for a provider whose SDK knows it. These are the variable that it reads, and its default.
SDK_URLS = {
    "@ai-sdk/anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com/v1"),
    "@ai-sdk/openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "@ai-sdk/cerebras": ("", "https://api.cerebras.ai/v1"),
    "@ai-sdk/groq": ("", "https://api.groq.com/openai/v1"),
    "@ai-sdk/mistral": ("", "https://api.mistral.ai/v1"),
    "@ai-sdk/togetherai": ("", "https://api.together.xyz/v1"),
    "@ai-sdk/xai": ("", "https://api.x.ai/v1"),
}


class OpenCode(Harness):
    name = "OpenCode"
    program = "opencode"
    traffic = Traffic(
        user_agent="opencode/",
        session_headers=("x-opencode-session-id", "x-session-id"),
        delegate_headers=("x-parent-session-id",),
    )
    folders: ClassVar[tuple[str, ...]] = (r"\.local(?:/|$)", "opencode$")
    options_with_values = (
        *("-m", "--model", "-s", "--session", "--agent", "--prompt"),
        *("--log-level", "--port", "--hostname"),
    )
    plain_commands: ClassVar[tuple[str, ...]] = (
        *("agent", "auth", "completion", "db", "debug", "export", "import", "mcp", "models", "plug", "plugin"),
        *("providers", "session", "stats", "uninstall", "upgrade"),
    )
    plain_flags = ("-h", "--help", "-v", "--version")
    own_files = ("XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")
    final_tools = ("StructuredOutput", "plan_exit")
    default_agent = "build"

    @property
    def offers_no_tools(self) -> bool:
        return any(
            each.get("permission") == "deny"
            or config.text(each, "permission", "*") == "deny"
            or config.table(each, "tools").get("*") is False
            for each in (self._config, config.table(self._config, "agent", self._agent))
        )

    @property
    def headless(self) -> bool:
        return self.subcommand == "run" and not self.invocation.has("-i", "--interactive")

    def check_can_redirect(self) -> None:
        if self.subcommand == "attach" or self.invocation.has("--attach"):
            raise UsageError(
                f"An attached {self.name} leaves the model to its server: guard that, with"
                f" `midthought run -- {self.program} serve`."
            )

    def selected(self) -> Provider:
        name, model = self._model
        configured = self._configured_url(name)
        entry = {} if configured else self._catalogue_entry
        sdk = self._sdk(name, entry)
        if _speaks_another_protocol(sdk):
            raise UsageError(
                f"The provider `{name}` speaks a protocol that cannot be guarded: choose another with --model."
            )
        if configured == MASKED:
            raise UsageError(
                f"{self.name} hides the base URL of `{name}`, because it holds a secret:"
                " move the secret to `options.apiKey` or `options.headers`."
            )
        url = configured or self._catalogue_url(entry, sdk)
        if not url:
            raise UsageError(
                f"{self.name} has no address for `{name}/{model}`: see if `{self.program} models` lists it,"
                f" or set provider.{name}.options.baseURL in {self.program}.json."
            )
        return Provider(name, self._expanded(url))

    def providers(self, upstream: str | None) -> list[Provider]:
        configured = filter(self._configured_url, config.table(self._config, "provider"))
        entries: dict[str, list[Json]] = {name: [] for name in configured}
        if self._may_use_built_in(entries):
            for _, entry in _objects_after(r"^\S+/\S+\s+(?=\{)", self._ask("models", "--verbose")):
                entries.setdefault(config.text(entry, "providerID"), []).append(entry)
        return self._selected_and(self._provider(name, own) for name, own in entries.items() if name)

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        variable = f"{self.program.upper()}_CONFIG_CONTENT"
        own = config.parse(self.invocation.env.get(variable, ""), variable, config.jsonc)
        ours = {"provider": {name: self._moved(name, url) for name, url in urls.items()}}
        return self.invocation.with_variables({variable: json.dumps(jsonio.merged(own, ours), ensure_ascii=False)})

    def addresses_on_disk(self) -> Mapping[str, object]:
        """Read from its files as they are written, since asking it would hold up a request for seconds."""
        call, name = self.invocation, self.program
        folders = [call.path(call.env.get("XDG_CONFIG_HOME") or "~/.config") / name]
        for folder in (self.working_folder, *self.working_folder.parents):
            folders += [folder, folder / f".{name}"]
        files = [folder / f"{name}{suffix}" for folder in folders for suffix in (".json", ".jsonc")]
        if named := call.env.get(f"{name.upper()}_CONFIG"):
            files.append(call.path(named))
        urls: dict[str, list[str]] = {}
        for file in files:
            with suppress(UsageError):  # one that it does not load may be anything
                for provider, entry in config.table(config.read(file, config.jsonc), "provider").items():
                    if url := config.text(entry, "options", "baseURL") or config.text(entry, "api"):
                        urls.setdefault(provider, []).append(url)
        return urls

    def announce(self, urls: Mapping[str, str]) -> str:
        return partly_guarded(filter(self._part_to_move, urls))

    def _moved(self, name: str, url: str) -> Json:
        """The settings that move a provider. `baseURL` would move all of its models, with their keys."""
        if models := self._part_to_move(name):
            return {"models": {model: {"provider": {"api": url}} for model in models}}
        return {"options": {"baseURL": url}}

    def _part_to_move(self, name: str) -> list[str]:
        """The models at the selected one's address, if this is its provider and has others elsewhere."""
        with suppress(UsageError):
            if not self._configured_url(name) and name == (selected := self.selected()).id:
                urls = {
                    model: self._catalogue_url(each, self._sdk(name, each)) for model, each in self._catalogue.items()
                }
                there = [model for model, url in urls.items() if self._expanded(url) == selected.url]
                return there if len(there) < len(urls) else []
        return []

    def limits_at(self, is_there: Callable[[Provider], bool]) -> list[ModelLimits]:
        selected, found = None, []
        with suppress(UsageError):
            selected = self._model
        for name in (each.id for each in self.providers(None) if is_there(each)):
            chosen = list(config.table(self._config, "provider", name, "models"))
            if selected and selected[0] == name:
                chosen.append(selected[1])
            catalogue = self._catalogue_of(name)
            for model in dict.fromkeys([*chosen, *catalogue]):
                limits = self._limits_of(name, model, catalogue.get(model, {}))
                found.append(ModelLimits(limits, name, model, is_chosen=model in chosen))
        return found

    def limits(self) -> Limits:
        return self._limits_of(*self._model, self._catalogue_entry)

    def _limits_of(self, name: str, model: str, catalogue_entry: Json) -> Limits:
        entry = config.layered(catalogue_entry, config.table(self._config, "provider", name, "models", model))
        key = f"provider.{name}.models.{model}"
        variable = f"{self.program.upper()}_EXPERIMENTAL_OUTPUT_TOKEN_MAX"
        ceiling = config.count(dict(self.invocation.env), variable) or DEFAULT_CAP
        output = config.count(entry, "limit", "output")
        # The model's own figure can only lower the cap.
        cap = Limit(ceiling, f"the variable {variable}")
        if output and output <= ceiling:
            cap = Limit(output, f"{key}.limit.output in {self.program}.json, and above {ceiling:,} also {cap.setting}")
        budget = config.count(entry, "options", "thinking", "budgetTokens")
        return Limits(
            cap=cap,
            window=Limit(config.count(entry, "limit", "context"), f"{key}.limit.context in {self.program}.json"),
            thinking_budget=Limit(budget, f"{key}.options.thinking.budgetTokens in {self.program}.json"),
        )

    @cached_property
    def _model(self) -> tuple[str, str]:
        """The provider's id and the model's, in OpenCode's own order of preference."""
        chosen = (
            self.invocation.value("-m", "--model")
            or config.text(self._config, "agent", self._agent, "model")
            or config.text(self._config, "model")
            or self._last_used_model()
            or self._only_providers_model()
        )
        name, slash, model = chosen.partition("/")
        if not slash:
            raise UsageError(f"There is no telling which provider {self.name} will use: add --model PROVIDER/MODEL.")
        return name, model

    @property
    def _agent(self) -> str:
        return self.invocation.value("--agent") or config.text(self._config, "default_agent") or self.default_agent

    def _last_used_model(self) -> str:
        state = self.invocation.path(self.invocation.env.get("XDG_STATE_HOME") or "~/.local/state")
        recent = config.entries(config.read(state / self.program / "model.json"), "recent")
        return f"{config.text(recent[0], 'providerID')}/{config.text(recent[0], 'modelID')}" if recent else ""

    def _only_providers_model(self) -> str:
        names = list(config.table(self._config, "provider"))
        if len(names) != 1:
            return ""
        return f"{names[0]}/{next(iter(config.table(self._config, 'provider', names[0], 'models')), '')}"

    def _provider(self, name: str, entries: list[Json]) -> Provider:
        sdks = [self._sdk(name, entry) for entry in entries or [{}]]
        if any(map(_speaks_another_protocol, sdks)):
            return Provider(name, "", OTHER_PROTOCOL)
        if (configured := self._configured_url(name)) or not entries:
            return Provider(name, self._expanded(configured))
        if not all(sdk in SDK_URLS or sdk in PLAIN_SDKS for sdk in sdks):
            return Provider(name, "", "its own SDK chooses its address")
        return Provider.of_models(name, set(map(self._expanded, map(self._catalogue_url, entries, sdks, strict=False))))

    def _may_use_built_in(self, configured: Collection[str]) -> bool:
        """Whether it can come to a built-in provider. A new headless run stays with those in its configuration."""
        models = [config.text(agent, "model") for agent in config.table(self._config, "agent").values()]
        named = {model.partition("/")[0] for model in (*models, config.text(self._config, "small_model")) if model}
        resumes = self.invocation.has("-c", "--continue", "-s", "--session")
        return not self.headless or resumes or not named.issubset(configured)

    def _sdk(self, name: str, entry: Json) -> str:
        return config.text(self._config, "provider", name, "npm") or config.text(entry, "api", "npm") or f"/{name}"

    def _catalogue_url(self, entry: Json, sdk: str) -> str:
        variable, default = SDK_URLS.get(sdk, ("", ""))
        return config.text(entry, "api", "url") or self.invocation.env.get(variable) or default

    def _configured_url(self, name: str) -> str:
        return config.text(self._config, "provider", name, "options", "baseURL")

    def _expanded(self, url: str) -> str:
        """The URL with each `${NAME}` filled in, which OpenCode does only when it makes a request."""
        return re.sub(r"\$\{(\w+)\}", lambda found: self.invocation.env.get(found[1], found[0]), url)

    @cached_property
    def _config(self) -> Json:
        resolved = next((each for _, each in _objects_after(r"^(?=\{)", self._ask("debug", "config"))), None)
        if resolved is None:
            raise UsageError(
                f"{self.name} cannot load its configuration: run `{self.program} debug config` to see why."
            )
        return resolved

    @property
    def _catalogue_entry(self) -> Json:
        return self._catalogue.get(self._model[1] or next(iter(self._catalogue), ""), {})

    @cached_property
    def _catalogue(self) -> dict[str, Json]:
        """The selected provider's models."""
        return self._catalogue_of(self._model[0])

    def _catalogue_of(self, name: str) -> dict[str, Json]:
        listed = _objects_after(rf"^{re.escape(name)}/(.+?)\s+(?=\{{)", self._ask("models", name, "--verbose"))
        return {heading[1]: entry for heading, entry in listed}

    def _ask(self, *arguments: str) -> str:
        pure = ["--pure"] if self.invocation.has("--pure") else []
        return self.invocation.ask(*arguments, *pure, cwd=self.working_folder)

    @property
    def working_folder(self) -> Path:
        """The folder in `opencode run --dir PATH` or `opencode PATH`. Both load its configuration."""
        word = self.subcommand
        named = self.invocation.value("--dir") if word in ("run", "serve", "web", "acp") else word
        folder = self.invocation.path(named or ".")
        return folder if folder.is_dir() else self.invocation.cwd


def _speaks_another_protocol(sdk: str) -> bool:
    return sdk.partition("/")[2].startswith(OTHER_PROTOCOLS)


def _objects_after(pattern: str, output: str) -> Iterator[tuple[re.Match[str], Json]]:
    """Each JSON object that follows the pattern. Plugins print lines of their own around OpenCode's answer."""
    for found in re.finditer(pattern, output, re.MULTILINE):
        with suppress(ValueError):
            yield found, config.table(json.JSONDecoder().raw_decode(output, found.end())[0])


HARNESS = OpenCode
