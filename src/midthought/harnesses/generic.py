"""Any other command: it is redirected through the variables that the OpenAI and Anthropic SDKs read."""

from collections.abc import Mapping
from pathlib import Path

from midthought.base.errors import UsageError
from midthought.harnesses.base import Harness, Provider
from midthought.harnesses.invocation import Invocation
lazy from midthought.core.servers.address import Address
lazy from midthought.harnesses.route import is_at

# Each SDK's variables, under the URL that it uses without them.
_VARIABLES = {
    "https://api.openai.com/v1": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "https://api.anthropic.com": ("ANTHROPIC_BASE_URL",),
}
_KEY_STARTS = {"https://api.openai.com/v1": ("sk-proj-", "sk-svcacct-"), "https://api.anthropic.com": ("sk-ant-",)}


class Generic(Harness):
    name = "The command"
    program = ""
    is_one_agent = False

    @property
    def headless(self) -> bool:
        # There is no telling whether it draws on the terminal, so assume that it does.
        return not self.invocation.on_terminal

    def selected(self) -> Provider:
        raise UsageError(
            f"There is no telling which server `{self.invocation.program}` uses: name it with --upstream URL."
            " If it only starts a harness, as `timeout` and `env` do, put it before `midthought` instead."
        )

    def providers(self, upstream: str | None) -> list[Provider]:
        """The SDKs that already use the upstream. If none does, those that have been given no URL are taken to."""
        current = [
            Provider(name, self._given(name, *names) or default)
            for default, names in _VARIABLES.items()
            for name in names
        ]
        if upstream is None:
            return current
        if there := [provider for provider in current if is_at(provider, Address.parse(upstream))]:
            return there
        adopted = []
        for default, names in _VARIABLES.items():
            if not self._given(*names):
                is_its_own = f".{Address.parse(upstream).host}".endswith(f".{Address.parse(default).host}")
                adopted += [
                    Provider(name, upstream, foreign_keys=() if is_its_own else _KEY_STARTS[default]) for name in names
                ]
        return adopted or current

    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        return self.invocation.with_variables(self._variables(urls))

    def may_end_on(self, tool: str) -> bool:
        return True  # its tools are unknown, and the call may be all that it wanted

    def announce(self, urls: Mapping[str, str]) -> str:
        return "set " + " ".join(f"{name}={url}" for name, url in self._variables(urls).items())

    def _given(self, *names: str) -> str:
        return next(filter(None, map(self.invocation.env.get, names)), "")

    def _variables(self, urls: Mapping[str, str]) -> dict[str, str]:
        """Those to set. The user's own URL keeps its shape, and a new one ends in `/v1` if that SDK's default does."""
        variables = {}
        for default, names in _VARIABLES.items():
            for name in (name for name in names if name in urls):
                if self._given(*names):
                    variables[name] = urls[name]
                else:
                    variables[name] = urls[name].removesuffix("/v1") + Address.parse(default).version
        return variables
