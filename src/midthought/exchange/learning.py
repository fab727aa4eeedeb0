"""What a finished attempt teaches about its model and server."""

from midthought.exchange.attempt import Attempt
from midthought.exchange.memory import Lessons
from midthought.policy.steps import Plan
from midthought.turn import Ending, Turn, estimate_tokens
from midthought.verdict import Verdict

_LEAST_TELLING_PREFILL = 64


def learn(lessons: Lessons, attempt: Attempt, turn: Turn, verdict: Verdict, small: bool) -> None:
    if verdict in (Verdict.CUT_DRAFT, Verdict.CUT_CALL, Verdict.CUT_TEXT) and not small and attempt.halted is None:
        lessons.was_cut = True
    if attempt.signed or (turn.thought and attempt.reader.ending is Ending.STOP):
        lessons.signs = attempt.signed


def check_prefill(lessons: Lessons, plan: Plan, prefill: str, first_prompt: int | None, prompt: int | None) -> None:
    """A server that ignores a prefill still answers 200, but its prompt has not grown."""
    size = estimate_tokens(len(prefill))
    if first_prompt and prompt and size >= _LEAST_TELLING_PREFILL and first_prompt <= prompt < first_prompt + size // 8:
        lessons.failed_prefills.add(plan.step.ability)
