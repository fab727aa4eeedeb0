"""What every harness module provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import msgspec

from midthought.base.errors import UsageError
from midthought.harnesses.invocation import Invocation
lazy from midthought.core.servers.address import Address

SESSION_HEADER = "x-midthought-session"
"""For a client that has no session header of its own."""
OTHER_PROTOCOL = "it speaks another protocol than Chat Completions, Messages and Responses"


class Provider(msgspec.Struct, frozen=True):
    """A server that a harness is configured to use, under the harness's name for it."""

    id: str
    url: str
    obstacle: str = ""
    """Why it cannot be guarded, if it cannot."""
    foreign_keys: tuple[str, ...] = ()
    """How the keys begin that must not go there, since the user has not told their SDK to use this server."""

    @classmethod
    def of_models(cls, name: str, urls: Collection[str]) -> Provider:
        """The provider of models at these URLs. A redirect moves them all, so they must be at one address."""
        if len(urls) != 1:
            return cls(name, "", "its models are at several addresses")
        return cls(name, next(iter(urls)))

    @property
    def address(self) -> Address:
        try:
            return Address.parse(self.url)
        except UsageError:
            raise UsageError(
                f"The base URL of the provider `{self.id}` is not an http or https URL:"
                " write it like http://localhost:8080/v1."
            ) from None

    def guardable(self) -> Provider:
        if self.obstacle:
            raise UsageError(f"The provider `{self.id}` cannot be guarded, since {self.obstacle}.")
        return self


def partly_guarded(providers: Iterable[str]) -> str:
    """The notice for providers that have models at several addresses. Empty if there are none."""
    names = ", ".join(f"`{name}`" for name in providers)
    if not names:
        return ""
    return f"only one address of {names} is guarded: a model at another goes straight there."


class Limit(msgspec.Struct, frozen=True):
    """One of a harness's limits, and the setting behind it."""

    tokens: int | None
    """None if the harness has no such limit, or if its configuration does not tell."""
    setting: str
    """What to change, and where. Empty if the harness has no such setting."""


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """The harness's own figures for a model."""

    cap: Limit
    window: Limit
    thinking_budget: Limit


class ModelLimits(msgspec.Struct, frozen=True):
    """A harness's limits for one model. The names are empty if all of its models have the same."""

    limits: Limits
    provider: str = ""
    model: str = ""
    is_chosen: bool = True
    """The user declared or selected it. Any other is only in the harness's catalogue."""


class Traffic(msgspec.Struct, frozen=True, kw_only=True):
    """What a harness's requests look like, and what it needs of a reply. Header names are in lower case."""

    user_agent: str = ""
    """The start of that header."""
    prompts: tuple[bytes, ...] = ()
    """How its system prompts begin, as in JSON, if it has no user agent of its own."""
    side_prompts: tuple[bytes, ...] = ()
    """How those of its side requests begin. Needed only where they would pass for main turns."""
    side_tools: frozenset[str] = frozenset()
    """A request that offers only these asks for data in a fixed shape, and is no turn of an agent."""
    acts_in_text: bool = False
    """Its main turns offer no tools."""
    session_headers: tuple[str, ...] = ()
    delegate_headers: tuple[str, ...] = ()
    """Sent only for a task that the main agent handed to another."""
    summary_phrases: tuple[str, ...] = ()
    """Its request for a summary has all of these in it. Needed only if it leaves its tools on offer for that."""
    wants_full_length: bool = False
    """It takes a length stop below its cap for a full context, hides the reply and exits 0."""
    needs_events: bool = False
    """A comment in a stream does not keep it waiting."""
    delta_patience: float | None = None
    """The seconds after which it gives up on a stream that has had filler, but no delta."""
    give_up_status: int = 400
    """The HTTP status on which it does not retry. With 400, a client that streams is failed inside a stream."""
    result_stamps: tuple[str, ...] = ()
    """Patterns for what it adds to a tool's result, and that differs even when the result is the same."""

    def recognises(self, user_agent: str, opening: bytes) -> bool:
        if self.user_agent:
            return user_agent.startswith(self.user_agent)
        return any(prompt in opening for prompt in (*self.prompts, *self.side_prompts))


