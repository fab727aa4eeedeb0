"""The table from an upstream's error to the next step."""

import re
from enum import Enum, IntEnum, auto

import msgspec
from msgspec.structs import replace

from midthought.core.policy.bounds import STAY_OUT_CAP
from midthought.core.policy.steps import OUTAGE_WAITS, Step
from midthought.core.servers.errors import UpstreamError

_LONGEST_WAIT = 120.0
_MOST_SINGLE_ROLLBACKS = 3
"""After this many, every edit goes at once."""
_LEAST_CAP_TO_SHRINK = 4_096
_ABOUT_THE_REQUEST = (400, 402, 413, 422)


class RequestEdit(IntEnum):
    """Something that we change in a request, and can do without."""

    CAP = auto()
    BUDGET = auto()
    SAMPLING = auto()
    EFFORT = auto()
    NO_THINKING = auto()
    CONSTRAINT = auto()
    USAGE = auto()
    STREAM = auto()
    HISTORY = auto()
    NOTES = auto()
    SMALLER_CAP = auto()
    REMINDER = auto()


_NAMED_BY = {
    RequestEdit.USAGE: re.compile(r"stream_options|include_usage"),
    RequestEdit.STREAM: re.compile(r"\bstream", re.I),
    RequestEdit.SAMPLING: re.compile(r"temperature|penalty|dry_", re.I),
    RequestEdit.CONSTRAINT: re.compile(r"tool.choice|grammar", re.I),
    RequestEdit.NO_THINKING: re.compile(r"chat_template|enable_thinking|disabled", re.I),
    RequestEdit.CAP: re.compile(r"max_\w*tokens|maxOutputTokens|output tokens|tokens? per|\bTPM\b|quota", re.I),
    RequestEdit.BUDGET: re.compile(r"budget", re.I),
    RequestEdit.EFFORT: re.compile(r"effort|thinking", re.I),
}


class Rollback(msgspec.Struct, frozen=True, kw_only=True):
    """What a turn has taken back so far."""

    undone: frozenset[RequestEdit] = frozenset()
    suspects: frozenset[RequestEdit] = frozenset()
    """The edits undone last. They were the cause if the next request works."""
    was_named: bool = False
    named_cap: int | None = None
    cap_is_callers: bool = False
    """That cap comes of one key's credit or rate limit, and says nothing of the model."""
    fitting_cap: int | None = None
    window_is_tight: bool = False
    failed_steps: frozenset[Step] = frozenset()
    checks_signatures: bool = False
    """The server has refused a thought that an earlier rescue left unsigned."""
    count: int = 0
    waits: int = 0


class RefusalFacts(msgspec.Struct, frozen=True, kw_only=True):
    """An attempt that ended in an error and generated nothing."""

    error: UpstreamError
    step: Step | None
    """None for a first attempt."""
    edits: frozenset[RequestEdit]
    cap: int | None
    own_cap: int | None
    accepts_any_cap: bool
    knew_window: bool
    repeated_server_error: bool
    """This attempt and the one before it both ended in a 500."""
    history_has_broken_call: bool
    history_has_unsigned: bool

    @property
    def blames_request(self) -> bool:
        return self.error.status in _ABOUT_THE_REQUEST or (self.error.in_stream and not self.error.retryable)

    @property
    def named_edit(self) -> RequestEdit | None:
        named = (edit for edit, words in _NAMED_BY.items() if edit in self.edits and words.search(self.error.message))
        return next(named, None)

    @property
    def names_prefill(self) -> bool:
        is_prefill = self.step is not None and self.step.prefills
        return is_prefill and self.error.about_prefill and (self.blames_request or self.error.status == 500)


class Action(Enum):
    ASK_AGAIN = auto()
    NEXT_STEP = auto()
    """Do without the prefill or the notes that this follow-up added."""
    RECOVER_CALL = auto()
    OVERFLOW = auto()
    FAIL = auto()


class Reaction(msgspec.Struct, frozen=True):
    action: Action
    rollback: Rollback
    delay: float = 0


