"""The table from a verdict to the next step."""

from enum import StrEnum
from typing import Literal

import msgspec
from msgspec.structs import replace

from midthought.core.policy import words
from midthought.core.policy.bounds import STAY_OUT_CAP, Allowance
from midthought.core.verdict import Verdict

OUTAGE_WAITS = (2.0, 8.0)
"""Seconds to wait for a busy or restarting server. Such an attempt generates nothing, so it is not a recovery."""
_LEAST_PROGRESS = 200
_ROOM_TO_FINISH = 4_096
"""For a model that has done its thinking, and only has to say or do the last thing."""
_TRIES_WITH_THE_THOUGHT = 2
_AMPLE_ROOM = 1.5
"""A redo that gets less than this many times the room of the cut attempt would most likely be cut too."""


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
    def ability(self) -> Step:
        """The plainest step that needs the same of a server."""
        return Step.RESUME if self.thinks_on else self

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
    can_call_after_close: bool = True
    can_continue: bool = False
    can_hand_back: bool = True
    can_constrain: bool = False
    call_opener: str = ""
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
    sent_copies: bool = False
    """The client already has copies of a looping call."""
    means_to_call: bool = False
    """In this attempt or an earlier one, the model wrote a call in its text or its thought, or announced one."""
    only_shows_code: bool = False
    """A follow-up ended in text with a block of code, where the model was to act."""
    orders_a_file: bool = False
    """The user has told the model to write or change a file that they name."""
    is_question: bool = False
    has_tools: bool = False
    may_be_stop_string: bool = False
    """The client has stop strings, and the server does not say whether one ended the reply."""
    structured: bool = False
    repeats_one_line: bool = False
    """The loop is of a kind that someone may have asked for."""
    alarmed_early: bool = False
    """We stopped the first attempt for a loop before the client's cap would have, and may have been wrong."""
    sealed: bool = False
    """The thought is hidden, or signed by a server that checks."""
    under_cap: bool = False
    """The server stopped it short of its cap, so a larger one would not help."""
    thought_ended: bool = False
    """The attempt was only to finish the thought, and has."""
    has_token: bool = False
    """The client enabled the service's own resumption, and the reply came with a token for it."""
    may_use_token: bool = False
    out_of_time: bool = False
    out_of_room: bool = False
    """The thought filled the window, and has been cut back to leave room for the answer."""
    window_is_tight: bool = False
    """The client's own request did not fit the window, and we lowered its cap."""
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
    constrained: bool = False
    """The server is to allow nothing but a tool call."""
    by_token: bool = False


