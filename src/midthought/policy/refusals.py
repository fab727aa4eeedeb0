"""The table from an upstream's error to the next step."""

import re
from enum import Enum, IntEnum, auto

import msgspec
from msgspec.structs import replace

from midthought.policy.steps import OUTAGE_WAITS, Step
from midthought.servers.errors import UpstreamError

_LONGEST_WAIT = 120.0
_MOST_RETREATS = 4
_LEAST_CAP_TO_SHRINK = 4_096
_REFUSALS = (400, 402, 413, 422)
"""Statuses that something we added to a request may have caused."""


class RequestEdit(IntEnum):
    """Something that we change in a request, and can do without."""

    CAP = auto()
    BUDGET = auto()
    SAMPLING = auto()
    EFFORT = auto()
    USAGE = auto()
    STREAM = auto()


_NAMED_BY = {
    RequestEdit.USAGE: re.compile(r"stream_options|include_usage"),
    RequestEdit.STREAM: re.compile(r"\bstream", re.I),
    RequestEdit.SAMPLING: re.compile(r"temperature|penalty|dry_", re.I),
    RequestEdit.EFFORT: re.compile(r"effort|thinking|chat_template", re.I),
    RequestEdit.CAP: re.compile(r"max_\w*tokens|maxOutputTokens|output tokens", re.I),
    RequestEdit.BUDGET: re.compile(r"budget", re.I),
}


class Retreat(msgspec.Struct, frozen=True, kw_only=True):
    """What a turn has taken back so far."""

    undone: frozenset[RequestEdit] = frozenset()
    suspects: frozenset[RequestEdit] = frozenset()
    """The edits undone last. They were the cause if the next request works."""
    was_named: bool = False
    named_cap: int | None = None
    fitting_cap: int | None = None
    prefills: frozenset[Step] = frozenset()
    count: int = 0
    waits: int = 0


class RefusalFacts(msgspec.Struct, frozen=True, kw_only=True):
    """An attempt that ended in an error and generated nothing."""

    error: UpstreamError
    step: Step | None
    """None for a first attempt."""
    edits: frozenset[RequestEdit]
    cap: int | None
    accepts_any_cap: bool
    knew_window: bool
    repeated_server_error: bool
    """This attempt and the one before it both ended in a 500."""
    history_has_broken_call: bool

    @property
    def blames_request(self) -> bool:
        return self.error.status in _REFUSALS or (self.error.in_stream and not self.error.retryable)

    @property
    def prefilled(self) -> bool:
        return self.step is not None and self.step.prefills


class Action(Enum):
    ASK_AGAIN = auto()
    WITHOUT_PREFILL = auto()
    RECOVER_CALL = auto()
    OVERFLOW = auto()
    FAIL = auto()


class Reaction(msgspec.Struct, frozen=True):
    action: Action
    retreat: Retreat
    delay: float = 0
    prefill_named: bool = False
    """The error shows that this server takes no such prefill."""


def after_refusal(facts: RefusalFacts, retreat: Retreat) -> Reaction:
    error = facts.error
    if facts.blames_request:
        retreat = replace(retreat, count=retreat.count + 1)
        if retreat.count <= _MOST_RETREATS and (further := undo_edit(facts, retreat)):
            return Reaction(Action.ASK_AGAIN, further)
    if error.overflow:
        return Reaction(Action.OVERFLOW, retreat)
    if error.broken_call and not facts.history_has_broken_call:
        return Reaction(Action.RECOVER_CALL, retreat)
    if facts.prefilled and (facts.blames_request or (error.status == 500 and error.about_prefill)):
        return Reaction(Action.WITHOUT_PREFILL, retreat, prefill_named=True)
    if facts.prefilled and facts.repeated_server_error:  # a template's exception, or else an outage
        return Reaction(Action.WITHOUT_PREFILL, retreat)
    if facts.step and error.retryable and retreat.waits < len(OUTAGE_WAITS):
        wait = OUTAGE_WAITS[retreat.waits] if error.retry_after is None else error.retry_after
        return Reaction(Action.ASK_AGAIN, replace(retreat, waits=retreat.waits + 1), min(wait, _LONGEST_WAIT))
    return Reaction(Action.FAIL, retreat)


def undo_edit(facts: RefusalFacts, retreat: Retreat) -> Retreat | None:
    """Takes back whatever of ours may have caused the error. None if nothing is left to take back."""
    error = facts.error
    ours = facts.edits - {RequestEdit.CAP} if facts.accepts_any_cap else facts.edits
    if error.overflow:
        return _make_room(facts, retreat, raised=RequestEdit.CAP in ours)
    if RequestEdit.CAP in ours and error.max_cap and facts.cap and error.max_cap < facts.cap:
        return replace(retreat, named_cap=error.max_cap)
    if not ours or (facts.prefilled and error.about_prefill):
        return None
    named = [edit for edit, pattern in _NAMED_BY.items() if edit in ours and pattern.search(error.message)]
    suspects = frozenset(named[:1]) or ours
    return replace(retreat, undone=retreat.undone | suspects, suspects=suspects, was_named=bool(named))


def _make_room(facts: RefusalFacts, retreat: Retreat, raised: bool) -> Retreat | None:
    """An overflow that our own cap or notes caused is no full context."""
    is_news = not facts.knew_window and facts.error.window is not None
    if raised and is_news:
        return retreat
    if raised:
        suspects = frozenset(() if facts.knew_window else (RequestEdit.CAP,))
        return replace(retreat, undone=retreat.undone | {RequestEdit.CAP}, suspects=suspects, was_named=False)
    cap = facts.cap or 0
    if facts.step is None or facts.accepts_any_cap or cap < _LEAST_CAP_TO_SHRINK:
        return None
    return replace(retreat, fitting_cap=cap if is_news else cap // 4)
