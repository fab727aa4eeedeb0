"""The table from a verdict to the next step."""

from midthought.core.policy import words
from midthought.core.policy.bounds import STAY_OUT_CAP, Allowance
from midthought.core.policy.facts import Abilities, AttemptFacts
from midthought.core.policy.recovery import LEAST_PROGRESS, Recovery
from midthought.core.policy.steps import Plan, Step
from midthought.core.verdict import Verdict


def next_step(facts: AttemptFacts, taken: tuple[Plan, ...], allowance: Allowance, abilities: Abilities) -> Plan:
    """The first row that applies."""
    verdict = facts.verdict
    if facts.only_shows_code:
        return Recovery(facts, taken, allowance, abilities).plan() or Plan(Step.DELIVER)
    if verdict in (Verdict.ANSWERED, Verdict.REFUSED):
        return Plan(Step.DELIVER)
    if facts.has_token:  # wherever we cannot use it, the client can
        may_go_on = facts.new_tokens >= LEAST_PROGRESS and allowance.thinking_left >= STAY_OUT_CAP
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
    plan = Recovery(facts, taken, allowance, abilities).plan()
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
