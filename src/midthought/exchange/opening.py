"""Decides whether a request is guarded or only watched."""

from midthought.exchange.base import BaseExchange, Context
from midthought.exchange.bystander import Bystander
from midthought.exchange.guarded import GuardedExchange
from midthought.policy.bounds import STAY_OUT_CAP

OBSERVING = "observing"


def open_exchange(context: Context, now: float, observe: bool = False) -> BaseExchange:
    reason = OBSERVING if observe else _reason_to_stay_out(context)
    return Bystander(context, now, reason) if reason else GuardedExchange(context, now)


def _reason_to_stay_out(context: Context) -> str:
    cap = context.request.cap
    if cap is not None and cap < STAY_OUT_CAP:
        return "the cap is tiny"
    return context.request.reason_to_stay_out(context.upstream)
