"""The best follow-up request for an attempt that went wrong, within the turn's bounds."""

import msgspec
from msgspec.structs import replace

from midthought.core.policy import words
from midthought.core.policy.bounds import STAY_OUT_CAP, Allowance
from midthought.core.policy.facts import Abilities, AttemptFacts
from midthought.core.policy.steps import Plan, Step
from midthought.core.verdict import Verdict

LEAST_PROGRESS = 200
_ROOM_TO_FINISH = 4_096
"""For a model that has done its thinking, and only has to say or do the last thing."""
_TRIES_WITH_THE_THOUGHT = 2
_AMPLE_ROOM = 1.5
"""A redo that gets less than this many times the room of the cut attempt would most likely be cut too."""


class Recovery(msgspec.Struct):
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
        """Asks the model to act on the code that it showed.

        Showing it may have been the task, so the call is forced only for a file that the user named.
        """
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
        """Asks a silent model to act.

        The model has stopped by itself, so it is not given the effort or the room to think it all again.
        """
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
        """Whether the attempt added enough.

        A trickle counts as a recovery, or it could take thousands of requests to reach the ceiling.
        """
        return self.facts.new_tokens >= (LEAST_PROGRESS if self.taken else 1)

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
