"""Builds each attempt's request from the client's, the turn's progress and what the server is known to take."""

import math
from typing import Any

import msgspec
from msgspec.structs import replace

from midthought.base import jsonio
from midthought.base.jsonio import Json
from midthought.core.exchange import history
from midthought.core.exchange.commands import Context
from midthought.core.exchange.memory import Lessons
from midthought.core.exchange.progress import Progress
from midthought.core.policy import words
from midthought.core.policy.bounds import (
    STAY_OUT_CAP,
    Allowance,
    budget_within,
    is_small,
    leaves_no_room,
)
from midthought.core.policy.facts import Abilities
from midthought.core.policy.refusals import RequestEdit
from midthought.core.policy.steps import Plan, Step
from midthought.core.servers.known import hides_thought_by_name
from midthought.core.servers.prefilling import Start, prove
from midthought.core.servers.probes import Probing
from midthought.core.servers.profile import Prefill
from midthought.core.verdict import Verdict
from midthought.core.wire.protocols import CHAT
from midthought.core.wire.raw import RawThoughtReader
from midthought.core.wire.reader import Reader
from midthought.core.wire.said import sayings, with_text_before

_BYTES_PER_TOKEN = 3
"""Low for a request, so that a raised cap errs toward fitting the window."""
_TEMPLATE_TOKENS = 512
_SLACK = 1.25
"""Our token estimate may run high, so a server that should stop by itself gets this much more."""
_MOST_CAPS_UNWATCHED = 8
_NO_PREFILL = Prefill()
_PLAIN_FIELDS = frozenset(
    {
        "model",
        "messages",
        "stream",
        "tools",
        "tool_choice",
        "parallel_tool_calls",
        "max_tokens",
        "max_completion_tokens",
    }
    | {"temperature", "top_p", "top_k", "min_p", "seed", "presence_penalty", "frequency_penalty", "reasoning_effort"}
    | {"chat_template_kwargs", "user", "store"}
)
"""Fields that make no difference between a reply that is streamed and one that is whole."""


class Limits(msgspec.Struct, frozen=True):
    """Where to hang up on a server that was given no cap, or that ignores it. In estimated tokens."""

    thinking: float = math.inf
    total: float = math.inf
    doubt: float = math.inf
    """Up to here, the client's own cap, repetition may be what was asked for."""
    doubt_in_thought: float = math.inf
    """The same for the thought. One that can be carried on from where its loop began needs none."""


class Outgoing(msgspec.Struct, frozen=True):
    path: str
    reader: type[Reader]
    body: bytes
    cap: int | None
    edits: frozenset[RequestEdit] = frozenset()
    limits: Limits = Limits()
    streams: bool = True
    trimmed: str = ""
    """White space that the client has and the prompt lacks."""
    only_thinks: bool = False
    """It stops at the end of the thought."""
    needs_own_thought: bool = False
    """We stream for a client that does not. That is equal only if the server parses the opened thought."""


