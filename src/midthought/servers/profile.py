"""The fields that describe a server. The defaults are the cautious ones, so they describe an unknown server."""

from typing import Any, Literal

import msgspec

WireName = Literal["chat", "messages", "responses"]


class Prefill(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a server takes the start of a reply, on one protocol."""

    resume: bool = False
    """A prefilled thought stays open, so the model goes on thinking."""
    close: bool = False
    """A prefilled thought is closed, so the model answers from it. Prefilled text is continued."""
    thought_field: str = "reasoning_content"
    """Where the thought goes in a Chat message. `content` puts it there, in `<think>` tags."""
    closing_text: str = "\n"
    """The text that follows a closed thought. With none, many servers leave the thought open."""
    message_fields: dict[str, Any] = {}
    request_fields: dict[str, Any] = {}


class Sign(msgspec.Struct, frozen=True):
    """A GET request whose answer names the server."""

    path: str
    pattern: str = ""


class Lookup(msgspec.Struct, frozen=True):
    """A GET request whose answer holds a number, under `key`."""

    path: str
    key: str


class ErrorPhrases(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Regular expressions for a server's errors. A group is the number that the error names."""

    max_cap: tuple[str, ...] = ()
    cap_bound: tuple[str, ...] = ()
    """The smallest cap that is refused."""
    allowance: tuple[str, ...] = ()
    """A rate limit that counts the cap. It has two groups: the limit, and what the request came to."""
    window: tuple[str, ...] = ()
    overflow: tuple[str, ...] = ()


class Checkup(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What `doctor` needs in order to test a server, and to name the setting to change."""

    budget_field: tuple[str, ...] = ()
    """The path to a thinking budget in a Chat request."""
    think_on: dict[str, Any] = {}
    """Request fields that keep the model from ending its thought, so that only a budget can."""
    last_cap_from: Lookup | None = None
    temperature_from: Lookup | None = None
    window_setting: str = "the server's context length"
    default_cap_setting: str = "the server's default output limit"
    budget_setting: str = "the server's thinking budget"
    temperature_setting: str = "the server's default temperature"


class ServerProfile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    hosts: tuple[str, ...] = ()
    """Host names, as glob patterns, that identify the server with no request."""
    signs: tuple[Sign, ...] = ()
    self_hosted: bool = False
    """Output costs only time, so the cap is raised before the first cut."""
    cap_is_free: bool = False
    """No rate limit, price or choice of provider goes by the cap, so it is raised once the model has been cut."""
    window: int | None = None
    window_from: Lookup | None = None
    shifts_context: bool = False
    """At the window it drops old tokens and goes on."""
    max_cap: int | None = None
    accepts_any_cap: bool = False
    """It never refuses a request because of its cap."""
    cap_field: str = "max_tokens"
    """The Chat field for a cap, when the client sent none."""
    prefill: dict[WireName, Prefill] = {}
    template_path: str = ""
    """Renders a Chat request without generating, which shows whether this model takes a prefill."""
    opens_thought: bool = False
    """The prompt opens the thought, so an inline one has no opening marker."""
    thought_closer: str = "</think>"
    """The marker that ends such a thought."""
    checks_signatures: bool = True
    """Signed thinking must go back exactly as it came."""
    hides_thought: bool = False
    """What streams is a summary or nothing, and must not be quoted to the model."""
    needs_thought_in_history: bool = False
    """A Chat assistant message with no `reasoning_content` is refused."""
    keeps_responses: Literal["never", "on_request", "by_default"] = "by_default"
    unlabelled: tuple[WireName, ...] = ()
    """Protocols on which a cut and a clean stop get the same label."""
    always_reports_usage: bool = False
    """A Chat stream has token counts without `stream_options`."""
    closes_connections: bool = False
    """It closes the socket after a stream, whatever its headers say."""
    streams_equally: tuple[WireName, ...] = ()
    """Protocols on which a test has shown that a stream adds up to the whole body that the request would have had."""
    whole_message: dict[str, Any] = {}
    """What a non-streaming Chat message holds where the stream had nothing."""
    less_effort: dict[WireName, dict[str, Any]] = {}
    """Request fields that make the model think less."""
    no_thinking: dict[WireName, dict[str, Any]] = {}
    """Request fields that turn thinking off."""
    escape_sampling: dict[str, float] = msgspec.field(default_factory=lambda: {"temperature": 1.0})
    """The least value of each sampling field after a loop."""
    errors: ErrorPhrases = ErrorPhrases()
    checkup: Checkup = Checkup()
