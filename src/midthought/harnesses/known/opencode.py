"""OpenCode. It merges many files, variables, agents and plugins, so it is asked for the result."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from midthought import jsonio
from midthought.errors import UsageError
from midthought.harnesses import config
from midthought.harnesses.base import Harness, Limit, Limits, Provider, Traffic
from midthought.harnesses.invocation import Invocation
from midthought.jsonio import Json

INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"
CAP_VARIABLE = "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"
DEFAULT_CAP = 32_000
MASKED = "***"
OPTIONS_WITH_VALUES = ("-m", "--model", "-s", "--session", "--agent", "--prompt", "--log-level", "--port", "--hostname")
OTHER_PROTOCOLS = ("amazon-bedrock", "google", "azure", "cohere")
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

    @property
    def headless(self) -> bool:
        return self._subcommand == "run" and not self.invocation.has("-i", "--interactive")

    def check_can_redirect(self) -> None:
        if self._subcommand == "attach" or self.invocation.has("--attach"):
            raise UsageError(
                "An attached OpenCode leaves the model to its server: guard that, with"
                " `midthought run -- opencode serve`."
            )

    def selected(self) -> Provider:
        name, model = self._model
        configured = self._configured_url(name)
        entry = {} if configured else self._catalogue_entry
        sdk = config.text(self._config, "provider", name, "npm") or config.text(entry, "api", "npm") or f"/{name}"
        if sdk.partition("/")[2].startswith(OTHER_PROTOCOLS):
            raise UsageError(
                f"OpenCode's provider `{name}` speaks a protocol that cannot be guarded: choose another with --model."
            )
        if configured == MASKED:
            raise UsageError(
                f"OpenCode hides the base URL of `{name}`, because it holds a secret:"
                " move the secret to `options.apiKey` or `options.headers`."
            )
        variable, default = SDK_URLS.get(sdk, ("", ""))
        url = configured or config.text(entry, "api", "url") or self.invocation.env.get(variable) or default
        if not url:
            raise UsageError(
                f"OpenCode gives no address for `{name}/{model}`: check that `opencode models` lists it,"
                f" or set provider.{name}.options.baseURL in opencode.json."
            )
        return Provider(name, self._expanded(url))

    def providers(self, upstream: str) -> list[Provider]:
        names = config.table(self._config, "provider")
        found = {name: Provider(name, self._expanded(url)) for name in names if (url := self._configured_url(name))}
        with suppress(UsageError):
            selected = self.selected()
            found = {selected.id: selected} | found
        return list(found.values())

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        own = config.parse(self.invocation.env.get(INLINE_CONFIG, ""), INLINE_CONFIG, config.jsonc)
        ours = {"provider": {name: {"options": {"baseURL": url}} for name, url in urls.items()}}
        return self.invocation.with_variables({INLINE_CONFIG: json.dumps(jsonio.merged(own, ours), ensure_ascii=False)})

    def limits(self) -> Limits:
        name, model = self._model
        entry = config.layered(self._catalogue_entry, config.table(self._config, "provider", name, "models", model))
        key = f"provider.{name}.models.{model}"
        ceiling = config.count(dict(self.invocation.env), CAP_VARIABLE) or DEFAULT_CAP
        output = config.count(entry, "limit", "output")
        # The model's own figure can only lower the cap.
        cap = Limit(ceiling, f"the variable {CAP_VARIABLE}")
        if output and output <= ceiling:
            cap = Limit(output, f"{key}.limit.output in opencode.json, and above {ceiling:,} also {cap.setting}")
        budget = config.count(entry, "options", "thinking", "budgetTokens")
        return Limits(
            cap=cap,
            window=Limit(config.count(entry, "limit", "context"), f"{key}.limit.context in opencode.json"),
            thinking_budget=Limit(budget, f"{key}.options.thinking.budgetTokens in opencode.json"),
        )

    @cached_property
    def _model(self) -> tuple[str, str]:
        """The provider's id and the model's, in OpenCode's own order of preference."""
        agent = self.invocation.value("--agent") or config.text(self._config, "default_agent") or "build"
        chosen = (
            self.invocation.value("-m", "--model")
            or config.text(self._config, "agent", agent, "model")
            or config.text(self._config, "model")
            or self._last_used_model()
            or self._only_providers_model()
        )
        name, slash, model = chosen.partition("/")
        if not slash:
            raise UsageError("There is no telling which provider OpenCode will use: add --model PROVIDER/MODEL.")
        return name, model

    def _last_used_model(self) -> str:
        state = self.invocation.path(self.invocation.env.get("XDG_STATE_HOME") or "~/.local/state")
        recent = config.entries(config.read(state / "opencode/model.json"), "recent")
        return f"{config.text(recent[0], 'providerID')}/{config.text(recent[0], 'modelID')}" if recent else ""

    def _only_providers_model(self) -> str:
        names = list(config.table(self._config, "provider"))
        if len(names) != 1:
            return ""
        return f"{names[0]}/{next(iter(config.table(self._config, 'provider', names[0], 'models')), '')}"

    def _configured_url(self, name: str) -> str:
        return config.text(self._config, "provider", name, "options", "baseURL")

    def _expanded(self, url: str) -> str:
        """OpenCode fills in `${NAME}` only when it makes a request."""
        return re.sub(r"\$\{(\w+)\}", lambda found: self.invocation.env.get(found[1], found[0]), url)

    @cached_property
    def _config(self) -> Json:
        resolved = _object_after(r"^(?=\{)", self._ask("debug", "config"))
        if resolved is None:
            raise UsageError("OpenCode cannot load its configuration: run `opencode debug config` to see why.")
        return resolved

    @cached_property
    def _catalogue_entry(self) -> Json:
        name, model = self._model
        heading = re.escape(f"{name}/{model}") if model else re.escape(f"{name}/") + r"\S+"
        return _object_after(rf"^{heading}\s+", self._ask("models", name, "--verbose")) or {}

    def _ask(self, *arguments: str) -> str:
        pure = ["--pure"] if self.invocation.has("--pure") else []
        return self.invocation.ask(*arguments, *pure, cwd=self._project())

    def _project(self) -> Path:
        """`opencode run --dir PATH` and `opencode PATH` both load that folder's configuration."""
        word = self._subcommand
        named = self.invocation.value("--dir") if word in ("run", "serve", "web", "acp") else word
        folder = self.invocation.path(named or ".")
        return folder if folder.is_dir() else self.invocation.cwd

    @property
    def _subcommand(self) -> str | None:
        return self.invocation.subcommand(OPTIONS_WITH_VALUES)


def _object_after(pattern: str, output: str) -> Json | None:
    """Plugins print lines of their own around OpenCode's answer."""
    for found in re.finditer(pattern, output, re.MULTILINE):
        with suppress(ValueError):
            return config.table(json.JSONDecoder().raw_decode(output, found.end())[0])
    return None


HARNESS = OpenCode
