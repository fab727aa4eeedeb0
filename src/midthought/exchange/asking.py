"""Builds each attempt's request, and takes back what a server refuses."""

import math
import re

from midthought import jsonio
from midthought.exchange import history
from midthought.exchange.kept import Kept
from midthought.exchange.memory import Extra, Lessons
from midthought.jsonio import Json
from midthought.policy import words
from midthought.policy.bounds import STAY_OUT_CAP, Allowance, budget_within, leaves_no_room
from midthought.policy.steps import Abilities, Plan, Step
from midthought.upstreams.complaints import Complaint
from midthought.upstreams.profile import Prefill, Upstream, WireName
from midthought.wire.request import Request

_BYTES_PER_TOKEN = 3
"""Low for a request, so that a raised cap errs toward fitting the window."""
_TEMPLATE_TOKENS = 512
_MOST_RETREATS = 4
_LEAST_CAP_TO_SHRINK = 4_096
_GUESS_SECONDS = 600
"""How long to go without something that a refusal did not name. The refusal may have had another cause."""
_NO_PREFILL = Prefill()
_ABOUT = {
    Extra.USAGE: re.compile(r"stream_options|include_usage"),
    Extra.STREAM: re.compile(r"\bstream", re.I),
    Extra.SAMPLING: re.compile(r"temperature|penalty|dry_", re.I),
    Extra.EFFORT: re.compile(r"effort|thinking|chat_template", re.I),
    Extra.CAP: re.compile(r"max_\w*tokens|maxOutputTokens|output tokens", re.I),
    Extra.BUDGET: re.compile(r"budget", re.I),
}


