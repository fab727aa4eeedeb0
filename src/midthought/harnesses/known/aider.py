"""aider. Its `.env` files beat the process environment, so the redirect is the one that it loads last."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from midthought.base.jsonio import Json
from midthought.harnesses import config, litellm
from midthought.harnesses.base import Harness, Provider, Traffic
from midthought.harnesses.invocation import Invocation

MESSAGE_OPTIONS = ("-m", "--message", "--msg", "-f", "--message-file")


class Aider(Harness):
    name = "aider"
    program = "aider"
    traffic = Traffic(
        prompts=(
            rb"Act as an expert software developer.\nTake requests for changes",
            rb"Act as an expert software developer.\nAlways use best practices",
            rb"Act as an expert code analyst.\nAnswer questions about the supplied",
            b"Act as an expert architect engineer and provide direction to your editor",
        ),
        side_prompts=(b"You are an expert software engineer that generates", b"*Briefly* summarize this partial"),
        acts_in_text=True,
        give_up_status=litellm.GIVE_UP_STATUS,
    )
    plain_flags = (
        *("-h", "--help", "--version", "--list-models", "--models", "--just-check-update", "--upgrade", "--update"),
        *("--install-main-branch", "--shell-completions", "--show-repo-map", "--show-prompts", "--apply"),
    )
    own_files = ("--chat-history-file", "--input-history-file", "--llm-history-file", "--analytics-log")
    transcripts = (".aider.chat.history.md", ".aider.input.history")

    @property
    def may_need_no_turn(self) -> bool:
        """Whether it has a job that asks the model only if there is something to fix or to describe."""
        return self.invocation.has("--lint", "--test", "--commit", "--exit", "--apply-clipboard-edits")

    @property
    def headless(self) -> bool:
        return self.invocation.has(*MESSAGE_OPTIONS, "--commit") or not self.invocation.on_terminal

    def selected(self) -> Provider:
        model = self._option("model", self._loaded)
        model = self._pairs("alias", ":").get(model, model)
        in_use = litellm.providers_in_use(self._env)
        prefix = in_use[0].id if in_use and not model else litellm.prefix_of(model)
        if self._has_own_url(model):
            return Provider(prefix, "", "the model's settings fix its api_base: use OPENAI_API_BASE").guardable()
        return self._checked(litellm.provider(prefix, self._env)).guardable()

    def providers(self, upstream: str | None) -> list[Provider]:
        return self._selected_and(map(self._checked, litellm.providers_in_use(self._env)))

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        moved = {prefix: url for prefix, url in urls.items() if litellm.is_moved(prefix, self._env)}
        defaults = {litellm.variable_of(prefix, self._env): url for prefix, url in urls.items() if prefix not in moved}
        # Only the last --env-file counts, so ours takes in the user's.
        lines = [config.text_of(self._env_file) if self._env_file.is_file() else ""]
        lines += [f"{litellm.variable_of(prefix, self._env)}={url}" for prefix, url in moved.items()]
        path = config.write_private(scratch / "env", "\n".join([*lines, ""]).encode())
        return self.invocation.without("--env-file").with_arguments("--env-file", path).with_variables(defaults)

    def _checked(self, provider: Provider) -> Provider:
        variable = "" if provider.obstacle else litellm.variable_of(provider.id, self._env)
        if variable and variable in self._pairs("set-env", "="):
            return Provider(provider.id, "", f"set-env fixes {variable}: put that in a .env file, or export it")
        return provider

    def _has_own_url(self, model: str) -> bool:
        named = self._option("model-settings-file", self._loaded)
        for path in self._files(".aider.model.settings.yml", named):
            for entry in config.entries(config.read(path, config.yaml_list), "items"):
                applies = entry.get("name") in (model, "aider/extra_params")
                if applies and config.text(entry, "extra_params", "api_base"):
                    return True
        return False

    def _option(self, name: str, env: Mapping[str, str]) -> str:
        return self.invocation.value(f"--{name}") or env.get(_variable(name)) or config.text(self._config, name)

    def _pairs(self, name: str, separator: str) -> dict[str, str]:
        """The keys and values of an option that can be given many times."""
        given = [flag.value for flag in self.invocation.flags(f"--{name}")]
        given = given or _listed(self._loaded.get(_variable(name), "")) or self._config.get(name) or []
        pairs = (str(each).partition(separator) for each in (given if isinstance(given, list) else [given]))
        return {key.strip(): value.strip() for key, _, value in pairs}

    @cached_property
    def _env(self) -> dict[str, str]:
        """The environment, as aider leaves it for LiteLLM."""
        env = self._loaded | self._pairs("set-env", "=")
        env |= {f"{name.upper()}_API_KEY": key for name, key in self._pairs("api-key", "=").items()}
        for option in ("openai-api-base", "openai-api-key", "anthropic-api-key"):
            if value := self._option(option, self._loaded):
                env[option.upper().replace("-", "_")] = value
        return env

    @cached_property
    def _loaded(self) -> dict[str, str]:
        files = (self.invocation.home / ".aider/oauth-keys.env", *self._files(".env"), self._env_file)
        return config.layered(dict(self.invocation.env), *map(config.dotenv, files))

    @cached_property
    def _env_file(self) -> Path:
        call = self.invocation
        return call.path(self._option("env-file", call.env) or str(call.repository / ".env"))

    @cached_property
    def _config(self) -> Json:
        files = self._files(".aider.conf.yml", self.invocation.value("-c", "--config"))
        return config.layered(*(config.read(path, config.yaml) for path in files))

    def _files(self, name: str, named: str | None = None) -> list[Path]:
        """The usual places of a file, weakest first, and then the one that an option has `named`."""
        call = self.invocation
        files = [folder / name for folder in (call.home, call.repository, call.cwd)]
        if named:
            files.append(call.path(named))
        return files


def _variable(option: str) -> str:
    return f"AIDER_{option.upper().replace('-', '_')}"


def _listed(text: str) -> list[str]:
    """The values in a variable: one, or several as `[a, b]`."""
    values = text[1:-1].split(",") if text.startswith("[") else [text]
    return [value.strip(" \"'") for value in values if value]


HARNESS = Aider
