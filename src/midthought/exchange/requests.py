"""Builds each attempt's request from the client's, the turn's progress and what the server is known to take."""

import math
from typing import Any

import msgspec

from midthought import jsonio
from midthought.exchange.commands import Context
from midthought.exchange.memory import Lessons
from midthought.exchange.progress import Progress
from midthought.jsonio import Json
from midthought.policy import words
from midthought.policy.bounds import (
    LEAST_ROOM_TO_SHARE,
    STAY_OUT_CAP,
    Allowance,
    budget_within,
    is_small,
    leaves_no_room,
)
from midthought.policy.refusals import RequestEdit
from midthought.policy.steps import Abilities, Plan, Step
from midthought.servers.profile import Prefill
from midthought.wire.reader import Reader

_BYTES_PER_TOKEN = 3
"""Low for a request, so that a raised cap errs toward fitting the window."""
_TEMPLATE_TOKENS = 512
_SLACK = 1.25
"""Our token estimate may run high, so a server that should stop by itself gets this much more."""
_NO_PREFILL = Prefill()


class Limits(msgspec.Struct, frozen=True):
    """Where to hang up on a server that was given no cap, or that ignores it. In estimated tokens."""

    thinking: float = math.inf
    total: float = math.inf


class Outgoing(msgspec.Struct, frozen=True):
    path: str
    reader: type[Reader]
    body: bytes
    cap: int | None
    edits: frozenset[RequestEdit] = frozenset()
    limits: Limits = Limits()


