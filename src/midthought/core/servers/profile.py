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
    text: bool = False
    """Prefilled text is continued, even where a thought cannot be closed."""
    opens_call: bool = False
    """The server parses the prefill as part of the reply, so it can begin a forced call."""
    calls_after_close: bool = True
    """False if a close opens a channel that is only for text."""
    thought_field: str = "reasoning_content"
    """Where the thought goes in a Chat message. `content` puts it there, in the model's markers."""
    prefix_field: tuple[str, ...] = ()
    """The path to a request field whose text the server appends to the prompt. It takes the place of a message."""
    tail: bool = False
    """`request_fields` end the prompt inside the last message, whatever its role."""
    cuts_prompt: bool = False
    """`truncate_prompt_tokens` can do the same."""
    raw_path: str = ""
    """Where a bare prompt is completed, in the manner of Ollama's `/api/generate`."""
    closing_text: str = "\n"
    """The text that follows a closed thought. With none, many servers leave the thought open."""
    message_fields: dict[str, Any] = {}
    request_fields: dict[str, Any] = {}

    @property
    def continues_text(self) -> bool:
        return self.close or self.text


class Renderer(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where a Chat request becomes a prompt, with nothing generated."""

    path: str
    key: str = "prompt"
    """The field that holds the prompt."""
    fields: dict[str, Any] = {}
    detokenize_path: str = ""
    """If `path` answers in tokens, this one turns them into text."""
    loads_model: bool = False
    gives_template: bool = False
    """`path` is a GET, and `key` holds the chat template."""


class Spelling(msgspec.Struct, frozen=True):
    """What a template writes around a thought, white space included."""

    opening: str = "<think>"
    closing: str = "</think>"
    before_call: str = ""
    """What follows the thought when a call comes next, with no white space. Empty if that is not known."""
    opened_by_prompt: bool = False
    """When thinking is on."""

    @property
    def opener(self) -> str:
        return self.opening.strip()

    @property
    def closer(self) -> str:
        return self.closing.strip()


class Sign(msgspec.Struct, frozen=True):
    """A GET request whose answer names the server."""

    path: str
    pattern: str = ""
    model: str = "*"
    """A glob pattern, if the sign holds only for some models."""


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
    counts_cap: tuple[str, ...] = ()
    """An overflow that a smaller cap may cure."""
    cap_hit: tuple[str, ...] = ()
    """A length stop that is sent as an error."""
    refusal: tuple[str, ...] = ()
    broken_call: tuple[str, ...] = ()


class Checkup(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What `doctor` needs in order to test a server, and to name the setting to change."""

    budget_field: tuple[str, ...] = ()
    """The path to a thinking budget in a Chat request."""
    think_on: dict[str, Any] = {}
    """Request fields that keep the model from ending its thought, so that only a budget can."""
    last_cap_from: Lookup | None = None
    temperature_from: Lookup | None = None
    window_setting: str = "the server's context length"
    window_remark: str = ""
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
    needs_cap: bool = False
    """A request with no cap gets a tiny one."""
    cap_field: str = "max_tokens"
    """The Chat field for a cap, when the client sent none."""
    prefill: dict[WireName, Prefill] = {}
    renderer: Renderer | None = None
    """With one, a prefill is used only once its rendering has proved it."""
    cuts_prompt_if: Sign | None = None
    """Shows a release that cuts a prompt on the side that it is told to."""
    spelling: Spelling | None = None
    call_opener: str = ""
    """The tag that the model has to write for its call to be parsed as one."""
    opens_thought: bool = False
    """The prompt opens the thought, so an inline one has no opening marker."""
    thought_closer: str = "</think>"
    """The marker that ends such a thought."""
    may_lose_closer: bool = False
    """After an earlier thought its parser may stream a whole reply as text, less the marker that ends the thought."""
    checks_signatures: bool = True
    """Signed thinking must go back exactly as it came."""
    hides_thought: bool = False
    """What streams is a summary or nothing, and must not be quoted to the model."""
    hidden_models: tuple[str, ...] = ()
    """Glob patterns for its models' names, by which such a thought is known behind a gateway."""
    shows_thought: bool = False
    """The whole thought streams, so it may be quoted even where it is signed."""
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
    """Request fields that make the model think less, for a client that has no such switch in its request."""
    no_thinking: dict[WireName, dict[str, Any]] = {}
    """Request fields that turn thinking off. None takes a field out."""
    escape_sampling: dict[str, float] = msgspec.field(default_factory=lambda: {"temperature": 1.0})
    """The least value of each sampling field after a loop."""
    errors: ErrorPhrases = ErrorPhrases()
    checkup: Checkup = Checkup()