def after_refusal(facts: RefusalFacts, rollback: Rollback) -> Reaction:
    """The first row that applies. No error reaches the client while the request has an edit of ours in it."""
    error, step = facts.error, facts.step
    adds_history = step is not None and (step.prefills or step is Step.HAND_BACK)
    # A follow-up's edits are its point, so they outlast what looks like an outage. A first attempt never waits.
    may_pass = step is not None and error.retryable and not (facts.named_edit or error.overflow)

    is_our_stream = step is None and RequestEdit.STREAM in facts.edits
    if error.broken_call and not (facts.history_has_broken_call or is_our_stream):
        return Reaction(Action.RECOVER_CALL, rollback)
    if error.refusal:
        return Reaction(Action.FAIL, rollback)
    if facts.names_prefill:
        return Reaction(Action.NEXT_STEP, rollback)
    if facts.history_has_unsigned and not rollback.checks_signatures:
        return Reaction(Action.ASK_AGAIN, replace(rollback, checks_signatures=True))
    if may_pass and rollback.waits < len(OUTAGE_WAITS) and not facts.repeated_server_error:
        wait = OUTAGE_WAITS[rollback.waits] if error.retry_after is None else error.retry_after
        return Reaction(Action.ASK_AGAIN, replace(rollback, waits=rollback.waits + 1), min(wait, _LONGEST_WAIT))
    if RequestEdit.SMALLER_CAP not in rollback.undone and (smaller := _cap_that_may_fit(facts)):
        return Reaction(Action.ASK_AGAIN, replace(rollback, fitting_cap=smaller, window_is_tight=error.overflow))
    if further := undo_edit(facts, rollback):
        return Reaction(Action.ASK_AGAIN, replace(further, count=rollback.count + 1))
    if adds_history and (facts.blames_request or error.overflow or facts.repeated_server_error or error.status == 404):
        return Reaction(Action.NEXT_STEP, rollback)
    return Reaction(Action.OVERFLOW if error.overflow else Action.FAIL, rollback)


def undo_edit(facts: RefusalFacts, rollback: Rollback) -> Rollback | None:
    """Takes back whatever of ours may have caused the error. None if nothing is left to take back."""
    error, raised = facts.error, RequestEdit.CAP in facts.edits
    one_at_a_time = rollback.count < _MOST_SINGLE_ROLLBACKS
    if error.overflow and one_at_a_time and (raised or facts.step):
        return _make_room(facts, rollback, raised)
    allowed = (facts.cap or 0) - error.excess if error.excess else error.max_cap
    if raised and one_at_a_time and allowed and (facts.own_cap or 0) < allowed < (facts.cap or 0):
        return replace(rollback, named_cap=allowed, cap_is_callers=error.status != 400)
    named = RequestEdit.CAP if raised and allowed else facts.named_edit
    suspects = frozenset([named]) if named and one_at_a_time else facts.edits
    if not suspects:
        return None
    return replace(rollback, undone=rollback.undone | suspects, suspects=suspects, was_named=suspects == {named})


def _cap_that_may_fit(facts: RefusalFacts) -> int | None:
    """A lower cap to try.

    The client's own cap is refused, so its request fails as it is. With little room left it should compact.
    """
    error, cap = facts.error, facts.cap or 0
    if RequestEdit.CAP in facts.edits:
        return None
    if error.max_cap and STAY_OUT_CAP <= error.max_cap < cap:
        return error.max_cap
    half = min(cap, error.window or cap) // 2
    return half if error.overflow and error.counts_cap and half >= _LEAST_CAP_TO_SHRINK and not facts.step else None


def _make_room(facts: RefusalFacts, rollback: Rollback, raised: bool) -> Rollback | None:
    """Takes back what made the request too large. An overflow that our own cap or notes caused is no full context."""
    is_news = not facts.knew_window and facts.error.window is not None
    if raised and is_news:
        return rollback
    if raised:
        return replace(rollback, undone=rollback.undone | {RequestEdit.CAP}, suspects=frozenset())
    cap = facts.cap or 0
    if facts.accepts_any_cap or cap < _LEAST_CAP_TO_SHRINK:
        return None
    return replace(rollback, fitting_cap=cap if is_news else cap // 4)
