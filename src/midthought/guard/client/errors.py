import sys
from functools import cache

from midthought.base.errors import MidthoughtError
from midthought.core.record import TurnRecord
from midthought.core.verdict import Verdict


class GaveUp(MidthoughtError):
    """The guard could get nothing usable out of a turn. Asking again at once will not help."""

    def __init__(self, record: TurnRecord) -> None:
        self.record = record
        self.verdict: Verdict = record.verdict
        self.thought: str = record.thought
        """Everything that the model thought, over all attempts. It is untrusted text."""
        Exception.__init__(self, f"The turn was given up: {self.verdict.meaning} ({self.verdict}).")


@cache
def gave_up_for(sdk: str) -> type[GaveUp]:
    """The `GaveUp` class for this SDK.

    An SDK wraps and retries any error but its own, so ours has to be one of its own as well.
    """
    base = getattr(sys.modules[sdk], {"openai": "OpenAIError", "anthropic": "AnthropicError"}[sdk])
    return type("GaveUp", (GaveUp, base), {})
