"""What the server really does, found with a few small requests."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import msgspec

from midthought.base import jsonio
from midthought.base.errors import UsageError
from midthought.core.policy.steps import Step
from midthought.core.servers.detect import Detection, detect
from midthought.core.servers.known import hides_thought_by_name
from midthought.core.servers.probes import UNAVAILABLE, Probe
from midthought.core.servers.profile import Checkup, Lookup, ServerProfile
from midthought.core.turn import Ending
from midthought.core.wire.protocols import CHAT, MESSAGES, WIRES
from midthought.guard.doctor.samples import Enough, OnProgress, Sample, Sampler
from midthought.guard.proxy import probing
from midthought.guard.proxy.upstream_client import UpstreamClient
from midthought.settings import Settings

_TINY_CAP = 16
"""Never 1: a second request after a one-token reply can crash llama-server."""
_TINY_BUDGET = 32
_LEAST_HOSTED_BUDGET = 1_024
_LONGEST_BUDGET_SECONDS = 60
_NOT_SERVED = (404, 405, 501)
_NO_THOUGHT = "the model showed no thought"
_SHORT_THOUGHT = "the model's thought was too short to tell"


class ServerFacts(msgspec.Struct, kw_only=True):
    url: str
    server: str
    model: str
    protocol: str = ""
    window: int | None = None
    shifts_context: bool = False
    max_cap: int | None = None
    """The server refuses a larger cap, or stops here whatever it is given."""
    honours_cap: bool | None = None
    default_cap: int | None = None
    """What a request with no cap gets."""
    budget: Literal["honoured", "ignored", "overridden", "untested"] = "untested"
    server_budget: int | None = None
    """A thinking budget that the server applies by itself."""
    server_budget_above: int | None = None
    """Where that budget was too large to reach, the longest thought that it allowed."""
    messages_budget: Literal["honoured", "ignored", "untested"] = "untested"
    """The same for `thinking.budget_tokens`, which some servers take and do not apply."""
    why_untested: dict[str, str] = {}
    """The reason for `budget` and for `messages_budget`, where that is `untested`."""
    refuses_cap_above_window: bool = False
    recovery: Step = Step.HAND_BACK
    """On `protocol`."""
    recoveries: dict[str, Step] = {}
    """On each protocol that is served."""
    tokens_per_second: float | None = None
    temperature: float | None = None


async def examine(
    client: UpstreamClient, settings: Settings, model: str | None, key: str | None, cap: int, on_progress: OnProgress
) -> tuple[ServerFacts, Checkup]:
    credentials = {"authorization": f"Bearer {key}", "x-api-key": key} if key else {}
    credentials["anthropic-version"] = "2023-06-01"
    on_progress("Finding out which server this is", 0)
    model = model or await _first_model(client, credentials)
    settings = settings.for_model(model)
    detection = partial(detect, client.address.host, model, settings.profiles(), settings.chosen_profile())
    profile = await probing.run_probes(detection(), client, credentials)
    if profile is None:
        raise _unavailable(client)
    facts = ServerFacts(url=str(client.address), server=profile.name, model=model, window=profile.window)
    await _Examination(Sampler(client, credentials, model, profile, CHAT, on_progress), facts, detection).run(cap)
    facts.window = settings.window or facts.window
    return facts, profile.checkup


async def _first_model(client: UpstreamClient, credentials: dict[str, str]) -> str:
    answer = await probing.ask(Probe("/v1/models"), client, credentials)
    match jsonio.loads_object(answer.body):
        case {"data": [{"id": str(name)}, *_]}:
            return name
    if answer.status == UNAVAILABLE:
        raise _unavailable(client)
    _refuse_bad_key(answer.status, client)
    raise UsageError(f"{client.address} lists no model: name one with --model.")


def _unavailable(client: UpstreamClient) -> UsageError:
    return UsageError(f"{client.address} is down or still loading: start the model server, or correct --upstream.")


def _refuse_bad_key(status: int, client: UpstreamClient) -> None:
    if status in (401, 403):
        raise UsageError(f"{client.address} wants a valid key: name the variable that holds it with --api-key-env.")


class _Examination(msgspec.Struct):
    sampler: Sampler
    facts: ServerFacts
    detect: Callable[[], Detection]

    @property
    def _profile(self) -> ServerProfile:
        return self.sampler.profile

    async def run(self, wanted: int) -> None:
        facts, profile = self.facts, self._profile
        tiny = await self._find_protocol()
        facts.honours_cap = tiny.tokens <= _TINY_CAP + 1
        sample, cap = await self._full_sample(wanted)
        facts.tokens_per_second = sample.tokens_per_second and round(sample.tokens_per_second, 1)
        facts.shifts_context = profile.shifts_context
        if self._stopped_by_a_limit(sample) and sample.tokens < cap - 1:
            facts.max_cap = sample.tokens
        await self._detect_once_loaded()
        facts.recovery = facts.recoveries[facts.protocol] = self._recovery(sample)
        facts.temperature = await self._latest(profile.checkup.temperature_from)
        await self._try_no_cap()
        await self._try_budget(sample, cap)
        await self._try_cap_above_window(wanted)
        await self._try_other_protocols()
        await self._try_messages_budget(sample, cap)

    async def _find_protocol(self) -> Sample:
        for wire in (MESSAGES, CHAT) if self._profile.hides_thought else WIRES:
            self.sampler.wire = wire
            sample = await self.sampler.take("Checking that a cap binds", _TINY_CAP, Enough(4 * _TINY_CAP))
            if sample.status not in _NOT_SERVED:
                break
        _refuse_bad_key(sample.status, self.sampler.client)
        if sample.status != 200:
            raise UsageError(
                f"{self.facts.url} answered a small request with HTTP {sample.status}: check --upstream and --model."
            )
        self.facts.protocol = self.sampler.wire.name
        return sample

    async def _full_sample(self, cap: int) -> tuple[Sample, int]:
        """At the largest cap, up to the one wanted, that the server takes."""
        facts = self.facts
        while True:
            cap = min(cap, facts.max_cap or cap, (facts.window or 2 * cap) * 3 // 4)
            sample = await self.sampler.take("Measuring the speed", cap, Enough(64, seconds=5))
            error = sample.error
            if sample.status == 200 or error is None or cap <= 4 * _TINY_CAP:
                return sample, cap
            if error.window and not facts.window:
                facts.window = error.window
            elif error.overflow or error.retryable:
                cap //= 4
            else:
                facts.max_cap = error.max_cap if error.max_cap and error.max_cap < cap else cap // 2

    def _recovery(self, sample: Sample) -> Step:
        profile, prefill = self._profile, self._profile.prefill.get(self.sampler.wire.name)
        is_signed = profile.checks_signatures and (sample.signed or hides_thought_by_name(self.sampler.model))
        if profile.hides_thought or (is_signed and not profile.shows_thought):
            return Step.REDO
        if prefill and prefill.resume:
            return Step.RESUME
        return Step.CLOSE if prefill and prefill.close and prefill.calls_after_close else Step.HAND_BACK

    def _stopped_by_a_limit(self, sample: Sample) -> bool:
        total = (sample.turn.input_tokens or 0) + sample.tokens
        return sample.turn.ending is Ending.LENGTH and total < (self.facts.window or 2 * total) - 4

    async def _detect_once_loaded(self) -> None:
        """Detects the server again.

        Ollama and LM Studio show the window, and Ollama a prompt, only of a model that has answered something.
        """
        sampler = self.sampler
        if self._profile.window is None and self._profile.window_from:
            sampler.profile = (
                await probing.run_probes(self.detect(), sampler.client, sampler.credentials) or self._profile
            )
            self.facts.window = self.facts.window or self._profile.window

    async def _try_no_cap(self) -> None:
        lookup = self._profile.checkup.last_cap_from
        if self.sampler.wire is MESSAGES or self._profile.hides_thought:
            return
        sample = await self.sampler.take("Sending no cap", None, Enough(8) if lookup else Enough(64, seconds=3))
        told = await self._latest(lookup)
        if told and told > 0:
            self.facts.default_cap = int(told)
        elif self._stopped_by_a_limit(sample):
            self.facts.default_cap = sample.tokens

    async def _try_budget(self, unbudgeted: Sample, cap: int) -> None:
        checkup, facts = self._profile.checkup, self.facts
        would_think_on = bool(checkup.think_on) or unbudgeted.thought_tokens > 3 * _TINY_BUDGET
        if self.sampler.wire is not CHAT or not checkup.budget_field:
            facts.why_untested["budget"] = "no field for one is known on this server's Chat"
            return
        if not would_think_on:
            facts.why_untested["budget"] = _SHORT_THOUGHT if unbudgeted.thought_tokens else _NO_THOUGHT
            return
        fields = jsonio.nested(checkup.budget_field, _TINY_BUDGET) | checkup.think_on
        enough = Enough(4 * _TINY_BUDGET, seconds=20 if checkup.think_on else 0)
        sample = await self.sampler.take("Checking that a thinking budget binds", cap, enough, fields)
        if sample.status == 200 and not (sample.thought_tokens or unbudgeted.thought_tokens):
            facts.why_untested["budget"] = _NO_THOUGHT
            return
        near = abs(sample.thought_tokens - _TINY_BUDGET) <= _TINY_BUDGET // 2
        if sample.thought_ended and (near or (not checkup.think_on and sample.thought_tokens <= 2 * _TINY_BUDGET)):
            facts.budget = "honoured"
        elif sample.status != 200 or not checkup.think_on:
            facts.budget = "ignored"
        elif sample.thought_ended:  # such a server sets a request's budget aside only for one of its own
            facts.budget, facts.server_budget = "overridden", sample.thought_tokens
        else:
            facts.budget, facts.server_budget_above = "overridden", sample.thought_tokens

    async def _try_cap_above_window(self, cap: int) -> None:
        if self.facts.window and cap > self.facts.window and not self._profile.accepts_any_cap:
            sample = await self.sampler.take("Sending a cap above the window", cap, Enough(1))
            self.facts.refuses_cap_above_window = bool(sample.error and (sample.error.max_cap or sample.error.overflow))

    async def _try_other_protocols(self) -> None:
        for wire in (wire for wire in WIRES if wire.name != self.facts.protocol):
            self.sampler.wire = wire
            sample = await self.sampler.take(f"Trying {wire.name.title()}", _TINY_CAP, Enough(4 * _TINY_CAP))
            if sample.status == 200:
                self.facts.recoveries[wire.name] = self._recovery(sample)

    async def _try_messages_budget(self, unbudgeted: Sample, cap: int) -> None:
        facts = self.facts
        budget = _TINY_BUDGET if self._profile.self_hosted else _LEAST_HOSTED_BUDGET
        too_many = budget * 3 // 2 + _TINY_BUDGET
        if obstacle := self._obstacle_on_messages(unbudgeted, cap, too_many):
            facts.why_untested["messages_budget"] = obstacle
            return
        self.sampler.wire, fields = MESSAGES, {"thinking": {"type": "enabled", "budget_tokens": budget}}
        sample = await self.sampler.take("Checking a thinking budget on Messages", cap, Enough(too_many), fields)
        if sample.thought_tokens >= too_many:
            facts.messages_budget = "ignored"
        elif sample.thought_ended and sample.thought_tokens >= budget // 2:
            facts.messages_budget = "honoured"
        elif sample.status != 200:
            facts.why_untested["messages_budget"] = f"the server answered with HTTP {sample.status}"
        else:
            facts.why_untested["messages_budget"] = _SHORT_THOUGHT

    def _obstacle_on_messages(self, unbudgeted: Sample, cap: int, tokens: int) -> str:
        """Why a thought of this many tokens cannot be watched there, if it cannot."""
        facts = self.facts
        if MESSAGES.name not in facts.recoveries:
            return "Messages is not served"
        if self._profile.hides_thought:
            return "the server hides the thought"
        if not unbudgeted.thought_tokens:
            return _NO_THOUGHT
        if facts.budget == "overridden":
            return "the server's own budget comes first"
        if cap <= tokens:
            return "the cap is too small"
        if tokens > (facts.tokens_per_second or math.inf) * _LONGEST_BUDGET_SECONDS:
            return "it would take over a minute"
        return ""

    async def _latest(self, lookup: Lookup | None) -> float | None:
        """A number from the page's entry for the most recent request."""
        if lookup is None:
            return None
        answer = await probing.ask(Probe(lookup.path), self.sampler.client, self.sampler.credentials)
        try:
            page = jsonio.loads(answer.body)
        except ValueError:
            return None
        newest = max(jsonio.objects(page), key=lambda entry: entry.get("id_task", -1), default={})
        numbers = (entry.get(lookup.key) for entry in jsonio.objects(newest))
        return next((number for number in numbers if isinstance(number, int | float)), None)
