"""Turns what an attempt left behind into the facts that the policy weighs."""

import re
from typing import Literal

from midthought.exchange import history
from midthought.exchange.attempt import Attempt
from midthought.exchange.requests import RequestBuilder
from midthought.policy.refusals import RefusalFacts, RequestEdit
from midthought.policy.steps import AttemptFacts
from midthought.record import Role
from midthought.servers.errors import UpstreamError
from midthought.turn import Ending, Turn, estimate_tokens
from midthought.verdict import Verdict

_CALL_MARKUP = re.compile(r"<\W{0,3}(?:\w+:)?(?:tool_call|function|invoke)|\[TOOL_CALLS\]|tool▁call")
_MARKUP_REACH = 20_000


def of_attempt(
    turn: Turn, verdict: Verdict, attempt: Attempt, builder: RequestBuilder, sent_last_call: bool
) -> AttemptFacts:
    """`builder` has the progress with this attempt's work in it."""
    progress = builder.progress
    # Only text that follows a call releases it, so one that the client has is whole.
    candidates = turn.calls if sent_last_call else turn.calls[:-1]
    hidden = verdict is Verdict.CUT_DRAFT or (attempt.reader.thought_tokens or 0) > 0
    return AttemptFacts(
        verdict=verdict,
        cut_in=_cut_in(turn, verdict, attempt),
        has_thought=bool(progress.thought.strip()),
        has_text=bool(progress.text.strip()),
        new_tokens=attempt.output_tokens if any(piece.strip() for piece in (*attempt.thought, *attempt.text)) else 0,
        whole_calls=next((index for index, call in enumerate(candidates) if not call.whole), len(candidates)),
        call_tokens=estimate_tokens(len(turn.calls[-1].arguments)) if turn.calls and verdict is Verdict.CUT_CALL else 0,
        call_in_thought=bool(_CALL_MARKUP.search(turn.thought[-_MARKUP_REACH:])),
        fatal=attempt.foreign or (attempt.error is not None and not attempt.error.retryable),
        sealed=builder.expects_seal or (hidden and not progress.thought),
        out_of_time=progress.out_of_time,
        overflowed_before=verdict is Verdict.CONTEXT_FULL and overflowed_before(builder),
    )


def of_refusal(
    error: UpstreamError, attempt: Attempt, builder: RequestBuilder, status_before: int | None
) -> RefusalFacts:
    context, plan = builder.context, builder.progress.plan
    return RefusalFacts(
        error=error,
        step=plan.step if plan else None,
        edits=attempt.sent.edits,
        cap=attempt.sent.cap,
        accepts_any_cap=context.profile.accepts_any_cap,
        knew_window=builder.window is not None,
        repeated_server_error=error.status == status_before == 500,
        history_has_broken_call=error.broken_call and history.has_broken_call(context.request),
    )


def of_refused_call(builder: RequestBuilder) -> AttemptFacts:
    """The server answered with an error because it could not parse the model's call."""
    has_thought = bool(builder.progress.thought)
    return AttemptFacts(verdict=Verdict.CUT_CALL, cut_in="call", sealed=builder.expects_seal, has_thought=has_thought)


def overflowed_before(builder: RequestBuilder) -> bool:
    context = builder.context
    return context.caller.role is not Role.SIDE and context.memory.overflowed_before(
        context.caller, context.request.body
    )


def filled_by_our_cap(turn: Turn, own_cap: int | None, attempt: Attempt) -> bool:
    """With the client's own cap, this thought would have been cut with room still left in the window."""
    past_own = own_cap is not None and RequestEdit.CAP in attempt.sent.edits and (turn.output_tokens or 0) > own_cap
    return past_own and bool(turn.input_tokens and turn.thought) and not turn.calls and not turn.text.strip()


def why_halted(attempt: Attempt, out_of_time: bool) -> str:
    if attempt.halted is Ending.LENGTH:
        return "the deadline is near" if out_of_time else "the reply reached its limit"
    return "the upstream went silent" if attempt.halted is Ending.DROPPED else ""


def _cut_in(turn: Turn, verdict: Verdict, attempt: Attempt) -> Literal["thought", "text", "call"]:
    if turn.calls or turn.ending is Ending.BROKEN_CALL:
        return "call"
    in_text = (
        verdict in (Verdict.CUT_TEXT, Verdict.DROPPED, Verdict.LOOP)
        and turn.text.strip()
        and not (attempt.thinking or attempt.copied_thought)
    )
    return "text" if in_text else "thought"