class RequestBuilder(msgspec.Struct, frozen=True):
    context: Context
    lessons: Lessons
    progress: Progress

    @property
    def window(self) -> int | None:
        return self.context.profile.window or self.lessons.window

    @property
    def expects_seal(self) -> bool:
        """Whether thoughts here are hidden or signed. A signature comes last, so this goes by the server's habit."""
        return (self.signs or self._is_hidden_by_name) and not self.shows_thought

    @property
    def _is_hidden_by_name(self) -> bool:
        return not self.context.profile.self_hosted and hides_thought_by_name(self.context.request.model)

    @property
    def signs(self) -> bool:
        profile, has_signed = self.context.profile, self.lessons.signs or self.progress.rollback.checks_signatures
        return profile.hides_thought or (profile.checks_signatures and has_signed)

    @property
    def shows_thought(self) -> bool:
        """Whether the thought is known to be the model's whole one. A signature does not make that hidden."""
        profile = self.context.profile
        was_seen = self.lessons.shows_thought and not self._is_hidden_by_name
        return (profile.shows_thought or was_seen) and not profile.hides_thought

    @property
    def allowance(self) -> Allowance:
        context, tokens = self.context, self.progress.tokens
        request = context.request
        return Allowance(
            bounds=context.bounds,
            cap=request.cap,
            small=is_small(request.cap, request.has_tools),
            room=self.window and self.window - (tokens.prompt or 0) if tokens.reported is not None else None,
            spent=tokens.spent,
            held=tokens.held,
        )

    @property
    def abilities(self) -> Abilities:
        failed = self.lessons.failed_prefills | self.progress.rollback.failed_steps
        return Abilities(
            can_resume=self._prefill.resume and Step.RESUME not in failed,
            can_close=self._prefill.close and Step.CLOSE not in failed,
            can_call_after_close=self._prefill.calls_after_close,
            can_continue=self._prefill.continues_text and Step.CONTINUE not in failed,
            can_hand_back=Step.HAND_BACK not in failed,
            can_constrain=self._may(RequestEdit.CONSTRAINT) and bool(self.context.request.tools),
            call_opener=self.context.profile.call_opener,
            can_lower_effort=any(change and self._may(edit) for edit, change in self._less_effort().items()),
            max_cap=self._max_cap if self._may(RequestEdit.CAP) else self.context.request.cap,
        )

    def build(self) -> Outgoing:
        """The attempt's request, without its prefill."""
        context, plan = self.context, self.progress.plan
        request, profile, cap = context.request, context.profile, self._cap(plan)
        edits = {edit: change for edit, change in self._wanted(plan, cap).items() if change and self._may(edit)}
        changes = request.with_cap(cap, profile) if cap and cap != request.cap else {}
        for change in edits.values():
            changes = jsonio.merged(changes, change)
        if plan and plan.by_token:
            changes |= {"resumption": {"token": self.progress.token}}
        noted = self._with_notes() if self.progress.notes and self._may(RequestEdit.NOTES) else None
        own = noted or request.history
        cleaned = history.cleaned(request, own, profile, self.signs) if self._may(RequestEdit.HISTORY) else None
        more = self._hand_back(plan) if plan and plan.step is Step.HAND_BACK else []
        reminds = bool(context.reminder) and not more and self._may(RequestEdit.REMINDER)
        more = [{"role": "user", "content": context.reminder}] if reminds else more
        others = {
            RequestEdit.CAP: cap and cap > (request.cap or 0),
            RequestEdit.SMALLER_CAP: not plan and cap and cap < (request.cap or 0),
            RequestEdit.HISTORY: cleaned is not None,
            RequestEdit.NOTES: noted is not None,
            RequestEdit.REMINDER: reminds,
        }
        return Outgoing(
            path=context.path,
            reader=context.wire.reader,
            body=request.edited(changes, [*(cleaned or own), *more] if more else cleaned or noted),
            cap=cap,
            edits=frozenset([*edits, *(edit for edit, is_made in others.items() if is_made)]),
            limits=self._limits(plan, cap),
            streams=self._streams,
            needs_own_thought=RequestEdit.STREAM in edits and not plan and profile.opens_thought and request.may_think,
        )

    def with_prefill(self, outgoing: Outgoing) -> Probing[Outgoing | None]:
        """None if the server's rendering shows that no way to prefill would work."""
        context, progress, plan = self.context, self.progress, self.progress.plan
        if not plan or not plan.step.prefills or plan.by_token:
            return outgoing
        start, profile = Start(progress.prefill(), None if plan.step.thinks_on else progress.text), context.profile
        if RequestEdit.CONSTRAINT in outgoing.edits and self._prefill.opens_call and profile.call_opener:
            start = replace(start, text=f"{progress.text}\n{profile.call_opener}")  # or any text may come before it
        request = jsonio.loads(outgoing.body)
        if context.wire is not CHAT or not profile.renderer or profile.renderer.gives_template:
            return replace(outgoing, body=jsonio.dumps(context.request.prefilled(request, start, profile)))
        proved = yield from prove(profile, self._prefill, request, start)
        if not proved or (plan.step is Step.CLOSE and context.request.tools and not proved.allows_calls):
            return None
        outgoing = replace(outgoing, body=jsonio.dumps(proved.request), trimmed=proved.trimmed)
        if proved.raw_path:
            return replace(outgoing, path=proved.raw_path, reader=RawThoughtReader, streams=True, only_thinks=True)
        return outgoing

    def _wanted(self, plan: Plan | None, cap: int | None) -> dict[RequestEdit, Json]:
        request, profile = self.context.request, self.context.profile
        needs_usage = self._streams and not (request.streams and profile.always_reports_usage)
        wanted = {
            RequestEdit.BUDGET: self._budget_under(cap, first=plan is None),
            RequestEdit.USAGE: request.with_usage() if needs_usage else {},
            RequestEdit.STREAM: {"stream": True} if self._streams and not request.streams else {},
        }
        if plan is None:
            return wanted
        if plan.vary_sampling:
            wanted[RequestEdit.SAMPLING] = request.with_sampling(profile.escape_sampling)
        if plan.constrained:
            wanted[RequestEdit.CONSTRAINT] = {} if request.chooses_tool else request.forced_call
        lost_its_room = plan.step is Step.REDO and not self._may(RequestEdit.CAP)
        if plan.less_effort or (lost_its_room and self.progress.facts.verdict is Verdict.CUT_DRAFT):
            wanted |= self._less_effort()
        return wanted

    @property
    def _streams(self) -> bool:
        """Whether the attempt streams.

        For a client that does not stream, only where that is known to give the same reply.
        """
        context = self.context
        is_proven = context.wire.name in context.profile.streams_equally and context.request.has_only(_PLAIN_FIELDS)
        may_edit = self._may(RequestEdit.STREAM) and self._may(RequestEdit.USAGE)
        return context.request.streams or (is_proven and may_edit)

    def _may(self, edit: RequestEdit) -> bool:
        return edit not in self.lessons.refused and edit not in self.progress.rollback.undone

    @property
    def _prefill(self) -> Prefill:
        return self.context.profile.prefill.get(self.context.wire.name, _NO_PREFILL)

    # The cap

    @property
    def _max_cap(self) -> int | None:
        """The largest cap to ask for.

        Never below the client's own, which the server has taken or will refuse by itself.
        """
        most = self.progress.rollback.named_cap or self.lessons.max_cap or self.context.profile.max_cap
        return most and max(most, self.context.request.cap or 0)

    def _cap(self, plan: Plan | None) -> int | None:
        own, may_raise = self.context.request.cap, self._may(RequestEdit.CAP)
        cap = plan.cap if plan and plan.cap else self._first_cap()
        if cap is None or (own is None and not may_raise):
            return None
        most = self._max_cap if may_raise else own
        may_lower = plan or self._may(RequestEdit.SMALLER_CAP)
        limits = [cap, most, self.progress.rollback.fitting_cap if may_lower else None]
        if plan and own and not self._streams:  # a loop in it could not be stopped
            needs_room = plan.step is Step.REDO and not (plan.less_effort or plan.vary_sampling)
            limits.append(max(own * (_MOST_CAPS_UNWATCHED if needs_room else 1), 2 * self.progress.facts.call_tokens))
        if plan and self.window and not self.context.profile.accepts_any_cap:
            limits.append(max(self._room_after(len(self.progress.thought) + len(self.progress.text)), STAY_OUT_CAP))
        return min(limit for limit in limits if limit)

    def _room_after(self, characters: int) -> int:
        tokens = self.progress.tokens
        estimate = (len(self.context.request.body) + characters) // _BYTES_PER_TOKEN
        return (self.window or 0) - (tokens.prompt + tokens.held if tokens.prompt else estimate) - _TEMPLATE_TOKENS

    def _first_cap(self) -> int | None:
        """The first attempt's cap.

        It is raised only where that costs nothing, and where a loop under it could be stopped.
        """
        request, profile, allowance = self.context.request, self.context.profile, self.allowance
        bounds = allowance.bounds
        if allowance.small or not bounds.raise_cap or request.enables_resumption:
            return request.cap
        wanted = allowance.raised_cap(self.window and self._room_after(len(self.progress.notes)))
        if request.cap is None:
            return wanted if profile.needs_cap and self._streams else None
        if self._streams and (profile.self_hosted or (profile.cap_is_free and self.lessons.was_cut)):
            return max(request.cap, wanted)
        budget = request.budget if bounds.fit_budget else None
        if budget and (budget >= request.cap or (profile.cap_is_free and leaves_no_room(budget, request.cap))):
            return max(request.cap, min(wanted, budget + bounds.answer_room))
        return request.cap

    def _limits(self, plan: Plan | None, cap: int | None) -> Limits:
        limits = self._doubt(plan, cap)
        if plan and plan.cap:
            total = (cap or plan.cap) * _SLACK
            thinking = total if cap else plan.cap
            return replace(limits, thinking=thinking if plan.step.thinks_on else math.inf, total=total)
        allowance = self.allowance
        total, thinking = max(allowance.total_left, cap or 0) * _SLACK, allowance.thinking_left
        if self.expects_seal:  # nothing could be done with the part that we stopped
            return replace(limits, total=total)
        return replace(limits, thinking=thinking * _SLACK if cap and cap <= thinking else thinking, total=total)

    def _doubt(self, plan: Plan | None, cap: int | None) -> Limits:
        own, progress = self.context.request.cap, self.progress
        # Under the client's own cap the server does the counting, and does it better.
        whole_cap = own if own and cap != own else math.inf
        last_chance = plan is not None and plan.step is Step.REDO and progress.facts.alarmed_early
        starts_afresh = plan is None or plan.step is Step.RETRY or last_chance
        doubt = whole_cap if starts_afresh else (own or 0) - progress.tokens.spent
        return Limits(doubt=doubt, doubt_in_thought=whole_cap if last_chance or self.expects_seal else -1)

    # The other edits

    def _budget_under(self, cap: int | None, first: bool) -> Json:
        request, bounds = self.context.request, self.context.bounds
        if not (cap and request.budget and leaves_no_room(request.budget, cap)):
            return {}
        # A smaller budget could change a healthy reply, so a first attempt gets one only if the cap is to stay.
        is_lowered = cap < (request.cap or 0)
        if first and not is_lowered and (bounds.raise_cap or not bounds.fit_budget or self.allowance.small):
            return {}
        return request.with_budget(budget_within(cap, bounds))

    def _less_effort(self) -> dict[RequestEdit, Json]:
        request, profile, wire = self.context.request, self.context.profile, self.context.wire.name
        return {
            RequestEdit.EFFORT: request.with_less_effort(profile.less_effort.get(wire, {})),
            RequestEdit.NO_THINKING: {} if self.progress.facts.sealed else profile.no_thinking.get(wire, {}),
        }

    def _with_notes(self) -> list[Any]:
        request, progress = self.context.request, self.progress
        notes = words.GO_ON_NOTES.format(thought=progress.notes)
        return with_text_before(request.history, sayings(request)[-1], notes, request.text_block)

    def _hand_back(self, plan: Plan) -> list[Json]:
        progress = self.progress
        may_quote = progress.thought.strip() and not progress.facts.sealed
        notes = words.NOTES.format(thought=progress.thought) if may_quote else ""
        said = f"{notes}\n\n{progress.text}".strip() or words.NO_NOTES
        return self.context.request.hand_back(said, plan.words, self.context.profile)
