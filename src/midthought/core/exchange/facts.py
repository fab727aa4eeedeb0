"""Turns what an attempt left behind into the facts that the policy weighs."""

import math
import re
from typing import Literal

from msgspec.structs import replace

from midthought.core.exchange import history
from midthought.core.exchange.attempt import Attempt
from midthought.core.exchange.requests import RequestBuilder
from midthought.core.markup.calls import holds_call
from midthought.core.policy.bounds import LEAST_ROOM_TO_SHARE
from midthought.core.policy.facts import AttemptFacts
from midthought.core.policy.refusals import RefusalFacts, RequestEdit
from midthought.core.reading.loops import calls_before_repeat
from midthought.core.servers.errors import UpstreamError
from midthought.core.turn import Ending, Turn, estimate_tokens
from midthought.core.verdict import Verdict
from midthought.core.wire.events import THOUGHT
from midthought.core.wire.protocols import CHAT

_CALL_REACH = 20_000
"""How near the end of a thought a call must be to show what the model means to do."""
_LONGEST_LINE = 200
_TOKENS_OF_NOTHING = 1
_CODE_BLOCK = re.compile(r"^ *```\w.*\n(?:(?! *```).*\n){2}", re.MULTILINE)
_NOT_PROSE = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)|```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_QUESTION = re.compile(r"\w\?(?:\s|$)|\uff1f|^\s*(?:explain|describe|summari[sz]e|tell me)\b", re.IGNORECASE)
_REQUEST = re.compile(
    r"\b(?:(?:can|could|would|will) you|please)\s+(?!explain|describe|summari|tell)"
    r"|(?:^|[.?!\n][ \t]{0,8})(?:write|fix|add|create|implement|change|update|edit|remove|rename|refactor|run|make)\b",
    re.IGNORECASE,
)
_FILE_ORDER = re.compile(
    r"\b(?:write|create|fix|edit|update|change|save)\b[^.?!\n]{0,60}?\b[\w/-]{1,80}\.[a-z]{1,4}\b(?!\()", re.IGNORECASE
)
_LONGEST_QUESTION = 20_000


def of_attempt(
    turn: Turn, verdict: Verdict, attempt: Attempt, builder: RequestBuilder, sent_calls: int
) -> AttemptFacts:
    """The facts of an attempt that generated something.

    `builder` has the progress with this attempt's work in it. The client already has `sent_calls` of its calls.
    """
    progress, request, error = builder.progress, builder.context.request, attempt.error
    cut_in, whole_calls = _cut_in(turn, verdict, attempt, progress.text), _whole_calls(turn, verdict, sent_calls)
    hidden = verdict is Verdict.CUT_DRAFT or (attempt.reader.thought_tokens or 0) > 0
    stopped_with_call = verdict is Verdict.SILENT and holds_call(progress.thought[-_CALL_REACH:], request.tools)
    lost_call = turn.leaked_call is not None or (turn.ending is Ending.BROKEN_CALL and attempt.reader.announced_call)
    alarmed_early = progress.facts.alarmed_early
    if verdict is Verdict.LOOP and attempt.halted and not progress.taken:
        alarmed_early = attempt.estimate < (request.cap or math.inf)
    stopped_short = 0 < attempt.output_tokens < (attempt.sent.cap or 0) - 1
    said_something = any(piece.strip() for piece in (*attempt.thought, *attempt.text))
    one_line = turn.loop is not None and len(turn.loop.unit) <= _LONGEST_LINE
    return replace(
        of_turn(verdict, builder),
        cut_in=cut_in,
        new_tokens=attempt.output_tokens if said_something or attempt.reader.resumption_token else 0,
        whole_calls=whole_calls,
        sent_copies=sent_calls > whole_calls,
        call_tokens=_call_tokens(turn, verdict, attempt),
        means_to_call=progress.facts.means_to_call or (bool(request.tools) and (stopped_with_call or lost_call)),
        may_be_stop_string=bool(request.stop_strings) and attempt.reader.matched_stop is None,
        repeats_one_line=cut_in == "text" and one_line,
        alarmed_early=alarmed_early,
        fatal=attempt.foreign or (error is not None and (error.refusal or not (error.retryable or attempt.sent.edits))),
        under_cap=turn.ending is Ending.LENGTH and not attempt.halted and stopped_short,
        thought_ended=attempt.sent.only_thinks and turn.ending is Ending.STOP,
        has_token=bool(attempt.reader.resumption_token),
        may_use_token=request.streams and [part.kind for part in attempt.reader.parts] == [THOUGHT],
        sealed=is_sealed(attempt, builder) or (hidden and not progress.thought),
    )


def of_turn(verdict: Verdict, builder: RequestBuilder) -> AttemptFacts:
    """The facts that do not depend on what the attempt generated."""
    context, progress = builder.context, builder.progress
    request = context.request
    return AttemptFacts(
        verdict=verdict,
        cut_in="call" if verdict is Verdict.CUT_CALL else "thought",
        has_thought=bool(progress.thought.strip()),
        has_text=bool(progress.text.strip()),
        means_to_call=progress.facts.means_to_call,
        is_question=_is_question(request.user_text),
        has_tools=request.has_tools,
        structured=request.is_structured,
        alarmed_early=progress.facts.alarmed_early,
        sealed=builder.expects_seal,
        window_is_tight=progress.rollback.window_is_tight,
        out_of_time=progress.out_of_time,
        out_of_room=progress.out_of_room,
        overflowed_before=verdict is Verdict.CONTEXT_FULL
        and context.memory.overflowed_before(context.caller, request.body),
    )


def is_sealed(attempt: Attempt | None, builder: RequestBuilder) -> bool:
    """Whether anything shows that the turn's thought is signed, or a summary of a hidden one."""
    context = builder.context
    if attempt and attempt.is_summarised and context.wire is CHAT:  # only there is the mark never a mere format
        return True
    if builder.expects_seal or builder.shows_thought or not context.profile.checks_signatures:
        return builder.expects_seal
    return (attempt is not None and (attempt.signed or attempt.is_summarised)) or context.request.shows_signed_thoughts


def of_shown_code(turn: Turn, verdict: Verdict, builder: RequestBuilder, held_text: str) -> AttemptFacts | None:
    """For a reply that only shows code where the model was to act. One within the client's own cap is left alone."""
    request, progress = builder.context.request, builder.progress
    was_cut = bool(progress.taken) or (turn.output_tokens or 0) > (request.cap or math.inf)
    if verdict not in (Verdict.ANSWERED, Verdict.CUT_TEXT) or turn.calls or not was_cut:
        return None
    if not request.tools or request.is_structured or _is_question(request.user_text):
        return None
    is_seen = bool(progress.text.strip()) or not progress.taken
    is_order = _REQUEST.search(_NOT_PROSE.sub("", request.user_text)) is not None
    if is_seen and not (verdict is Verdict.ANSWERED and is_order):
        return None  # the client has the text, so it takes a plain order to ask for more
    text = turn.text if is_seen else held_text
    if not (_CODE_BLOCK.search(text) or holds_call(text, request.tools)):
        return None
    return replace(
        of_turn(verdict, builder),
        only_shows_code=True,
        orders_a_file=is_order and _FILE_ORDER.search(request.user_text[-_LONGEST_QUESTION:]) is not None,
        has_text=is_seen,
        has_thought=bool((progress.thought + turn.thought).strip()),
    )


def of_refusal(
    error: UpstreamError, attempt: Attempt, builder: RequestBuilder, status_before: int | None
) -> RefusalFacts:
    context, plan = builder.context, builder.progress.plan
    may_be_ours = error.about_signature and context.profile.checks_signatures and not builder.signs
    return RefusalFacts(
        error=error,
        step=plan.step if plan else None,
        edits=attempt.sent.edits,
        cap=attempt.sent.cap,
        own_cap=context.request.cap,
        accepts_any_cap=context.profile.accepts_any_cap,
        knew_window=builder.window is not None,
        repeated_server_error=error.status == status_before == 500,
        history_has_broken_call=error.broken_call and history.has_broken_call(context.request),
        history_has_unsigned=may_be_ours and context.request.may_hold_unsigned(),
    )


def thought_filled_window(turn: Turn, attempt: Attempt, builder: RequestBuilder) -> bool:
    """Whether it was the thought that used up the window, so that less of it would leave room for an answer."""
    own, tokens = builder.context.request.cap, builder.progress.tokens
    if turn.calls or turn.text.strip() or not (turn.thought and turn.input_tokens) or builder.progress.out_of_room:
        return False
    by_our_cap = own is not None and RequestEdit.CAP in attempt.sent.edits and tokens.held > own
    return by_our_cap or (builder.abilities.can_close and tokens.held >= LEAST_ROOM_TO_SHARE)


def edits_in_doubt(verdict: Verdict, attempt: Attempt, last: AttemptFacts) -> bool:
    """Whether a reply may have broken off, or been empty, because of what we changed in its request."""
    if attempt.sent.only_thinks or (attempt.error and attempt.error.refusal):
        return False
    if not attempt.characters and attempt.output_tokens <= _TOKENS_OF_NOTHING:
        return True
    return verdict is Verdict.DROPPED and (attempt.error is not None or last.verdict is Verdict.DROPPED)


def why_halted(attempt: Attempt, out_of_time: bool) -> str:
    if attempt.sent.only_thinks and attempt.reader.ending is Ending.STOP:
        return "the thought came to its end"
    if attempt.halted is Ending.LENGTH:
        return "the deadline is near" if out_of_time else "the reply reached its limit"
    return "the upstream went silent" if attempt.halted is Ending.DROPPED else ""


def _is_question(said: str) -> bool:
    """Whether the user asks for an answer and for nothing to be done. It only picks a wording, so a guess will do."""
    prose = _NOT_PROSE.sub("", said)[-_LONGEST_QUESTION:]
    return bool(_QUESTION.search(prose)) and not _REQUEST.search(prose)


def _whole_calls(turn: Turn, verdict: Verdict, sent_calls: int) -> int:
    """How many of the first calls can be delivered. Only text that follows a call releases it, so those are whole."""
    calls = turn.calls[: max(len(turn.calls) - 1, sent_calls)]
    whole = next((index for index, call in enumerate(calls) if not call.whole), len(calls))
    return min(whole, calls_before_repeat(turn.calls)) if verdict is Verdict.LOOP else whole


def _call_tokens(turn: Turn, verdict: Verdict, attempt: Attempt) -> int:
    if turn.leaked_call is not None:
        return estimate_tokens(len(turn.text) - turn.leaked_call)
    return estimate_tokens(len(turn.calls[-1].arguments)) if turn.calls and verdict is Verdict.CUT_CALL else 0


def _cut_in(turn: Turn, verdict: Verdict, attempt: Attempt, kept_text: str) -> Literal["thought", "text", "call"]:
    if turn.calls or turn.ending is Ending.BROKEN_CALL or turn.leaked_call is not None:
        return "call"
    in_text = verdict in (Verdict.CUT_TEXT, Verdict.DROPPED, Verdict.LOOP) and turn.text.strip() and kept_text.strip()
    return "text" if in_text and not (attempt.thinking or attempt.stand_in) else "thought"
