"""Five more real harnesses, each with its base URL only in its ordinary files. All speak Chat Completions."""

from pathlib import Path

import yaml

from tests.real.rig.agents import AGENTS, CONTENT, FILE, KEY, MODEL, Agent, Setup, write

_OFFLINE_LITELLM = (("LITELLM_LOCAL_MODEL_COST_MAP", "True"),)


class Qwen(Agent):
    name = "qwen"
    command = ("qwen", "-y")
    env = (("LOCAL_API_KEY", KEY),)
    tool, arguments = "run_shell_command", (("command", f"echo hello > {FILE}"),)

    def configure(self, home: Path, setup: Setup) -> None:
        model = {"id": MODEL, "envKey": "LOCAL_API_KEY", "baseUrl": f"{setup.url}/v1"}
        if setup.cap:
            model["generationConfig"] = {"samplingParams": {"max_tokens": setup.cap}}
        settings = {"security": {"auth": {"selectedType": "openai"}}, "model": {"name": MODEL}}
        write(home / ".qwen/settings.json", settings | {"modelProviders": {"openai": [model]}})


class Cline(Agent):
    name = "cline"
    command = ("cline", "--act", "--auto-approve", "true")
    sends_cap = False
    tool, arguments = "run_commands", (("commands", [f"echo hello > {FILE}"]),)

    def configure(self, home: Path, setup: Setup) -> None:
        name = "openai-compatible"
        settings = {"provider": name, "apiKey": KEY, "model": MODEL, "baseUrl": f"{setup.url}/v1"}
        provider = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
        saved = {"version": 1, "lastUsedProvider": name, "modes": {}, "providers": {name: provider}}
        write(home / ".cline/data/settings/providers.json", saved)


class Kilo(Agent):
    name = "kilo"
    command = ("kilo", "run", "--auto")
    env = (("KILO_DISABLE_MODELS_FETCH", "1"), ("KILO_TELEMETRY_LEVEL", "off"))
    tool, arguments = "write", (("content", CONTENT), ("filePath", FILE))

    def configure(self, home: Path, setup: Setup) -> None:
        model = {"reasoning": True, "limit": {"context": 200_000, "output": setup.cap or 32_000}}
        options = {"baseURL": f"{setup.url}/v1", "apiKey": KEY}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {MODEL: model}}
        config = {"model": f"local/{MODEL}", "provider": {"local": provider}, "autoupdate": False}
        write(home / ".config/kilo/kilo.json", config)


class Aider(Agent):
    """It has no tools, and writes the files that a reply lists."""

    name = "aider"
    command = ("aider", "--yes-always", "--no-pretty", "--message")
    env = _OFFLINE_LITELLM
    sends_cap = False
    tool, arguments = "", ()
    listing = f"{FILE}\n```\n{CONTENT}```\n"

    def configure(self, home: Path, setup: Setup) -> None:
        config = dict.fromkeys(["git", "check-update", "analytics", "show-model-warnings", "show-release-notes"], False)
        write(home / ".aider.conf.yml", yaml.dump(config | {"model": f"openai/{MODEL}"}))
        write(home / ".env", f"OPENAI_BASE_URL={setup.url}/v1\nOPENAI_API_KEY={KEY}\n")


class Mini(Agent):
    name = "mini"
    command = ("mini", "-y", "--exit-immediately", "-c", "mini.yaml", "-c", "../home/local.yaml", "--task")
    env = _OFFLINE_LITELLM
    sends_cap = False
    tool, arguments = "bash", (("command", f"echo hello > {FILE}; echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),)

    def configure(self, home: Path, setup: Setup) -> None:
        model = {"model_name": f"openai/{MODEL}", "model_kwargs": {"api_base": f"{setup.url}/v1"}}
        model["context_window"] = setup.window or 200_000
        write(home / "local.yaml", yaml.dump({"model": model}))
        variables = f"MSWEA_CONFIGURED=true\nMSWEA_COST_TRACKING=ignore_errors\nOPENAI_API_KEY={KEY}\n"
        write(home / ".config/mini-swe-agent/.env", variables)


QWEN, CLINE, KILO, AIDER, MINI = MORE_AGENTS = (Qwen(), Cline(), Kilo(), Aider(), Mini())
EVERY_AGENT = (*AGENTS, *MORE_AGENTS)
