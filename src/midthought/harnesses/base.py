"""What every harness module provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

import msgspec

from midthought.errors import UsageError
from midthought.harnesses.invocation import Invocation
from midthought.servers.address import Address

SESSION_HEADER = "x-midthought-session"
"""For a client that has no session header of its own."""


class Provider(msgspec.Struct, frozen=True):
    """A server that a harness is configured to use, under the harness's name for it."""

    id: str
    url: str

    @property
    def address(self) -> Address:
        try:
            return Address.parse(self.url)
        except UsageError:
            raise UsageError(
                f"The base URL of the provider `{self.id}` is not an http or https URL:"
                " write it like http://localhost:8080/v1."
            ) from None


class Limit(msgspec.Struct, frozen=True):
    tokens: int | None
    """None if the harness has no such limit, or if its configuration does not tell."""
    setting: str
    """What to change, and where. Empty if the harness has no such setting."""


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """The harness's own figures for the model that it would start with."""

    cap: Limit
    window: Limit
    thinking_budget: Limit


class Traffic(msgspec.Struct, frozen=True, kw_only=True):
    """What a harness's requests look like, and what it needs of a reply. Header names are in lower case."""

    user_agent: str = ""
    """The start of that header."""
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


class Harness(ABC):
    """One command's view of its own configuration. Anything that the user must fix raises UsageError."""

    name: ClassVar[str]
    program: ClassVar[str]
    """The name of its executable."""
    traffic: ClassVar[Traffic] = Traffic()
    is_one_agent: ClassVar[bool] = True
    """It holds one conversation at a time. Any other command may be a runner of many."""

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation

    @property
    @abstractmethod
    def headless(self) -> bool:
        """Whether it does one job and exits, with nobody at the keyboard."""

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

    def providers(self, upstream: str) -> list[Provider]:
        """The providers that could be at `upstream`."""
        return [self.selected()]

    @abstractmethod
    def redirect(self, urls: Mapping[str, str], scratch: Path) -> Invocation:
        """The command, with these providers at these base URLs. `scratch` is private, and lasts as long as it runs."""

    def announce(self, urls: Mapping[str, str]) -> str:
        """What the user must know about that redirect, if anything."""
        return ""

    @abstractmethod
    def limits(self) -> Limits: ...
