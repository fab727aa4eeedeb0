"""Turns what an attempt left behind into the facts that the policy weighs."""

import re
from typing import Literal

from midthought.exchange.attempt import Attempt
from midthought.exchange.base import Context
from midthought.exchange.kept import Kept
from midthought.exchange.memory import Extra, Lessons
from midthought.exchange.reply import Reply
from midthought.policy.steps import Trouble
from midthought.turn import Ending, Turn, estimate_tokens
from midthought.upstreams.complaints import Complaint
from midthought.verdict import Verdict

_CALL_MARKUP = re.compile(r"<\W{0,3}(?:\w+:)?(?:tool_call|function|invoke)|\[TOOL_CALLS\]|tool▁call")
_MARKUP_REACH = 20_000


def describe(
    turn: Turn, verdict: Verdict, attempt: Attempt, kept: Kept, reply: Reply, context: Context, lessons: Lessons
) -> Trouble:
    # Only text that follows a call releases it, so one that the client has is whole.
    ends_in_call = bool(turn.calls) and not reply.writer.has_sent(attempt.calls[-1])
    return Trouble(
        verdict=verdict,
        cut_in=_cut_in(turn, verdict, attempt),
        has_thought=bool(kept.thought.strip()),
        has_text=bool(kept.text.strip()),
        new_tokens=attempt.output_tokens if any(piece.strip() for piece in (*attempt.thought, *attempt.text)) else 0,
        whole_calls=_whole_calls(turn, ends_in_call),
        call_tokens=estimate_tokens(len(turn.calls[-1].arguments)) if turn.calls and verdict is Verdict.CUT_CALL else 0,
        call_in_thought=bool(_CALL_MARKUP.search(turn.thought[-_MARKUP_REACH:])),
        fatal=attempt.foreign or (attempt.complaint is not None and not attempt.complaint.retryable),
        sealed=_is_sealed(verdict, attempt, kept, context, lessons),
    )


def expects_seal(context: Context, lessons: Lessons) -> bool:
    """A signature comes after its thought, so while one streams we can go only by the server's habit."""
    return context.upstream.hides_thought or (context.upstream.checks_signatures and lessons.signs)


def filled_by_our_cap(turn: Turn, context: Context, extras: set[Extra]) -> bool:
    """With the client's own cap, this thought would have been cut with room still left in the window."""
    own = context.request.cap
    past_own = own is not None and Extra.CAP in extras and (turn.output_tokens or 0) > own
    return past_own and bool(turn.input_tokens and turn.thought) and not turn.calls and not turn.text.strip()


def why_halted(attempt: Attempt, out_of_time: bool) -> str:
    if attempt.halted is Ending.LENGTH:
        return "the deadline is near" if out_of_time else "the reply reached its limit"
    return "the upstream went silent" if attempt.halted is Ending.DROPPED else ""


def summary(complaint: Complaint, status: int | None) -> str:
    """For the journal. A server's own words can quote a key or a prompt, so they stay out of it."""
    if complaint.overflow:
        return "the prompt and cap do not fit the window"
    if complaint.max_cap:
        return f"the server allows a cap of {complaint.max_cap:,}"
    return (
        f"HTTP {status}"
        if status not in (None, 200)
        else complaint.message
        if complaint.ours
        else "an error in the stream"
    )


def _cut_in(turn: Turn, verdict: Verdict, attempt: Attempt) -> Literal["thought", "text", "call"]:
    if turn.calls or turn.ending is Ending.BROKEN_CALL:
        return "call"
    in_text = (
        verdict in (Verdict.CUT_TEXT, Verdict.DROPPED, Verdict.LOOP)
        and turn.text.strip()
        and not (attempt.thinking or attempt.copied_thought)
    )
    return "text" if in_text else "thought"


def _whole_calls(turn: Turn, ends_in_call: bool) -> int:
    """How many of the first calls can be delivered."""
    candidates = turn.calls[:-1] if ends_in_call else turn.calls
    return next((index for index, call in enumerate(candidates) if not call.whole), len(candidates))


def _is_sealed(verdict: Verdict, attempt: Attempt, kept: Kept, context: Context, lessons: Lessons) -> bool:
    if expects_seal(context, lessons):
        return True
    hidden = verdict is Verdict.CUT_DRAFT or (attempt.reader.thought_tokens or 0) > 0
    return hidden and not kept.thought
