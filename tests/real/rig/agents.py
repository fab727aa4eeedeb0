"""Four real harnesses, each configured as a user would: in its ordinary files, under a throwaway HOME."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pytest
import tomli_w

from midthought.base.jsonio import Json, merged

KEY = "dummy-key"
MODEL = "demo-model"
FILE, CONTENT = "hello.txt", "hello\n"


@dataclass(frozen=True)
class Setup:
    url: str
    """Without `/v1`."""
    cap: int | None = None
    window: int | None = None
    api: Literal["chat", "messages", "responses"] = "chat"
    """Only OpenCode and pi have a choice."""
    model: Json = field(default_factory=dict)
    """Laid over the model's entry, for OpenCode and pi."""
    config: Json = field(default_factory=dict)
    """Laid over the main settings file."""


class Agent(ABC):
    name: str
    command: tuple[str, ...]
    """Runs it headless, given a prompt."""
    env: tuple[tuple[str, str], ...] = ()
    sends_cap = True
    tool: str
    arguments: tuple[tuple[str, object], ...]
    """With `tool`, a call that writes FILE."""

    @abstractmethod
    def configure(self, home: Path, setup: Setup) -> None: ...


class AgentWithSessions(Agent):
    @abstractmethod
    def thoughts(self, home: Path) -> list[str]:
        """Each block of reasoning in its own session files: what the client really received."""


class Claude(AgentWithSessions):
    name = "claude"
    command = ("claude", "-p", "--model", MODEL)
    env = (("DISABLE_AUTOUPDATER", "1"),)
    tool, arguments = "Write", (("file_path", FILE), ("content", CONTENT))

    def configure(self, home: Path, setup: Setup) -> None:
        limits = {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": setup.cap, "CLAUDE_CODE_MAX_CONTEXT_TOKENS": setup.window}
        env = {"ANTHROPIC_BASE_URL": setup.url, "ANTHROPIC_API_KEY": KEY}
        env |= {name: str(tokens) for name, tokens in limits.items() if tokens}
        permissions = {"allow": ["Bash", "Read", "Write", "Edit"], "defaultMode": "acceptEdits"}
        write(home / ".claude/settings.json", merged({"env": env, "permissions": permissions}, setup.config))

    def thoughts(self, home: Path) -> list[str]:
        replies = (line["message"] for line in _lines(home / ".claude/projects") if line["type"] == "assistant")
        return [block["thinking"] for reply in replies for block in reply["content"] if block["type"] == "thinking"]


class OpenCode(AgentWithSessions):
    name = "opencode"
    command = ("opencode", "run")
    env = (("OPENCODE_DISABLE_MODELS_FETCH", "1"),)
    tool, arguments = "write", (("content", CONTENT), ("filePath", FILE))

    def configure(self, home: Path, setup: Setup) -> None:
        sdk = {"chat": "openai-compatible", "messages": "anthropic", "responses": "openai"}[setup.api]
        model: Json = {"reasoning": True}
        if setup.cap or setup.window:
            model["limit"] = {"context": setup.window or 200_000, "output": setup.cap or 32_000}
        options = {"baseURL": f"{setup.url}/v1", "apiKey": KEY}
        provider = {"npm": f"@ai-sdk/{sdk}", "options": options, "models": {MODEL: merged(model, setup.model)}}
        config = {"model": f"local/{MODEL}", "provider": {"local": provider}, "autoupdate": False}
        config["$schema"] = "https://opencode.ai/config.json"  # OpenCode edits a file that lacks it.
        write(home / ".config/opencode/opencode.json", merged(config, setup.config))

    def thoughts(self, home: Path) -> list[str]:
        with closing(sqlite3.connect(home / ".local/share/opencode/opencode.db")) as database:
            parts = [json.loads(data) for (data,) in database.execute("SELECT data FROM part ORDER BY id")]
        return [part["text"] for part in parts if part["type"] == "reasoning"]


class Pi(AgentWithSessions):
    name = "pi"
    command = ("pi", "-p")
    env = (("PI_OFFLINE", "1"),)
    tool, arguments = "write", (("path", FILE), ("content", CONTENT))

    def configure(self, home: Path, setup: Setup) -> None:
        api = {"chat": "openai-completions", "messages": "anthropic-messages", "responses": "openai-responses"}
        limits = {"maxTokens": setup.cap, "contextWindow": setup.window}
        model = {"id": MODEL, "reasoning": True} | {name: tokens for name, tokens in limits.items() if tokens}
        url = setup.url if setup.api == "messages" else f"{setup.url}/v1"
        provider = {"baseUrl": url, "api": api[setup.api], "apiKey": KEY, "models": [merged(model, setup.model)]}
        settings = {"defaultProvider": "local", "defaultModel": MODEL}
        write(home / ".pi/agent/models.json", {"providers": {"local": provider}})
        write(home / ".pi/agent/settings.json", merged(settings, setup.config))

    def thoughts(self, home: Path) -> list[str]:
        messages = (line["message"] for line in _lines(home / ".pi/agent/sessions") if line["type"] == "message")
        replies = (message for message in messages if message["role"] == "assistant")
        return [block["thinking"] for reply in replies for block in reply["content"] if block["type"] == "thinking"]


class Codex(AgentWithSessions):
    name = "codex"
    command = ("codex", "exec", "--skip-git-repo-check")
    env = (("LOCAL_API_KEY", KEY),)
    sends_cap = False
    tool, arguments = "exec_command", (("cmd", f"echo hello > {FILE}"),)

    def configure(self, home: Path, setup: Setup) -> None:
        provider = {"name": "local", "base_url": f"{setup.url}/v1", "env_key": "LOCAL_API_KEY"}
        config: Json = {"model": MODEL, "model_provider": "local", "model_providers": {"local": provider}}
        config["sandbox_mode"] = "workspace-write"
        if setup.window:
            config["model_context_window"] = setup.window
        write(home / ".codex/config.toml", tomli_w.dumps(merged(config, setup.config)))

    def thoughts(self, home: Path) -> list[str]:
        items = (line["payload"] for line in _lines(home / ".codex/sessions") if line["type"] == "response_item")
        thoughts = (item.get("content") or item["summary"] for item in items if item["type"] == "reasoning")
        return ["".join(part["text"] for part in parts) for parts in thoughts]


CLAUDE, OPENCODE, PI, CODEX = AGENTS = (Claude(), OpenCode(), Pi(), Codex())


def only(*agents: Agent) -> pytest.MarkDecorator:
    """Run a test with these harnesses, and not all four."""
    return pytest.mark.parametrize("agent", agents, ids=lambda agent: agent.name)


def write(path: Path, content: Json | str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


def _lines(folder: Path) -> Iterator[Any]:
    for path in sorted(folder.rglob("*.jsonl")):
        yield from map(json.loads, path.read_bytes().splitlines())
