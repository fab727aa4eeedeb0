"""mini-swe-agent. An `api_base` in its config beats LiteLLM's variables, and is moved by one more `-c`."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from midthought.base import jsonio, system
from midthought.base.errors import UsageError
from midthought.base.jsonio import Json
from midthought.harnesses import config, litellm
from midthought.harnesses.base import Harness, Provider, Traffic
from midthought.harnesses.invocation import Invocation

CONFIG = ("-c", "--config")
URL_KEYS = ("base_url", "api_base")
"""In `model_kwargs`, strongest first."""


class MiniSweAgent(Harness):
    name = "mini-swe-agent"
    program = "mini"
    traffic = Traffic(
        prompts=(b"You are a helpful assistant that can interact with a computer",),
        acts_in_text=True,  # with its text-based models
        summary_phrases=("Your context window is almost full", "Respond with the summary only."),
        give_up_status=litellm.GIVE_UP_STATUS,
    )
    folders = (r"\.config(?:/|$)",)
    plain_flags = ("--help", "--install-completion", "--show-completion")
    own_files = ("-o", "--output")
    transcripts = (".traj.json",)

    @property
    def headless(self) -> bool:
        call = self.invocation
        return (call.has("-y", "--yolo") and call.has("--exit-immediately")) or not call.on_terminal

    def selected(self) -> Provider:
        call = self.invocation
        kind = call.value("--model-class") or config.text(self._model, "model_class") or "litellm"
        if "litellm" not in kind.lower():
            raise UsageError("Only mini-swe-agent's LiteLLM models can be redirected: leave out its model class.")
        name = (
            call.value("-m", "--model") or config.text(self._model, "model_name") or self._env.get("MSWEA_MODEL_NAME")
        )
        if not name:
            raise UsageError("mini-swe-agent has no model: add --model, or run `mini-extra config setup`.")
        for key in URL_KEYS:
            if url := config.text(self._model, "model_kwargs", key):
                return Provider(key, url)
        return litellm.provider(litellm.prefix_of(name), self._env).guardable()

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        call, [(name, url)] = self.invocation, urls.items()
        if name not in URL_KEYS:
            return call.with_variables({litellm.variable_of(name, self._env): url})
        # The last one wins, and any one replaces the default file.
        after = max((flag.end for flag in call.flags(*CONFIG)), default=1)
        default = () if after > 1 else ("-c", *self._specs)
        return call.with_arguments(*default, "-c", f"model.model_kwargs.{name}={url}", at=after)

    def why_unfinished(self, last_calls: Sequence[str]) -> str:
        """Read from its trajectory. It submits with an ordinary command, and exits 0 at its own limits too."""
        named, task = self.invocation.value("-o", "--output"), self.invocation.value("-t", "--task")
        path = self.invocation.path(named) if named else self._directory / "last_mini_run.traj.json"
        try:
            trajectory = config.read(path) if path.is_file() else {}
        except UsageError:
            return ""
        opening = json.dumps(config.entries(trajectory, "messages")[:2])
        if task and not named and json.dumps(task).strip('"') not in opening:
            return ""  # another run has written the shared file since
        status = config.text(trajectory, "info", "exit_status")
        return "" if status in ("", "Submitted") else f"its trajectory ends on {status}"

    @cached_property
    def _model(self) -> Json:
        return config.table(config.layered(*map(self._read, self._specs)), "model")

    @property
    def _specs(self) -> list[str]:
        given = [flag.value for flag in self.invocation.flags(*CONFIG)]
        return given or [self._env.get("MSWEA_MINI_CONFIG_PATH") or "mini.yaml"]

    def _read(self, spec: str) -> Json:
        """`a.b=value`, or a file. The files that come with the program name no server."""
        key, equals, written = spec.partition("=")
        if equals:
            value: Any = written
            with suppress(ValueError):
                value = json.loads(written)
            return jsonio.nested(tuple(key.split(".")), value)
        name = Path(spec).with_suffix(".yaml") if Path(spec).name else Path(spec)
        paths = (self.invocation.path(folder) / name for folder in (".", self._env.get("MSWEA_CONFIG_DIR", ".")))
        return next((config.read(path, config.yaml) for path in paths if path.exists()), {})

    @cached_property
    def _env(self) -> dict[str, str]:
        return config.dotenv(self._directory / ".env") | dict(self.invocation.env)

    @property
    def _directory(self) -> Path:
        call = self.invocation
        usual = f"{system.user_config_folder(call.env)}/mini-swe-agent"
        return call.path(call.env.get("MSWEA_GLOBAL_CONFIG_DIR") or usual)


HARNESS = MiniSweAgent