def next_step(facts: AttemptFacts, taken: tuple[Plan, ...], allowance: Allowance, abilities: Abilities) -> Plan:
    """The first row that applies."""
    verdict = facts.verdict
    if facts.only_shows_code:
        return _Recovery(facts, taken, allowance, abilities).plan() or Plan(Step.DELIVER)
    if verdict in (Verdict.ANSWERED, Verdict.REFUSED):
        return Plan(Step.DELIVER)
    if facts.has_token:  # wherever we cannot use it, the client can
        may_go_on = facts.new_tokens >= _LEAST_PROGRESS and allowance.thinking_left >= STAY_OUT_CAP
        is_ours = facts.may_use_token and may_go_on and verdict is Verdict.CUT_DRAFT and not allowance.small
        return Plan(Step.RESUME, free=True, by_token=True) if is_ours else Plan(Step.DELIVER)
    if facts.sent_copies:
        return Plan(Step.GIVE_UP)
    if facts.whole_calls:
        return Plan(Step.DELIVER_CALLS)
    if verdict is Verdict.CONTEXT_FULL:
        return Plan(Step.GIVE_UP if facts.overflowed_before else Step.OVERFLOW)
    if verdict is Verdict.DROPPED and facts.fatal:
        return Plan(Step.FAIL)
    if verdict is Verdict.SILENT and facts.may_be_stop_string and not facts.has_tools:
        return Plan(Step.DELIVER)  # that may be the client's answer
    # A model that signs its thoughts ends this way when it is done, so it is asked only once.
    may_be_done = verdict is Verdict.SILENT and (facts.sealed or facts.may_be_stop_string)
    may_be_done &= facts.has_tools and not facts.means_to_call
    if may_be_done and any(
        plan.words in (words.ASK_AFTER_NOTHING, words.ASK_AFTER_SILENCE, words.ACT_OR_SAY_SO) for plan in taken
    ):
        return Plan(Step.DELIVER)
    plan = _Recovery(facts, taken, allowance, abilities).plan()
    is_cut = verdict in (Verdict.CUT_DRAFT, Verdict.CUT_CALL)
    if facts.window_is_tight and is_cut and (plan is None or plan.step is Step.REDO):
        return Plan(Step.OVERFLOW)  # as it would have been told with no guard
    if plan:
        return plan
    if may_be_done:
        return Plan(Step.DELIVER)
    if verdict is Verdict.CUT_TEXT or facts.repeats_one_line:
        return Plan(Step.PASS_CUT)
    return Plan(Step.FAIL if verdict is Verdict.DROPPED else Step.GIVE_UP)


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
            plan = replace(plan, vary_sampling=True)  # the sampling that looped would loop again
        if self.allowance.small:
            return replace(plan, cap=self.allowance.cap)
        return plan if plan.cap is None or plan.cap >= self._least_cap() else None

    def _best(self) -> Plan | None:
        facts = self.facts
        if facts.only_shows_code:
            return self._use_the_code()
        if facts.thought_ended and self._can_close():
            return Plan(Step.CLOSE, self._within(self.allowance.total_left), free=True)
        if facts.cut_in == "text":
            return self._continue_text()
        if facts.verdict is Verdict.DROPPED and not (facts.has_thought or facts.has_text):
            return Plan(Step.RETRY)
        if facts.verdict is Verdict.SILENT:
            return self._break_silence()
        if facts.sealed:
            return self._redo()
        if facts.cut_in == "call":
            return self._act("" if facts.call_tokens else words.MAKE_THE_CALL, words.ASK_FOR_CALL)
        if facts.verdict is Verdict.LOOP:
            return self._escape_loop()
        free = self._is_progressing()
        if self._may_think_on() and (free or facts.verdict is Verdict.DROPPED):
            return Plan(Step.RESUME, self._thinking_cap(self.allowance.thinking_left), free=free)
        return self._act(*self._wrap_up())

    def _use_the_code(self) -> Plan | None:
        """Showing it may have been the task, so the call is forced only for a file that the user named."""
        facts = self.facts
        asked = any(plan.words in (words.USE_THE_CODE, words.ASK_TO_USE_CODE) for plan in self.taken)
        if facts.sealed or (facts.orders_a_file and any(plan.constrained for plan in self.taken)):
            return None
        if facts.orders_a_file and (asked or facts.has_text) and self.abilities.can_constrain:
            forcing = replace(self, facts=replace(facts, means_to_call=True, only_shows_code=False))
            return forcing._act("" if facts.has_text else words.MAKE_THE_CALL, words.ASK_FOR_CALL, hurry=True)
        return None if asked else self._act(words.USE_THE_CODE, words.ASK_TO_USE_CODE, hurry=True)

    def _continue_text(self) -> Plan | None:
        facts = self.facts
        cannot = facts.sealed or facts.structured or self.allowance.small or not self.abilities.can_continue
        if cannot or facts.verdict is Verdict.LOOP:
            return None
        return Plan(Step.CONTINUE, self._within(self.allowance.total_left), free=self._is_progressing())

    def _break_silence(self) -> Plan | None:
        """The model has stopped by itself, so it is not given the effort or the room to think it all again."""
        facts = self.facts
        if facts.sealed:  # a change of effort would cost such a service's prompt cache
            if self._took(Step.HAND_BACK) or not self.abilities.can_hand_back:
                return None
            return Plan(Step.HAND_BACK, words=words.ASK_FOR_CALL if facts.means_to_call else words.ASK_AFTER_NOTHING)
        if facts.means_to_call:
            return self._act(words.MAKE_THE_CALL, words.ASK_FOR_CALL, hurry=True)
        if not facts.has_thought:
            return self._act("", words.ASK_AFTER_NOTHING)
        plan = self._act(words.ACT_OR_SAY_SO, words.ASK_AFTER_SILENCE, hurry=True)
        return replace(plan, cap=min(plan.cap or 0, _ROOM_TO_FINISH)) if plan and plan.step is Step.HAND_BACK else plan

    def _escape_loop(self) -> Plan | None:
        if self._may_think_on() and not self._took(Step.REWIND):
            return Plan(Step.REWIND, self._thinking_cap(self.allowance.thinking_left), words.STEER)
        return self._act(self._wrap_up()[0], words.ASK_AFTER_LOOP)

    def _act(self, closing: str, request: str, hurry: bool = False) -> Plan | None:
        """Ends the thinking: by prefill if that can still work, else in a message, and at last without the thought."""
        facts, abilities, left = self.facts, self.abilities, self.allowance.total_left
        if facts.means_to_call and abilities.call_opener:  # a constraint alone lets the same mistake run to the cap
            request = words.ASK_FOR_CALL + words.BEGIN_WITH.format(opener=abilities.call_opener)
        constrained = facts.means_to_call and abilities.can_constrain
        if constrained:  # such a reply cannot end until it is a call, so it may run on
            left = min(left, max(_ROOM_TO_FINISH // 4, 2 * facts.call_tokens) if facts.call_tokens else _ROOM_TO_FINISH)
        thought_failed = self._recoveries_used() >= _TRIES_WITH_THE_THOUGHT or not abilities.can_hand_back
        closed_so = any(plan.step is Step.CLOSE and plan.words == closing and not plan.free for plan in self.taken)
        has_answered = facts.only_shows_code and facts.has_text
        if self._can_close() and not (closed_so or has_answered or self._took(Step.HAND_BACK, Step.REDO)):
            return Plan(Step.CLOSE, self._within(left), closing, constrained=constrained)
        if thought_failed and not self._took(Step.REDO) and (abilities.can_lower_effort or facts.alarmed_early):
            return Plan(Step.REDO, self._within(left), less_effort=True, constrained=constrained)
        if not abilities.can_hand_back:
            return None
        hurry |= self._took(Step.HAND_BACK, Step.CLOSE) or facts.out_of_time or facts.verdict is Verdict.LEAKED_CALL
        hurry |= self.allowance.thinking_left < STAY_OUT_CAP
        if facts.cut_in == "call" or constrained:
            return Plan(Step.HAND_BACK, self._within(left), request, less_effort=hurry, constrained=constrained)
        if self._recoveries_left() > 1:  # the model may think again, so keep room for one more try
            answer_room = self.allowance.bounds.answer_room
            left = max(left - answer_room, min(left, answer_room))
        return Plan(Step.HAND_BACK, self._thinking_cap(left), request, less_effort=hurry)

    def _can_close(self) -> bool:
        may_act = self.abilities.can_call_after_close or not self.facts.has_tools
        return self.abilities.can_close and may_act and self.facts.has_thought

    def _wrap_up(self) -> tuple[str, str]:
        """What ends the thinking in a prefill, and what in a message."""
        closing, request = words.WRAP_UP, words.ASK_FOR_ACTION
        if not self.facts.has_tools:
            closing, request = words.WRAP_UP_WITH_NO_TOOLS, words.ASK_WITH_NO_TOOLS
        elif self.facts.is_question:
            closing, request = words.WRAP_UP_A_QUESTION, words.ASK_FOR_ANSWER
        chosen = self.allowance.bounds.wrap_up
        return closing if chosen == words.WRAP_UP else chosen, request

    def _redo(self) -> Plan | None:
        facts, allowance = self.facts, self.allowance
        redone = [plan for plan in self.taken if plan.step is Step.REDO]
        can_lower, constrained = self.abilities.can_lower_effort, facts.means_to_call and self.abilities.can_constrain
        if redone:
            is_last_resort = can_lower and facts.verdict is Verdict.CUT_DRAFT and not redone[-1].less_effort
            room = min(allowance.bounds.answer_room, redone[-1].cap or 0)
            return Plan(Step.REDO, room, less_effort=True) if is_last_resort else None
        # Nothing is carried, so any thought under the ceiling has to fit, and the whole of the window is free again.
        cap = self._within(replace(allowance, held=0, spent=0).total_left)
        more_room = not allowance.small and cap > allowance.spent
        is_ample = more_room and cap >= _AMPLE_ROOM * allowance.spent and not facts.under_cap
        if is_ample or constrained or facts.verdict is Verdict.DROPPED or (more_room and not can_lower):
            return Plan(Step.REDO, cap, constrained=constrained)
        return Plan(Step.REDO, cap, less_effort=True) if can_lower else None

    def _is_progressing(self) -> bool:
        """A trickle counts as a recovery, or it could take thousands of requests to reach the ceiling."""
        return self.facts.new_tokens >= (_LEAST_PROGRESS if self.taken else 1)

    def _may_think_on(self) -> bool:
        closed = self._took(Step.CLOSE, Step.HAND_BACK, Step.REDO) or self.facts.out_of_time or self.facts.out_of_room
        has_room = not self.allowance.small and self.allowance.thinking_left >= STAY_OUT_CAP
        return self.abilities.can_resume and has_room and not closed

    def _thinking_cap(self, tokens: int) -> int:
        own = self.allowance.cap
        return self._within(tokens if self.allowance.bounds.raise_cap or own is None else min(tokens, own))

    def _within(self, tokens: int) -> int:
        return min(tokens, self.abilities.max_cap or tokens)

    def _least_cap(self) -> int:
        return max(min(STAY_OUT_CAP, self.allowance.bounds.answer_room), self.facts.call_tokens)

    def _recoveries_used(self) -> int:
        return sum(not plan.free for plan in self.taken)

    def _recoveries_left(self) -> int:
        most = self.allowance.bounds.max_recoveries
        return (min(most, 1) if self.allowance.small else most) - self._recoveries_used()

    def _took(self, *steps: Step) -> bool:
        return any(plan.step in steps for plan in self.taken)


def cause_of_give_up(facts: AttemptFacts, allowance: Allowance) -> str:
    verdict = facts.verdict
    if verdict is Verdict.CONTEXT_FULL:
        return words.NO_ROOM
    if verdict is Verdict.LOOP:
        return words.KEPT_REPEATING
    if verdict is Verdict.CUT_CALL:
        return words.CALL_CUT
    if facts.means_to_call:
        return words.CALL_AS_TEXT
    if verdict is Verdict.SILENT:
        return words.SAID_NOTHING
    if allowance.small:
        return words.SMALL_CAP
    return words.OUT_OF_TIME if facts.out_of_time else words.KEPT_THINKING
