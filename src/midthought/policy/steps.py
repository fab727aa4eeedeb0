"""The table from a verdict to the next step."""

from enum import StrEnum
from typing import Literal

import msgspec

from midthought.policy import words
from midthought.policy.bounds import STAY_OUT_CAP, Allowance
from midthought.verdict import Verdict

OUTAGE_WAITS = (2.0, 8.0)
"""Seconds to wait for a busy or restarting server. Such an attempt generates nothing, so it is not a recovery."""
_LEAST_PROGRESS = 200


class Step(StrEnum):
    RESUME = "resume"
    REWIND = "rewind"
    CLOSE = "close"
    CONTINUE = "continue"
    HAND_BACK = "hand_back"
    REDO = "redo"
    RETRY = "retry"
    DELIVER = "deliver"
    DELIVER_CALLS = "deliver_calls"
    PASS_CUT = "pass_cut"
    OVERFLOW = "overflow"
    FAIL = "fail"
    GIVE_UP = "give_up"

    @property
    def prefills(self) -> bool:
        return self in (Step.RESUME, Step.REWIND, Step.CLOSE, Step.CONTINUE)

    @property
    def thinks_on(self) -> bool:
        """The prefilled thought stays open."""
        return self in (Step.RESUME, Step.REWIND)

    @property
    def ability(self) -> "Step":
        """The plainest step that needs the same of a server."""
        return Step.RESUME if self.thinks_on else Step.CLOSE

    @property
    def asks_again(self) -> bool:
        return self.prefills or self in (Step.HAND_BACK, Step.REDO, Step.RETRY)

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Step.RESUME: "resumed the thought",
    Step.REWIND: "rewound to before the loop",
    Step.CLOSE: "closed the thought",
    Step.CONTINUE: "continued the text",
    Step.HAND_BACK: "handed the thought back",
    Step.REDO: "redid the turn",
    Step.RETRY: "asked again",
    Step.DELIVER: "delivered the reply",
    Step.DELIVER_CALLS: "delivered the whole calls",
    Step.PASS_CUT: "passed on a length stop",
    Step.OVERFLOW: "told the harness to compact",
    Step.FAIL: "passed on an error",
    Step.GIVE_UP: "gave up",
}


class Abilities(msgspec.Struct, frozen=True, kw_only=True):
    can_resume: bool = False
    can_close: bool = False
    can_lower_effort: bool = False
    max_cap: int | None = None


class AttemptFacts(msgspec.Struct, frozen=True, kw_only=True):
    """The attempt that just ended, and what the turn has to show so far."""

    verdict: Verdict
    cut_in: Literal["thought", "text", "call"] = "thought"
    has_thought: bool = False
    has_text: bool = False
    new_tokens: int = 0
    """What the attempt added, if that was more than blank space."""
    whole_calls: int = 0
    call_tokens: int = 0
    """The size of the call that was cut."""
    call_in_thought: bool = False
    sealed: bool = False
    """The thought is hidden, or signed by a server that checks."""
    out_of_time: bool = False
    overflowed_before: bool = False
    """The conversation's last turn did not fit the window either."""
    fatal: bool = False
    """The stream ended in an error that blames the request, or after work that cannot be carried on."""


class Plan(msgspec.Struct, frozen=True):
    step: Step
    cap: int | None = None
    words: str = ""
    free: bool = False
    """It counts only against the tokens, and not as a recovery."""
    less_effort: bool = False
    vary_sampling: bool = False


def next_step(facts: AttemptFacts, taken: tuple[Plan, ...], allowance: Allowance, abilities: Abilities) -> Plan:
    verdict = facts.verdict
    if verdict in (Verdict.ANSWERED, Verdict.REFUSED):
        return Plan(Step.DELIVER)
    if facts.whole_calls:
        return Plan(Step.DELIVER_CALLS)
    if verdict is Verdict.CONTEXT_FULL:
        return Plan(Step.GIVE_UP if facts.overflowed_before else Step.OVERFLOW)
    if verdict is Verdict.DROPPED and facts.fatal:
        return Plan(Step.FAIL)
    if verdict is Verdict.SILENT and facts.sealed and not taken:
        return Plan(Step.DELIVER)  # such models end this way when they are done
    plan = _Recovery(facts, taken, allowance, abilities).plan()
    return plan or Plan({Verdict.CUT_TEXT: Step.PASS_CUT, Verdict.DROPPED: Step.FAIL}.get(verdict, Step.GIVE_UP))