class Asker:
    def __init__(
        self, request: Request, wire: WireName, upstream: Upstream, lessons: Lessons, allowance: Allowance, now: float
    ) -> None:
        self.cap = request.cap
        """The cap of the latest request."""
        self.extras: set[Extra] = set()
        self.doubted_prefills: set[Step] = set()
        """Left out for this turn only, because the errors may have been an outage."""
        self.prompt_tokens: int | None = None
        """The client's prompt, once the server has counted it."""
        self._request = request
        self._wire = wire
        self._upstream = upstream
        self._lessons = lessons
        self._allowance = allowance
        self._prefill = upstream.prefill.get(wire, _NO_PREFILL)
        self._now = now
        self._dropped = {extra for extra, until in lessons.refused.items() if now < until}
        self._suspects: dict[Extra, float] = {}
        self._named_cap: int | None = None
        self._fitting_cap: int | None = None
        self._retreats = 0
        self._history = history.cleaned(request, upstream)

    @property
    def window(self) -> int | None:
        return self._upstream.window or self._lessons.window

    @property
    def abilities(self) -> Abilities:
        failed = self._lessons.failed_prefills | self.doubted_prefills
        return Abilities(
            can_resume=self._prefill.resume and Step.RESUME not in failed,
            can_close=self._prefill.close and Step.CLOSE not in failed,
            can_lower_effort=Extra.EFFORT not in self._dropped and bool(self._less_effort()),
            max_cap=self._request.cap if Extra.CAP in self._dropped else self._max_cap,
        )

    def body(self, plan: Plan | None, kept: Kept) -> bytes:
        """`plan` is None for the first attempt."""
        request = self._request
        cap = self._cap_for(plan, kept)
        wanted = {
            Extra.CAP: request.with_cap(cap, self._upstream) if cap and cap != request.cap else {},
            Extra.BUDGET: self._budget_under(cap, first=plan is None),
            Extra.SAMPLING: request.with_sampling(self._upstream.escape_sampling)
            if plan and plan.vary_sampling
            else {},
            Extra.EFFORT: self._less_effort() if plan and plan.less_effort else {},
            Extra.USAGE: request.with_usage() if self._must_ask_for_usage() else {},
            Extra.STREAM: {} if request.streams else {"stream": True},
        }
        lowers_cap = cap is not None and request.cap is not None and cap < request.cap
        changes: Json = {}
        self.cap, self.extras = cap, set()
        for extra, change in wanted.items():
            if change and (extra is Extra.CAP or extra not in self._dropped):
                changes = jsonio.merged(changes, change)
                self.extras.add(extra)
        if lowers_cap:
            self.extras.discard(Extra.CAP)
        if plan and plan.step.prefills:
            changes |= self._prefill.request_fields
        more = self._more_history(plan, kept) if plan else []
        return request.edited(changes, [*(self._history or request.history), *more] if more else self._history)

    def accepted(self) -> None:
        """The server took the request, so what we last changed was the cause."""
        self._lessons.refused |= self._suspects
        self._lessons.max_cap = self._named_cap or self._lessons.max_cap
        self._suspects = {}

    def retreat(self, complaint: Complaint, plan: Plan | None) -> bool:
        """Takes back whatever of ours may have caused a refusal. False if nothing is left to take back."""
        self._retreats += 1
        if self._retreats > _MOST_RETREATS:
            return False
        ours = self.extras - ({Extra.CAP} if self._upstream.accepts_any_cap else set())
        if complaint.overflow:
            return self._make_room(complaint, Extra.CAP in ours, follows_up=plan is not None)
        if Extra.CAP in ours and complaint.max_cap and self.cap and complaint.max_cap < self.cap:
            self._named_cap = complaint.max_cap
            return True
        if plan and plan.step.prefills and complaint.about_prefill:
            return False
        named = [extra for extra, about in _ABOUT.items() if extra in ours and about.search(complaint.message)]
        return self._drop({named[0]}, math.inf) if named else self._drop(ours, _GUESS_SECONDS)

    def _make_room(self, complaint: Complaint, raised: bool, follows_up: bool) -> bool:
        """An overflow that our own cap or notes caused is no full context."""
        is_news = self.window is None and complaint.window is not None
        self._lessons.window = complaint.window or self._lessons.window
        if raised:
            return is_news or self._drop({Extra.CAP}, 0 if self.window else _GUESS_SECONDS)
        if not follows_up or self._upstream.accepts_any_cap or (self.cap or 0) < _LEAST_CAP_TO_SHRINK:
            return False
        self._fitting_cap = self.cap if is_news else (self.cap or 0) // 4
        return True

    def _drop(self, extras: set[Extra], seconds: float) -> bool:
        self._dropped |= extras
        self._suspects = dict.fromkeys(extras, self._now + seconds)
        return bool(extras)

    @property
    def _max_cap(self) -> int | None:
        return self._named_cap or self._lessons.max_cap or self._upstream.max_cap

    def _cap_for(self, plan: Plan | None, kept: Kept) -> int | None:
        own = self._request.cap
        cap = plan.cap if plan and plan.cap else self._first_cap()
        if cap is None or (own is None and Extra.CAP in self._dropped):
            return None
        most = own if Extra.CAP in self._dropped else self._max_cap and max(self._max_cap, own or 0)
        limits = [cap, most, self._fitting_cap]
        if plan and self.window and not self._upstream.accepts_any_cap:
            limits.append(max(self._room_after(kept), STAY_OUT_CAP))
        return min(limit for limit in limits if limit)

    def _room_after(self, kept: Kept) -> int:
        if self.prompt_tokens:
            used = self.prompt_tokens + self._allowance.held
        else:
            used = (len(self._request.body) + len(kept.thought) + len(kept.text)) // _BYTES_PER_TOKEN
        return (self.window or 0) - used - _TEMPLATE_TOKENS

    def _first_cap(self) -> int | None:
        request, allowance = self._request, self._allowance
        if request.cap is None or allowance.small or not allowance.bounds.raise_cap:
            return request.cap
        wanted = allowance.raised_cap(self.window and self._room_after(Kept()))
        if self._upstream.self_hosted or self._lessons.was_cut:
            return max(request.cap, wanted)
        if allowance.bounds.fit_budget and request.budget and leaves_no_room(request.budget, request.cap):
            return max(request.cap, min(wanted, request.budget + allowance.bounds.answer_room))
        return request.cap

    def _budget_under(self, cap: int | None, first: bool) -> Json:
        request, bounds = self._request, self._allowance.bounds
        if first and (not bounds.fit_budget or self._allowance.small):
            return {}
        if cap and request.budget and leaves_no_room(request.budget, cap):
            return request.with_budget(budget_within(cap, bounds))
        return {}

    def _must_ask_for_usage(self) -> bool:
        if not self._request.streams:
            return Extra.STREAM not in self._dropped
        return not self._upstream.always_reports_usage

    def _less_effort(self) -> Json:
        return self._upstream.less_effort.get(self._wire) or self._request.with_less_effort()

    def _more_history(self, plan: Plan, kept: Kept) -> list[Json]:
        if plan.step.prefills:
            text = None if plan.step.thinks_on else kept.text or self._prefill.closing_text
            return self._request.prefill(kept.prefill(), text, self._prefill)
        if plan.step is Step.HAND_BACK:
            notes = [words.NOTES.format(thought=kept.thought)] if kept.thought.strip() else []
            said = "\n\n".join([*notes, kept.text]).strip() or words.NO_NOTES
            return self._request.hand_back(said, plan.words, self._upstream)
        return []