class Harness(ABC):
    """One command's view of its own configuration. Anything that the user must fix raises UsageError."""

    name: ClassVar[str]
    program: ClassVar[str]
    """The name of its executable."""
    traffic: ClassVar[Traffic] = Traffic()
    is_one_agent: ClassVar[bool] = True
    """It holds one conversation at a time. Any other command may be a runner of many."""
    folders: ClassVar[tuple[str, ...]] = ()
    """Patterns for the folders that it makes, below the one that a runner gave it."""
    options_with_values: ClassVar[tuple[str, ...]] = ()
    plain_commands: ClassVar[tuple[str, ...]] = ()
    """Its subcommands that call no model."""
    plain_flags: ClassVar[tuple[str, ...]] = ()
    """Its flags with which it does something else and exits."""
    folder_options: ClassVar[tuple[str, ...]] = ()
    """They name the folder that it works in."""
    roaming_options: ClassVar[tuple[str, ...]] = ()
    """With one of these it may also work outside that folder."""
    own_files: ClassVar[tuple[str, ...]] = ()
    """The options and variables that say where it writes its own output and state."""
    transcripts: ClassVar[tuple[str, ...]] = ()
    """How the names of the files end that it writes among the user's, and that are not work."""
    hidden_worktrees: ClassVar[tuple[str, ...]] = ()
    """The hidden folders of a project under whose `worktrees/` it may work."""
    certificate_variables: ClassVar[tuple[str, ...]] = ()
    """Its own variables that name authorities to trust."""
    final_tools: ClassVar[tuple[str, ...]] = ()
    """Its tools with which a job can rightly end, so that the model never hears their result."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation

    @classmethod
    def session_places(cls, env: Mapping[str, str]) -> list[Path]:
        """Where `scan` finds its sessions, if it writes them in another harness's format. They may start with `~`."""
        return []

    @property
    @abstractmethod
    def headless(self) -> bool:
        """Whether it does one job and exits, with nobody at the keyboard."""

    @property
    def calls_no_model(self) -> bool:
        """Whether there is nothing to guard, so that the command should run as it is."""
        return self.subcommand in self.plain_commands or not set(self.invocation.options).isdisjoint(self.plain_flags)

    @property
    def may_need_no_turn(self) -> bool:
        """Whether its job can be done with no turn of the main agent."""
        return False

    @property
    def offers_no_tools(self) -> bool:
        """Whether its main turns may come with no tools, as a request for a title does."""
        return not self.is_one_agent or self.traffic.acts_in_text

    @property
    def needs_setting_up(self) -> bool:
        """It has no provider yet, and only its own interface can give it one."""
        return False

    @property
    def subcommand(self) -> str | None:
        return self.invocation.subcommand(self.options_with_values)

    @property
    def working_folder(self) -> Path:
        return self.invocation.path(self.invocation.value(*self.folder_options) or ".")

    @property
    def own_paths(self) -> list[Path]:
        call = self.invocation
        named = [*(flag.value for flag in call.flags(*self.own_files)), *map(call.env.get, self.own_files)]
        return [call.path(each) for each in named if each]

    @property
    def environment(self) -> Mapping[str, str]:
        """Its variables, with any that its own settings add."""
        return self.invocation.env

    def check_can_redirect(self) -> None:
        """Refuse a set-up whose requests no base URL can move."""
        return

    @abstractmethod
    def selected(self) -> Provider:
        """The provider that it would start with."""

    def providers(self, upstream: str | None) -> list[Provider]:
        """Every provider that it may use. `upstream` is the server that the user has named, if any."""
        return [self.selected()]

    def _selected_and(self, others: Iterable[Provider]) -> list[Provider]:
        """The selected provider, at its model's address, then the others. `redirect` leaves its other models alone."""
        with suppress(UsageError):
            selected = self.selected()
            return [selected, *(each for each in others if each.id != selected.id)]
        return list(others)

    @abstractmethod
    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        """The command, with these providers at these base URLs. `scratch` is private, and lasts as long as it runs."""

    def tidy_up(self, urls: Mapping[str, str], scratch: Path) -> None:
        """After the command: leaves what it saved in its settings as it would be with no redirect."""
        return

    def read_again(self) -> Harness:
        """The same command, with the files that it reads as they now are."""
        return type(self)(self.invocation)

    def addresses_on_disk(self) -> Mapping[str, object]:
        """What its files say of each provider's address, by id. Only for one that reads them again as it runs."""
        return {}

    def may_end_on(self, tool: str) -> bool:
        return tool in self.final_tools

    def why_unfinished(self, last_calls: Sequence[str]) -> str:
        """After the command: what shows that it left its job, if anything. `last_calls` are those of its last turn."""
        if last_calls and not any(map(self.may_end_on, last_calls)):
            return "its last turn was a tool call, and the model never heard the result"
        return ""

    def left_the_guard(self, scratch: Path) -> bool:
        """After the command: whether its last request is known to have gone straight to a server."""
        return False

    def announce(self, urls: Mapping[str, str]) -> str:
        """What the user must know about that redirect, if anything."""
        return ""

    def limits_at(self, is_there: Callable[[Provider], bool]) -> list[ModelLimits]:
        """Those of each model that it has at one server, whether or not it would start with it."""
        return [ModelLimits(self.limits())] if any(map(is_there, self.providers(None))) else []

    def limits(self) -> Limits:
        """Those of the model that it would start with."""
        unknown = Limit(None, "")
        return Limits(cap=unknown, window=unknown, thinking_budget=unknown)
