"""Claude Code. Its settings files beat the process environment, so the redirect is a `--settings` file."""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from midthought.base import jsonio, system
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json
from midthought.harnesses.base import Harness, Limit, Limits, Provider, Traffic
from midthought.harnesses.invocation import Invocation
lazy from midthought.harnesses import config
lazy from midthought.harnesses.lasting_link import LastingLink
lazy from midthought.harnesses.web_proxy import bypass_for

BASE_URL = "ANTHROPIC_BASE_URL"
DEFAULT_URL = "https://api.anthropic.com"
CLOUD_SWITCHES = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
}
RUNS_ELSEWHERE = ("--bg", "--background", "--cloud", "--desktop", "--environment")
CAP_FOR_UNKNOWN_MODELS = 32_000
WINDOW_FOR_UNKNOWN_MODELS = 1_000_000
LARGEST_CAP = 128_000
OWN_MODELS = ("claude", "default", "best", "fable", "opus", "sonnet", "haiku")

Layers = dict[str, Json]
"""Settings by where they came from, weakest first."""


class ClaudeCode(Harness):
    name = "Claude Code"
    program = "claude"
    traffic = Traffic(
        user_agent="claude-cli/",
        session_headers=("x-claude-code-session-id",),
        delegate_headers=("x-claude-code-agent-id",),
        summary_phrases=("<summary> block", "summary of the conversation"),
        delta_patience=600,
    )
    folders = (r"\.claude(?:/|$)", "projects/-", "[^/]+/subagents(?:/|$)")
    options_with_values = (
        *("--add-dir", "--agent", "--agents", "--allowedTools", "--allowed-tools", "--append-system-prompt", "--betas"),
        *("--debug-file", "--disallowedTools", "--disallowed-tools", "--effort", "--fallback-model", "--mcp-config"),
        *("--model", "-n", "--name", "--permission-mode", "--plugin-dir", "-r", "--resume", "--setting-sources"),
        *("--settings", "--system-prompt", "--tools", "-w", "--worktree"),
    )
    plain_commands = (
        *("accept-program", "agents", "attach", "auth", "auto-mode", "doctor", "gateway", "import", "install", "kill"),
        *("logs", "mcp", "plugin", "plugins", "purge", "respawn", "rm", "setup-token", "stop", "update", "upgrade"),
        "ultrareview",
    )
    plain_flags = ("-h", "--help", "-v", "--version")
    roaming_options = ("-w", "--worktree", "--add-dir")
    own_files = ("--debug-file", "CLAUDE_CONFIG_DIR")
    hidden_worktrees = (".claude",)
    final_tools = ("StructuredOutput",)

    @property
    def offers_no_tools(self) -> bool:
        call = self.invocation
        return call.value("--tools") == "" or call.value("--disallowedTools", "--disallowed-tools") == "*"

    @property
    def headless(self) -> bool:
        return self.invocation.has("-p", "--print") or not self.invocation.on_terminal

    @property
    def environment(self) -> Mapping[str, str]:
        """Its variables, less a repository's own, which must not make the guard trust a certificate."""
        own = (config.table(layer, "env") for source, layer in self._layers.items() if source not in self._project)
        return {name: str(value) for name, value in config.layered(dict(self.invocation.env), *own).items()}

    def check_can_redirect(self) -> None:
        for switch, cloud in CLOUD_SWITCHES.items():
            if str(self._env.get(switch)).strip().lower() in ("1", "true", "yes", "on"):
                raise UsageError(
                    f"Claude Code is set to use {cloud}, whose requests cannot be redirected."
                    f" To guard another server, unset {self._where(switch)}."
                )
        for flag in filter(self.invocation.has, RUNS_ELSEWHERE):
            raise UsageError(f"With {flag}, Claude Code works outside this process, past the guard: leave it out.")
        if _sets_url(self._managed):
            raise UsageError(
                f"Managed settings fix {self._where(BASE_URL)}, and nothing overrides them:"
                " ask their owner to point it at `midthought serve`."
            )

    def selected(self) -> Provider:
        # Claude Code holds a repository's URL back until the user trusts the folder. Adopting it would skip that.
        if not self.headless and _sets_url(self._project) and not self._folder_is_trusted():
            raise UsageError(
                f"This folder sets {self._where(BASE_URL)}, and Claude Code does not trust the folder yet:"
                " run `claude` here once, or confirm the server with --upstream URL."
            )
        return self._provider()

    def providers(self, upstream: str | None) -> list[Provider]:
        return [self._provider()]

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        variables = {BASE_URL: urls[BASE_URL]} | bypass_for(urls[BASE_URL], self._env)
        # Only the last --settings counts, so ours takes in the user's. It is a file because theirs may hold a key.
        settings = jsonio.dumps(jsonio.merged(self._flag_settings, {"env": variables}))
        path = config.write_private(scratch / "settings.json", settings)
        if not self.headless:  # as it exits, it prints a command to resume with, and that repeats this path
            path = self._link.lead_to(path)
        return self.invocation.without("--settings").with_arguments("--settings", path).with_variables(variables)

    def tidy_up(self, urls: Mapping[str, str], scratch: Path) -> None:
        self._link.release(self._flag_file)

    def read_again(self) -> Harness:
        """It has only our copy of `--settings`, whose source may be a pipe."""
        return type(self)(
            self.invocation.without("--settings").with_arguments("--settings", json.dumps(self._flag_settings))
        )

    def addresses_on_disk(self) -> Mapping[str, object]:
        return {BASE_URL: self._provider().url}

    def may_end_on(self, tool: str) -> bool:
        return super().may_end_on(tool) or tool.startswith("mcp__")  # a user's own tool may be how a job is handed in

    def limits(self) -> Limits:
        # Its defaults for its own models change from release to release, so those are left untold.
        unknown = not any(word in self._model().lower() for word in OWN_MODELS)
        cap = self._limit("CLAUDE_CODE_MAX_OUTPUT_TOKENS", CAP_FOR_UNKNOWN_MODELS if unknown else None)
        return Limits(
            cap=Limit(cap.tokens and min(cap.tokens, LARGEST_CAP), cap.setting),
            window=self._limit("CLAUDE_CODE_MAX_CONTEXT_TOKENS", WINDOW_FOR_UNKNOWN_MODELS if unknown else None),
            thinking_budget=self._limit("MAX_THINKING_TOKENS", None),
        )

    def _provider(self) -> Provider:
        return Provider(BASE_URL, config.text(self._env, BASE_URL) or DEFAULT_URL)

    def _model(self) -> str:
        chosen = self.invocation.value("--model") or config.text(self._env, "ANTHROPIC_MODEL")
        return chosen or config.text(config.layered(*self._layers.values()), "model") or "default"

    def _limit(self, variable: str, default: int | None) -> Limit:
        return Limit(config.count(self._env, variable) or default, self._where(variable))

    def _where(self, variable: str) -> str:
        sources = [source for source, layer in self._layers.items() if variable in config.table(layer, "env")]
        return f"env.{variable} in {sources[-1]}" if sources else f"the variable {variable}"

    @cached_property
    def _env(self) -> dict[str, str]:
        layers = (config.table(layer, "env") for layer in self._layers.values())
        return {name: str(value) for name, value in config.layered(dict(self.invocation.env), *layers).items()}

    @cached_property
    def _layers(self) -> Layers:
        state = {str(self._state_file): {"env": config.table(self._state, "env")}}
        user = _read_all(self._directory / "settings.json") if self._loads("user") else {}
        return state | user | self._project | {"--settings": self._flag_settings} | self._managed

    @cached_property
    def _project(self) -> Layers:
        cwd, repository = self.invocation.cwd, self.invocation.repository
        shared = [cwd / ".claude/settings.json"] if self._loads("project") else []
        local = [at / ".claude/settings.local.json" for at in (cwd, repository)] if self._loads("local") else []
        return _read_all(*shared, *local)

    @cached_property
    def _managed(self) -> Layers:
        folder = self.invocation.root / system.machine_config_folder("claude-code", "ClaudeCode")
        return _read_all(folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json")))

    @cached_property
    def _flag_settings(self) -> Json:
        if (path := self._flag_file) is None:
            return config.parse(self.invocation.value("--settings") or "", "The value of --settings")
        if not path.exists():
            raise UsageError("The value of --settings is neither a JSON object nor a file that exists.")
        return config.read(path)

    @property
    def _flag_file(self) -> Path | None:
        given = self.invocation.value("--settings")
        return None if given is None or given.lstrip().startswith("{") else self.invocation.path(given)

    @cached_property
    def _link(self) -> LastingLink:
        return LastingLink()

    def _loads(self, source: str) -> bool:
        sources = self.invocation.value("--setting-sources")
        chosen = sources is None or source in map(str.strip, sources.split(","))
        return chosen and not self.invocation.has("--restricted")

    @property
    def _directory(self) -> Path:
        return self.invocation.path(self.invocation.env.get("CLAUDE_CONFIG_DIR") or "~/.claude")

    @property
    def _state_file(self) -> Path:
        return self.invocation.path(self.invocation.env.get("CLAUDE_CONFIG_DIR") or "~/") / ".claude.json"

    @cached_property
    def _state(self) -> Json:
        return config.read(self._state_file)

    def _folder_is_trusted(self) -> bool:
        cwd = self.invocation.cwd
        projects = (config.table(self._state, "projects", folder.as_posix()) for folder in (cwd, *cwd.parents))
        return cwd == self.invocation.home or any(project.get("hasTrustDialogAccepted") for project in projects)


def _read_all(*paths: Path) -> Layers:
    return {str(path): config.read(path) for path in paths}


def _sets_url(layers: Layers) -> bool:
    return any(config.text(layer, "env", BASE_URL) for layer in layers.values())


HARNESS = ClaudeCode
