"""The steps that can follow an attempt, and the plan for taking one."""

from enum import StrEnum

import msgspec

OUTAGE_WAITS = (2.0, 8.0)
"""Seconds to wait for a busy or restarting server. Such an attempt generates nothing, so it is not a recovery."""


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
