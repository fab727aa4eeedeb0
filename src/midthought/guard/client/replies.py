"""Judges a finished reply from either SDK, for a harness that does its own recovery."""

from collections.abc import Mapping
from typing import Any

import msgspec

from midthought.base import jsonio
from midthought.base.errors import UsageError
from midthought.core.reading.loops import loop_at_end
from midthought.core.reading.whole import read_whole
from midthought.core.turn import Turn
from midthought.core.verdict import Verdict, judge


class Judgement(msgspec.Struct, frozen=True):
    verdict: Verdict
    turn: Turn
    """The thought, text, calls and usage, the same for every protocol."""


def judge_reply(reply: Any, cap: int | None = None, window: int | None = None) -> Judgement:
    """`reply` is a ChatCompletion, a Response or a Message, or its JSON as a dict.

    Pass the request's `cap`: some servers label a cut as a normal ending, and only the token count shows it.
    """
    body = dict(reply) if isinstance(reply, Mapping) else _as_json(reply)
    turn = read_whole(body)
    if turn is None:
        raise UsageError("judge_reply() takes a finished ChatCompletion, Response or Message.")
    if not turn.calls and not turn.text.strip():
        turn.loop = loop_at_end(turn, 0)
    return Judgement(judge(turn, cap or body.get("max_output_tokens"), window), turn)


def _as_json(reply: Any) -> jsonio.Json:
    return dict(reply.model_dump(mode="json", warnings=False)) if hasattr(reply, "model_dump") else {}
