"""pi. Its files settle a model that they name exactly; for built-in providers and patterns, pi is asked."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from midthought.base import jsonio
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json
from midthought.harnesses.base import (
    OTHER_PROTOCOL,
    SESSION_HEADER,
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

GUARDED_APIS = ("openai-completions", "openai-responses", "anthropic-messages")
DEFAULT_LIMITS = {"maxTokens": 16_384, "contextWindow": 128_000}
DEFAULT_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384}
ROOM_TO_ANSWER = 1024
RESUMING = ("-c", "--continue", "-r", "--resume", "--session", "--session-id", "--fork")
CHOOSING_OPTIONS = ("--provider", "--model", "--models", "--thinking", "--agent-dir", "--extension", "-e")
CHOOSING_SWITCHES = ("--no-extensions", "-ne", "--approve", "-a", "--no-approve", "-na")
BUILT_IN_TOOLS = ("bash", "edit", "find", "grep", "ls", "powershell", "read", "write")
LEFT_MARKER = "left-the-guard"
# pi sends no session id on Chat or Messages, and without one a thought cannot outlive this process.
BEFORE_REQUEST = """pi.on("before_provider_headers", (event, context) => {
  const [urls, header, marker] = %s;
  if (urls.some((url) => context.model?.baseUrl?.startsWith(url))) {
    event.headers[header] = context.sessionManager.getSessionId();
    rmSync(marker, { force: true });
  } else writeFileSync(marker, "");
});"""
# A provider's `baseUrl` moves all of its models, with their keys. This moves only those at one address.
MOVE_SOME = """pi.on("session_start", (_, { modelRegistry }) => {
  const [name, own, guard] = %s;
  const models = ["chat", "image", "classifier"].flatMap((type) => modelRegistry.getModelsOfType(type, name));
  pi.registerProvider(name, { models: models.map((m) => (m.baseUrl === own ? { ...m, baseUrl: guard } : m)) });
});"""


class Choice(msgspec.Struct, frozen=True):
    model: Json
    """In the shape of pi's own record, with the provider's fields filled in."""
    thinking_level: str


class Pi(Harness):
    name = "pi"
    program = "pi"
    traffic = Traffic(user_agent="pi/", session_headers=("session-id",), wants_full_length=True)
    folders = (r"\.pi(?:/|$)", "sessions/--")
    plain_commands = ("install", "remove", "uninstall", "update", "list", "config", "auth", "mcp")
    plain_flags = ("-h", "--help", "-v", "--version", "--list-models", "--export")
    own_files = ("--session", "--session-dir", "--agent-dir", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")

    @property
    def subcommand(self) -> str | None:
        """Its first argument, since pi looks for a subcommand nowhere else."""
        return next(iter(self.invocation.argv[1:]), None)

    @property
    def offers_no_tools(self) -> bool:
        call = self.invocation
        return call.has("--no-tools", "-nt", "--no-builtin-tools", "-nbt") or call.value("--tools", "-t") == ""

    @property
    def headless(self) -> bool:
        mode = self.invocation.value("--mode")
        one_shot = mode == "json" or self.invocation.has("-p", "--print") or not self.invocation.on_terminal
        return one_shot and mode != "rpc"

    def selected(self) -> Provider:
        model = self._choice.model
        name = config.text(model, "provider")
        if (api := config.text(model, "api")) not in GUARDED_APIS:
            raise UsageError(
                f"pi's provider `{name}` speaks `{api}`, which cannot be guarded: choose another with --model."
            )
        return Provider(name, config.text(model, "baseUrl"))

    def providers(self, upstream: str | None) -> list[Provider]:
        models = {name: self._models_of(name) for name in self._declared}
        if not self.headless or self.invocation.has(*RESUMING):  # only then can it come to a built-in one
            available = config.entries(self._answers, "get_available_models", "models")
            for name in dict.fromkeys(config.text(model, "provider") for model in available):
                models[name] = [model for model in available if model.get("provider") == name]
        return self._selected_and(_provider(name, own) for name, own in models.items() if own)

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        own = {each.id: each.url for each in self.providers(None)}
        calls = []
        for name, url in urls.items():
            if self._is_spread(name):
                calls.append(MOVE_SOME % json.dumps([name, own[name], url]))
            else:
                calls.append(f"pi.registerProvider({json.dumps(name)}, {json.dumps({'baseUrl': url})});")
        calls.append(BEFORE_REQUEST % json.dumps([list(urls.values()), SESSION_HEADER, str(scratch / LEFT_MARKER)]))
        extension = scratch / "midthought.mjs"
        imports = 'import { rmSync, writeFileSync } from "node:fs";'
        extension.write_text(f"{imports}\nexport default (pi) => {{ {' '.join(calls)} }};\n")
        # After the user's own extensions, so that ours has the last word.
        after = max((flag.end for flag in self.invocation.flags("--extension", "-e")), default=1)
        return self.invocation.with_arguments("-e", str(extension), at=after)

    def addresses_on_disk(self) -> Mapping[str, object]:
        return {name: urls for name in self._declared if any(urls := self._declared_urls(name))}

    def may_end_on(self, tool: str) -> bool:
        return tool not in BUILT_IN_TOOLS  # an extension's tool can end the job

    def left_the_guard(self, scratch: Path) -> bool:
        return (scratch / LEFT_MARKER).exists()

    def announce(self, urls: Mapping[str, str]) -> str:
        return partly_guarded(filter(self._is_spread, urls))

    def _is_spread(self, name: str) -> bool:
        """Whether its models, of any type, may be at several addresses."""
        declared = config.entries(self._declared, name, "models")
        urls = self._declared_urls(name) if declared else set()
        if not (declared and self._choice_from_files()):
            available = config.entries(self._answers, "get_available_models", "models")
            urls |= {config.text(model, "baseUrl") for model in available if model.get("provider") == name}
        return len(urls) > 1

    def _declared_urls(self, name: str) -> set[str]:
        """The provider's own, which any built-in models have, and those of its declared models."""
        shared = config.text(self._declared, name, "baseUrl")
        return {
            shared,
            *(config.text(model, "baseUrl") or shared for model in config.entries(self._declared, name, "models")),
        }

    def limits_at(self, is_there: Callable[[Provider], bool]) -> list[ModelLimits]:
        chosen = {_key(model): model for name in self._declared for model in self._models_of(name)}
        available = {}
        with suppress(UsageError):  # its files are enough for the models that they declare
            available = {_key(each): each for each in config.entries(self._answers, "get_available_models", "models")}
        with suppress(UsageError):
            chosen[_key(self._choice.model)] = self._choice.model
        found = []
        for key in chosen | available:
            model = available.get(key, {}) | chosen.get(key, {})
            if is_there(Provider(key[0], config.text(model, "baseUrl"))):
                limits = self._limits_of(Choice(model, self._thinking_level(*key)))
                found.append(ModelLimits(limits, *key, is_chosen=key in chosen))
        return found

    def limits(self) -> Limits:
        return self._limits_of(self._choice)

    def _limits_of(self, choice: Choice) -> Limits:
        model = DEFAULT_LIMITS | choice.model
        name, model_id = _key(model)
        overridden = model_id in config.table(self._declared, name, "modelOverrides")
        listed = any(entry.get("id") == model_id for entry in self._models_of(name))
        entry = f"models[id={model_id}]" if listed and not overridden else f"modelOverrides.{model_id}"
        key, file = f"providers.{name}.{entry}", self._directory / "models.json"
        cap = config.count(model, "maxTokens")
        return Limits(
            cap=Limit(cap, f"{key}.maxTokens in {file}"),
            window=Limit(config.count(model, "contextWindow"), f"{key}.contextWindow in {file}"),
            thinking_budget=self._budget(choice, cap),
        )

    def _budget(self, choice: Choice, cap: int | None) -> Limit:
        model, level = choice.model, choice.thinking_level
        level = "high" if level in ("xhigh", "max") else level
        compat = config.table(model, "compat")
        by_field = compat.get("thinkingTokenBudgetField") or compat.get("supportsThinkingTokenBudget")
        by_api = model.get("api") == "anthropic-messages" and not compat.get("forceAdaptiveThinking")
        if level not in DEFAULT_BUDGETS or not model.get("reasoning") or not (by_field or by_api):
            return Limit(None, "")
        budget = config.count(self._settings, "thinkingBudgets", level) or DEFAULT_BUDGETS[level]
        setting = f"thinkingBudgets.{level} in {self._directory / 'settings.json'}"
        return Limit(min(budget, max(0, cap - ROOM_TO_ANSWER)) if cap else budget, setting)

    @cached_property
    def _choice(self) -> Choice:
        return self._choice_from_files() or self._choice_from_pi()

    def _choice_from_files(self) -> Choice | None:
        call, settings = self.invocation, self._settings
        # Whether a project's settings count depends on trust, and a scope changes the first model.
        scoped = call.has("--models") or settings.get("enabledModels")
        if scoped or call.has("--extension", "-e") or (call.cwd / ".pi/settings.json").exists():
            return None
        name, model_id = config.text(settings, "defaultProvider"), config.text(settings, "defaultModel")
        if wanted := call.value("--model"):
            provider = call.value("--provider")
            name, model_id = (provider, wanted) if provider else wanted.partition("/")[::2]
        model = next((model for model in self._models_of(name) if model.get("id") == model_id), None)
        if model is None or not (model.get("baseUrl") and model.get("api")):
            return None
        return Choice(model, self._thinking_level(name, model_id))

    def _thinking_level(self, name: str, model_id: str) -> str:
        return (
            self.invocation.value("--thinking")
            or config.text(self._settings, "modelThinkingLevels", f"{name}/{model_id}")
            or config.text(self._settings, "defaultThinkingLevel")
            or "medium"
        )

    def _choice_from_pi(self) -> Choice:
        state = config.table(self._answers, "get_state")
        if not config.text(state, "model", "baseUrl"):
            raise UsageError("pi has no model to start with: add --model PROVIDER/MODEL, from `pi --list-models`.")
        return Choice(config.table(state, "model"), config.text(state, "thinkingLevel"))

    @cached_property
    def _answers(self) -> Json:
        """What pi says of its first model and of those that it has a key for, by command."""
        call = self.invocation
        options = [word for flag in call.flags(*CHOOSING_OPTIONS) for word in call.argv[flag.start : flag.end]]
        options += filter(call.has, CHOOSING_SWITCHES)
        questions = b'{"type": "get_available_models"}\n{"type": "get_state"}\n'
        output = call.ask("--mode", "rpc", "--no-session", "--offline", *options, stdin=questions)
        replies = map(jsonio.loads_object, output.split("\n"))
        return {config.text(reply, "command"): config.table(reply, "data") for reply in replies}

    def _models_of(self, name: str) -> list[Json]:
        provider = config.table(self._declared, name)
        shared = {"provider": name} | {key: provider[key] for key in ("baseUrl", "api", "compat") if key in provider}
        return [
            config.layered(shared, model, config.table(provider, "modelOverrides", config.text(model, "id")))
            for model in config.entries(provider, "models")
            if model.get("type", "chat") == "chat"
        ]

    @cached_property
    def _declared(self) -> Json:
        return config.table(config.read(self._directory / "models.json", config.jsonc), "providers")

    @cached_property
    def _settings(self) -> Json:
        return config.read(self._directory / "settings.json")

    @property
    def _directory(self) -> Path:
        call = self.invocation
        return call.path(call.value("--agent-dir") or call.env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent")


def _key(model: Json) -> tuple[str, str]:
    return config.text(model, "provider"), config.text(model, "id")


def _provider(name: str, models: list[Json]) -> Provider:
    if any(config.text(model, "api") not in ("", *GUARDED_APIS) for model in models):
        return Provider(name, "", OTHER_PROTOCOL)
    return Provider.of_models(name, {config.text(model, "baseUrl") for model in models})


HARNESS = Pi