class _Recovery(msgspec.Struct):
    facts: AttemptFacts
    taken: tuple[Plan, ...]
    allowance: Allowance
    abilities: Abilities

    def plan(self) -> Plan | None:
        plan = self._best()
        if plan is None or not (plan.free or self._recoveries_left() > 0):
            return None
        if self.facts.verdict is Verdict.LOOP or any(earlier.vary_sampling for earlier in self.taken):
            plan = msgspec.structs.replace(plan, vary_sampling=True)  # the sampling that looped would loop again
        if self.allowance.small:
            return msgspec.structs.replace(plan, cap=self.allowance.cap)
        return plan if plan.cap is None or plan.cap >= self._least_cap() else None

    def _best(self) -> Plan | None:
        facts = self.facts
        if facts.cut_in == "text":
            return self._continue_text()
        if facts.verdict is Verdict.DROPPED and not (facts.has_thought or facts.has_text):
            return Plan(Step.RETRY)
        if facts.sealed:
            return self._redo()
        if facts.cut_in == "call":
            return self._act("", words.ASK_FOR_CALL)
        if facts.verdict is Verdict.SILENT:
            return self._break_silence()
        if facts.verdict is Verdict.LOOP:
            return self._escape_loop()
        free = self._is_progressing()
        if self._may_think_on() and (free or facts.verdict is Verdict.DROPPED):
            return Plan(Step.RESUME, self._thinking_cap(self.allowance.thinking_left), free=free)
        return self._act(self.allowance.bounds.wrap_up, words.ASK_FOR_ACTION)

    def _continue_text(self) -> Plan | None:
        facts = self.facts
        if facts.verdict is Verdict.LOOP or facts.sealed or self.allowance.small or not self.abilities.can_close:
            return None
        return Plan(Step.CONTINUE, self._within(self.allowance.total_left), free=self._is_progressing())

    def _break_silence(self) -> Plan | None:
        if not self.facts.has_thought:
            return None if self._took(Step.RETRY) else Plan(Step.RETRY)
        if self.facts.call_in_thought:
            return self._act(words.MAKE_THE_CALL, words.ASK_FOR_CALL)
        return self._act(words.ACT_OR_SAY_SO, words.ASK_AFTER_SILENCE)

    def _escape_loop(self) -> Plan:
        if self._may_think_on() and not self._took(Step.REWIND):
            return Plan(Step.REWIND, self._thinking_cap(self.allowance.thinking_left), words.STEER)
        return self._act(self.allowance.bounds.wrap_up, words.ASK_AFTER_LOOP)

    def _act(self, closing: str, request: str) -> Plan:
        """Ends the thinking: by prefill if that is possible and has not just failed, else in a message."""
        left = self.allowance.total_left
        if self.abilities.can_close and self.facts.has_thought and not self._took(Step.CLOSE):
            return Plan(Step.CLOSE, self._within(left), closing)
        hurry = self._took(Step.HAND_BACK) or self.facts.out_of_time or self.allowance.thinking_left < STAY_OUT_CAP
        if self.facts.cut_in == "call":
            return Plan(Step.HAND_BACK, self._within(left), request, less_effort=hurry)
        if self._recoveries_left() > 1:  # the model may think again, so keep room for one more try
            answer_room = self.allowance.bounds.answer_room
            left = max(left - answer_room, min(left, answer_room))
        return Plan(Step.HAND_BACK, self._thinking_cap(left), request, less_effort=hurry)

    def _redo(self) -> Plan | None:
        facts, allowance = self.facts, self.allowance
        if self._took(Step.REDO):
            return None
        # Nothing is carried, so the whole of the window is free again.
        cap = self._within(msgspec.structs.replace(allowance, held=0).total_left)
        more_room = not allowance.small and cap > allowance.spent
        if more_room or facts.verdict is Verdict.DROPPED:
            return Plan(Step.REDO, cap)
        return Plan(Step.REDO, cap, less_effort=True) if self.abilities.can_lower_effort else None

    def _is_progressing(self) -> bool:
        """A trickle counts as a recovery, or it could take thousands of requests to reach the ceiling."""
        return self.facts.new_tokens >= (_LEAST_PROGRESS if self.taken else 1)

    def _may_think_on(self) -> bool:
        closed = self._took(Step.CLOSE) or self._took(Step.HAND_BACK) or self.facts.out_of_time
        has_room = not self.allowance.small and self.allowance.thinking_left >= STAY_OUT_CAP
        return self.abilities.can_resume and has_room and not closed

    def _thinking_cap(self, tokens: int) -> int:
        own = self.allowance.cap
        return self._within(tokens if self.allowance.bounds.raise_cap or own is None else min(tokens, own))

    def _within(self, tokens: int) -> int:
        return min(tokens, self.abilities.max_cap or tokens)

    def _least_cap(self) -> int:
        return max(min(STAY_OUT_CAP, self.allowance.bounds.answer_room), self.facts.call_tokens)

    def _recoveries_left(self) -> int:
        most = self.allowance.bounds.max_recoveries
        return (min(most, 1) if self.allowance.small else most) - sum(not plan.free for plan in self.taken)

    def _took(self, step: Step) -> bool:
        return any(plan.step is step for plan in self.taken)