class RequestBuilder(msgspec.Struct, frozen=True):
    context: Context
    lessons: Lessons
    progress: Progress
    history: list[Any] | None
    """To send in place of the client's, if that needed cleaning."""

    @property
    def window(self) -> int | None:
        return self.context.profile.window or self.lessons.window

    @property
    def expects_seal(self) -> bool:
        """Whether thoughts here are hidden or signed. A signature comes last, so this goes by the server's habit."""
        profile = self.context.profile
        return profile.hides_thought or (profile.checks_signatures and self.lessons.signs)

    @property
    def allowance(self) -> Allowance:
        context, tokens = self.context, self.progress.tokens
        request = context.request
        return Allowance(
            bounds=context.bounds,
            cap=request.cap,
            small=is_small(request.cap, request.has_tools),
            room=None if tokens.reported is None else self._room,
            spent=tokens.spent,
            held=tokens.held,
        )

    @property
    def abilities(self) -> Abilities:
        failed = self.lessons.failed_prefills | self.progress.retreat.prefills
        return Abilities(
            can_resume=self._prefill.resume and Step.RESUME not in failed,
            can_close=self._prefill.close and Step.CLOSE not in failed,
            can_lower_effort=self._may(RequestEdit.EFFORT) and bool(self._less_effort()),
            max_cap=self._max_cap if self._may(RequestEdit.CAP) else self.context.request.cap,
        )

    def build(self) -> Outgoing:
        context, plan = self.context, self.progress.plan
        request, profile, cap = context.request, context.profile, self._cap(plan)
        wanted = {
            RequestEdit.BUDGET: self._budget_under(cap, first=plan is None),
            RequestEdit.SAMPLING: request.with_sampling(profile.escape_sampling) if plan and plan.vary_sampling else {},
            RequestEdit.EFFORT: self._less_effort() if plan and plan.less_effort else {},
            RequestEdit.USAGE: request.with_usage() if self._must_ask_for_usage() else {},
            RequestEdit.STREAM: {} if request.streams else {"stream": True},
        }
        edits = {edit: change for edit, change in wanted.items() if change and self._may(edit)}
        changes = request.with_cap(cap, profile) if cap and cap != request.cap else {}
        for change in edits.values():
            changes = jsonio.merged(changes, change)
        if cap and cap > (request.cap or 0):
            edits[RequestEdit.CAP] = {}
        if plan and plan.step.prefills:
            changes |= self._prefill.request_fields
        more = self._more_history(plan) if plan else []
        body = request.edited(changes, [*(self.history or request.history), *more] if more else self.history)
        return Outgoing(context.path, context.wire.reader, body, cap, frozenset(edits), self._limits(plan, cap))

    def _may(self, edit: RequestEdit) -> bool:
        return edit not in self.lessons.refused and edit not in self.progress.retreat.undone

    @property
    def _prefill(self) -> Prefill:
        return self.context.profile.prefill.get(self.context.wire.name, _NO_PREFILL)

    # The cap

    @property
    def _max_cap(self) -> int | None:
        return self.progress.retreat.named_cap or self.lessons.max_cap or self.context.profile.max_cap

    @property
    def _room(self) -> int | None:
        context = self.context
        prompt = self.progress.tokens.prompt or context.memory.least_prompt(context.caller, context.request.body)
        return self.window and self.window - prompt

    def _cap(self, plan: Plan | None) -> int | None:
        own, may_raise = self.context.request.cap, self._may(RequestEdit.CAP)
        cap = plan.cap if plan and plan.cap else self._first_cap()
        if cap is None or (own is None and not may_raise):
            return None
        most = self._max_cap and max(self._max_cap, own or 0) if may_raise else own
        limits = [cap, most, self.progress.retreat.fitting_cap]
        if plan and self.window and not self.context.profile.accepts_any_cap:
            limits.append(max(self._room_after(len(self.progress.thought) + len(self.progress.text)), STAY_OUT_CAP))
        return min(limit for limit in limits if limit)

    def _room_after(self, characters: int) -> int:
        tokens = self.progress.tokens
        estimate = (len(self.context.request.body) + characters) // _BYTES_PER_TOKEN
        return (self.window or 0) - (tokens.prompt + tokens.held if tokens.prompt else estimate) - _TEMPLATE_TOKENS

    def _first_cap(self) -> int | None:
        request, bounds, allowance = self.context.request, self.context.bounds, self.allowance
        if request.cap is None or allowance.small or not bounds.raise_cap:
            return request.cap
        wanted = allowance.raised_cap(self.window and self._room_after(0))
        if self.context.profile.self_hosted or self.lessons.was_cut:
            return max(request.cap, wanted)
        if bounds.fit_budget and request.budget and leaves_no_room(request.budget, request.cap):
            return max(request.cap, min(wanted, request.budget + bounds.answer_room))
        return request.cap

    def _limits(self, plan: Plan | None, cap: int | None) -> Limits:
        if plan and plan.cap:
            total = (cap or plan.cap) * _SLACK
            thinking = total if cap else plan.cap
            return Limits(thinking if plan.step.thinks_on else math.inf, total)
        allowance, room = self.allowance, self._room
        total = max(allowance.total_left, cap or 0) * _SLACK
        if self.expects_seal:  # nothing could be done with the part that we stopped
            return Limits(total=total)
        thinking = allowance.thinking_left
        can_stop_short = not self.context.profile.shifts_context and self.abilities.can_close
        if can_stop_short and room and room >= LEAST_ROOM_TO_SHARE:
            thinking = min(thinking, allowance.thinking_room(room))
        return Limits(thinking * _SLACK if cap and cap <= thinking else thinking, total)

    # The other edits

    def _budget_under(self, cap: int | None, first: bool) -> Json:
        request, bounds = self.context.request, self.context.bounds
        if not (cap and request.budget and leaves_no_room(request.budget, cap)):
            return {}
        if first and (not bounds.fit_budget or self.allowance.small):
            return {}
        return request.with_budget(budget_within(cap, bounds))

    def _must_ask_for_usage(self) -> bool:
        if not self.context.request.streams:
            return self._may(RequestEdit.STREAM)
        return not self.context.profile.always_reports_usage

    def _less_effort(self) -> Json:
        return self.context.profile.less_effort.get(self.context.wire.name) or self.context.request.with_less_effort()

    def _more_history(self, plan: Plan) -> list[Json]:
        request, progress = self.context.request, self.progress
        if plan.step.prefills:
            text = None if plan.step.thinks_on else progress.text or self._prefill.closing_text
            return request.prefill(progress.prefill(), text, self._prefill)
        if plan.step is Step.HAND_BACK:
            notes = [words.NOTES.format(thought=progress.thought)] if progress.thought.strip() else []
            said = "\n\n".join([*notes, progress.text]).strip() or words.NO_NOTES
            return request.hand_back(said, plan.words, self.context.profile)
        return []
