"""The ways in which a guarded turn ends. Each sets the record's outcome and writes the client's last bytes."""

from msgspec.structs import replace

from midthought.exchange.attempt import Attempt, is_whole
from midthought.exchange.base import Context
from midthought.exchange.commands import Finish, Respond
from midthought.exchange.ledger import Ledger
from midthought.exchange.reply import Reply
from midthought.jsonio import Json
from midthought.policy import words
from midthought.policy.steps import Step
from midthought.record import Outcome, Role, TurnRecord
from midthought.upstreams.complaints import Complaint
from midthought.verdict import Verdict

End = Finish | Respond


class Endings:
    def __init__(self, context: Context, record: TurnRecord, reply: Reply, ledger: Ledger) -> None:
        self._context = context
        self._record = record
        self._reply = reply
        self._ledger = ledger

    def deliver(self, attempt: Attempt, outcome: Outcome, without_usage: bool) -> End:
        broken = (
            [call for call in attempt.calls if not is_whole(call)]
            if self._record.attempts[-1].verdict is Verdict.REFUSED
            else []
        )
        self._succeed(outcome, [call.name for call in attempt.calls if call not in broken])
        if broken:
            return self._reply.deliver_patched(self._ledger.usage(), without=broken)
        return self._reply.deliver(self._ledger.usage(), without_usage, attempt.reader.finished)

    def deliver_calls(self, attempt: Attempt, count: int) -> End:
        whole, cut = attempt.calls[:count], attempt.calls[count:]
        self._succeed(Outcome.RESCUED, [call.name for call in whole])
        return self._reply.deliver_patched(self._ledger.usage(), "calls", without=cut)

    def pass_cut(self) -> End:
        self._succeed(Outcome.CUT_SHORT, [])
        usage = self._ledger.usage()
        if self._context.caller.wants_full_length:
            usage = replace(usage, output_tokens=max(usage.output_tokens, self._context.request.cap or 0))
        return self._reply.deliver_patched(usage, "length")

    def overflow(self, response: Respond | None, now: float) -> End:
        context = self._context
        counts = context.caller.role is not Role.SIDE
        if counts and context.memory.note_overflow(context.caller, context.request):
            self._record.attempts[-1].step = Step.GIVE_UP
            return self.give_up(now, words.GIVE_UP_ON_WINDOW)
        self._record.outcome = Outcome.OVERFLOW
        return response if response and not self._reply.committed else self._reply.overflow(self._ledger.usage())

    def give_up(self, now: float, error: Json = words.GIVE_UP) -> End:
        context = self._context
        self._record.outcome = Outcome.GAVE_UP
        context.memory.note_give_up(context.caller, context.request.body, error, now)
        return self._reply.fail(error, self._ledger.usage())

    def give_up_again(self, error: Json) -> End:
        self._record.outcome, self._record.repeated = Outcome.GAVE_UP, True
        return self._reply.fail(error, self._ledger.usage())

    def fail(self, complaint: Complaint, response: Respond | None = None, in_stream: bool = False) -> End:
        """The upstream's own error goes on as it came, for as long as the client's stream is the upstream's."""
        reply = self._reply
        self._record.outcome = Outcome.FAILED
        if response and not reply.committed:
            return response
        if in_stream and reply.streams and not reply.writer.spliced:
            return reply.deliver(self._ledger.usage(), without_usage=False, finished=True)
        if complaint.retryable:
            return reply.fail(words.retryable(complaint.message), self._ledger.usage(), status=502)
        return reply.fail(words.final(complaint.message), self._ledger.usage())

    def _succeed(self, outcome: Outcome, tools: list[str]) -> None:
        context, record = self._context, self._record
        record.outcome, record.tools, record.kept_tokens = outcome, tools, self._ledger.carried
        record.delivered_tokens = self._ledger.usage().output_tokens if outcome.usable else 0
        context.memory.note_fit(context.caller, context.request)
