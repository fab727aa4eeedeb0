"""One turn, and the attempts made for it. There is no I/O here, and no clock.

A *turn* is one reply as the client sees it. An *attempt* is one upstream request made for it.

A driver owns the sockets and the time. It opens an exchange, calls `start`, and carries out the command that it gets
(`commands.py`). After an `Ask` it reports what came of it: `feed` for each chunk of a stream and then `stream_ended`,
or `replied` for a whole body, or `unreachable`. Each report gives the next command. About once a second it also calls
`tick`. `feed` and `tick` give bytes for the client, or a `HangUp` when the attempt is to be read no further.

`guarded.py` is the turn itself, and the only file that changes a turn's state. Read it from top to bottom:

1. `requests.py` builds an attempt's request from the client's and the `Progress` so far. A first attempt is the
   client's own request, with at most a few edits that are taken back if it fails.
2. `attempt.py` reads the reply, and says when to hang up: on a loop, or at a limit. `echo.py` drops a prefill that
   the server repeats. `hold.py` lets thought and text through at once, and keeps calls and the ending back.
3. When the attempt ends, `judge` gives a verdict. A usable reply is released, and the turn is over.
4. Otherwise `kept.py` adds its work to the `Progress` (`progress.py`), `facts.py` says what went wrong, and `policy`
   picks the next step. Most steps go back to 1. The others end the turn with an error or a length stop.

A turn can also start from an interrupted one: `start` is then given that turn's `Progress`, and begins at 4.

`client_stream.py` makes one valid reply out of all the attempts, and `history.py` takes what was rewound out of later
requests. `timers.py` says when filler, the idle limit or the deadline is due. `recorder.py` writes the turn's record,
and `memory.py` holds the little that outlives a turn. A turn that we stay out of is an `ObservedExchange`.
"""

from midthought.core.exchange.commands import Context
from midthought.core.exchange.guarded import GuardedExchange
from midthought.core.exchange.observed import ObservedExchange
from midthought.core.policy.bounds import STAY_OUT_CAP

Exchange = GuardedExchange | ObservedExchange


def open_exchange(context: Context, now: float, observe: bool = False) -> Exchange:
    reason = "observing" if observe else _reason_to_stay_out(context)
    return ObservedExchange(context, now, reason) if reason else GuardedExchange(context, now)


def _reason_to_stay_out(context: Context) -> str:
    cap = context.request.cap
    if context.stopped:
        return ""
    if cap is not None and cap < STAY_OUT_CAP:
        return "the cap is tiny"
    return context.request.reason_to_stay_out(context.profile)
