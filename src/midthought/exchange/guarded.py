"""A guarded turn: relay an attempt, judge it, and either end the turn or ask again."""

import math

import msgspec

from midthought.exchange import inline, trouble
from midthought.exchange.asking import Asker
from midthought.exchange.attempt import Attempt, Limits
from midthought.exchange.base import BaseExchange, Context
from midthought.exchange.commands import Ask, Command, Finish, Respond
from midthought.exchange.echo import EchoFilter
from midthought.exchange.kept import Kept
from midthought.exchange.ledger import Ledger
from midthought.exchange.memory import Extra
from midthought.exchange.pulse import Pulse
from midthought.exchange.reply import Reply
from midthought.jsonio import Json
from midthought.policy import words
from midthought.policy.bounds import LEAST_ROOM_TO_SHARE, Allowance, is_small
from midthought.policy.steps import MAX_OUTAGES, Plan, Step, Trouble, next_step
from midthought.record import Outcome, Role
from midthought.turn import Ending, Turn, estimate_tokens
from midthought.upstreams import complaints
from midthought.upstreams.complaints import Complaint
from midthought.verdict import Verdict, judge
from midthought.wire import sse
from midthought.wire.events import DELTA, TEXT, THOUGHT

_REFUSALS = (400, 402, 413, 422)
"""Statuses that something we added to a request may have caused."""
_WAITS = (2.0, 8.0)
_LONGEST_WAIT = 120.0
_SLACK = 1.25
"""Our token estimate may run high, so a server that was given a cap gets this much rope."""


class GuardedExchange(BaseExchange):
    def __init__(self, context: Context, now: float) -> None:
        super().__init__(context, now)
        request = context.request
        small = is_small(request.cap, request.has_tools)
        self._allowance = Allowance(bounds=context.bounds, cap=request.cap, small=small)
        self._asker = Asker(request, context.wire.name, context.upstream, self._lessons, self._allowance)
        self._ledger = Ledger(self._allowance)
        self._reply = Reply(context.wire, request, context.upstream)
        self._pulse = Pulse(context.timing, now)
        self._kept = Kept()
        self._taken: list[Plan] = []
        self._trouble: Trouble | None = None
        self._next: Command | None = None
        self._outages = 0
        self._out_of_time = False
        self._inline_open = False
        self._has_sent_signed = False

    def start(self) -> Command:
        context = self.context
        if error := context.memory.recent_give_up(context.caller, context.request.body, self.now):
            self.record.outcome, self.record.repeated = Outcome.GAVE_UP, True
            return self._reply.fail(error, self._ledger.usage())
        return self._ask()

    def feed(self, chunk: bytes) -> bytes:
        self._pulse.heard = True
        if self._next:  # the reply is over, and this is whatever the server sends after it
            return b"" if self.hang_up else chunk
        try:
            frames = self.attempt.splitter.feed(chunk)
        except sse.FrameTooLarge as error:
            self.attempt.complaint = Complaint(message=f"midthought: {error}", retryable=False)
            self.hang_up = True
            return b""
        sent, unread = self._relay(frames)
        if self.attempt.reader.finished:
            return sent + self._end_early(b"".join(unread))
        self.hang_up = self.attempt.halted is not None
        return sent

    def stream_ended(self, broken: bool = False) -> Command:
        if command := self._next:
            self._next, self.hang_up = None, False
            return command
        rest = bytes(self.attempt.splitter.rest)
        whole = not self.hang_up and (self.attempt.reader.ending or sse.is_whole(rest))
        sent = self._relay([rest])[0] if rest and whole else b""
        return _after(sent, self._conclude())

    def replied(self, status: int, body: bytes, retry_after: float | None = None) -> Command:
        frames = self._frames_of(body) if status == 200 else None
        if frames is None:
            response = Respond(status, body, relayed=True)
            return self._refused(complaints.from_response(status, body), response, retry_after)
        untouched = not self._reply.committed and not self._taken
        self.attempt.limits = Limits()  # it is all here already, so there is nothing to save by stopping
        command = _after(self._relay(frames)[0], self._conclude())
        as_it_came = untouched and self.record.outcome in (Outcome.PASSED, Outcome.CUT_SHORT, Outcome.EMPTY)
        return Respond(200, body, relayed=True) if as_it_came else command

    def unreachable(self, reason: str) -> Command:
        return self._refused(Complaint(message=reason, retryable=True, ours=True), None, None)

    def tick(self, now: float) -> bytes:
        self.now = now
        if self._next or self.record.outcome is not Outcome.UNFINISHED:
            self.hang_up = True
            return b""
        pulse, attempt = self._pulse, self.attempt
        pulse.advance(now, attempt)
        self._reply.writer.compact()
        if pulse.stalled:
            attempt.halted = Ending.DROPPED
        elif attempt.thinking and attempt.limits.thinking < math.inf and pulse.out_of_time(attempt):
            attempt.halted, self._out_of_time = Ending.LENGTH, True
        self.hang_up = attempt.halted is not None
        return self._reply.keep_alive() if pulse.take_filler_turn() else b""

    # One attempt

    def _ask(self, send: bytes = b"", delay: float = 0) -> Ask:
        plan = self._plan
        body = self._asker.body(plan, self._kept)
        prefilled = plan is not None and plan.step.prefills
        self.attempt = Attempt(self.context.wire.reader(prefilled), self._limits(), self._echoes(), self._inline_open)
        if plan:
            self._reply.writer.splice(prefilled)
        self._reply.begin(self.attempt, withhold_thought=self._has_sent_signed)
        self._pulse.new_attempt()
        self._next, self.hang_up, self._unbooked = None, False, True
        return Ask(body, send, delay)

    def _relay(self, frames: list[bytes]) -> tuple[bytes, list[bytes]]:
        """Returns what goes to the client now, and the frames that came after the attempt's end."""
        attempt, reader, offer, sent = self.attempt, self.attempt.reader, self._reply.queue.offer, b""
        for position, frame in enumerate(frames, 1):
            for event in attempt.read(frame):
                if passed := offer(event):
                    sent += passed
                    self._pulse.spoke |= event.phase is DELTA
            if attempt.halted or reader.finished:
                return self._reply.out(sent), frames[position:]
        return self._reply.out(sent), []

    def _end_early(self, unread: bytes) -> bytes:
        """The last event has come. A healthy reply goes out now, without waiting for the body to end."""
        command = self._conclude()
        if isinstance(command, Finish) and not self._reply.writer.spliced:
            self._next = Finish()
            return command.send + unread + self.attempt.splitter.rest
        self._next, self.hang_up = command, True
        return b""

    def _limits(self) -> Limits:
        plan, allowance, cap = self._plan, self._allowance, self._asker.cap
        if plan and plan.cap:
            thinks = plan.step in (Step.RESUME, Step.REWIND)
            total = (cap or plan.cap) * _SLACK
            return Limits(thinking=total if thinks and cap else plan.cap if thinks else math.inf, total=total)
        total = max(allowance.total_left, cap or 0) * _SLACK
        if trouble.expects_seal(self.context, self._lessons):
            return Limits(total=total)
        thinking = allowance.thinking_left
        if (room := self._room()) and room >= LEAST_ROOM_TO_SHARE and self._asker.abilities.can_close:
            thinking = min(thinking, allowance.thinking_room(room))
        return Limits(thinking * _SLACK if cap and cap <= thinking else thinking, total)

    def _echoes(self) -> list[EchoFilter]:
        plan, kept = self._plan, self._kept
        if plan is None or not plan.step.prefills:
            return []
        thought = EchoFilter(TEXT if self._inline_open else THOUGHT, kept.prefill(), plan.step is not Step.REWIND)
        text = EchoFilter(TEXT, kept.text, may_restart=True)
        return [echo for echo, prefill in ((thought, kept.prefill()), (text, kept.text)) if prefill.strip()]

    def _room(self) -> int | None:
        context, window = self.context, self._asker.window
        if window is None:
            return None
        floor = context.memory.least_prompt(context.caller, context.request.model, len(context.request.body))
        return window - (self._ledger.input_tokens or floor)

    @property
    def _plan(self) -> Plan | None:
        return self._taken[-1] if self._taken else None

    # Between attempts

    def _conclude(self) -> Command:
        attempt, plan, cap = self.attempt, self._plan, self._asker.cap
        self._asker.accepted()
        turn = self._turn(cap)
        if attempt.ignored_prefill:
            self._ledger.charge(attempt, keep=False)
            return self._without_prefill("the server ignored the prefill")
        if attempt.complaint and not attempt.characters:
            return self._refused(attempt.complaint, None, None)
        if plan and plan.step is Step.CONTINUE:
            turn = msgspec.structs.replace(turn, text=self._kept.text + turn.text)
        verdict = judge(turn, cap, self._asker.window)
        self._learn(turn, verdict)
        self._ledger.charge(attempt)
        self._allowance.room = self._room()
        self._book(verdict, cap)
        if attempt.foreign and verdict is not Verdict.DROPPED:
            self.record.stayed_out = "a server-side tool ran"
            return self._deliver(turn, Outcome.PASSED)
        return self._follow(self._keep(turn, verdict), turn)

    def _learn(self, turn: Turn, verdict: Verdict) -> None:
        context, lessons, plan = self.context, self._lessons, self._plan
        cut = verdict in (Verdict.CUT_DRAFT, Verdict.CUT_CALL, Verdict.CUT_TEXT) and not self._allowance.small
        lessons.was_cut |= cut and self.attempt.halted is None
        if self.attempt.signed or (turn.thought and self.attempt.reader.ending is Ending.STOP):
            lessons.signs = self.attempt.signed
        if plan is None and turn.input_tokens:
            context.memory.note_prompt(
                context.caller, context.request.model, len(context.request.body), turn.input_tokens
            )
        elif plan and plan.step.prefills and turn.input_tokens and (first := self.record.attempts[0].input_tokens):
            carried = estimate_tokens(len(self._kept.thought))
            if carried >= 64 and first <= turn.input_tokens < first + carried // 8:
                lessons.failed_prefills.add(_ability(plan.step))

    def _keep(self, turn: Turn, verdict: Verdict) -> Trouble:
        """Adds the attempt's sound work to what the turn carries, and says what went wrong."""
        attempt, kept = self.attempt, self._kept
        if verdict is Verdict.CONTEXT_FULL and trouble.filled_by_our_cap(turn, self.context, self._asker.extras):
            verdict = self.record.attempts[-1].verdict = Verdict.CUT_DRAFT
            self._lessons.window = (turn.input_tokens or 0) + attempt.output_tokens
            self._allowance.room = self._room()
            kept.thought += turn.thought
            self._ledger.discard(len(kept.rewind(len(kept.thought) * 3 // 4)))
        else:
            kept.thought += turn.thought
        if verdict is not Verdict.CUT_DRAFT and (turn.text.strip() or kept.text):
            kept.text += "".join(attempt.text)
        found = trouble.describe(turn, verdict, attempt, kept, self._reply, self.context, self._lessons)
        return msgspec.structs.replace(found, out_of_time=self._out_of_time)

    def _follow(self, found: Trouble, turn: Turn) -> Command:
        plan = next_step(found, self._taken, self._allowance, self._asker.abilities)
        complaint = self.attempt.complaint
        if found.verdict is Verdict.DROPPED and complaint and not complaint.retryable:
            plan = Plan(Step.FAIL)
        self.record.attempts[-1].step, self._trouble = plan.step, found
        match plan.step:
            case Step.DELIVER:
                return self._deliver(turn, Outcome.EMPTY if found.verdict is Verdict.SILENT else Outcome.PASSED)
            case Step.DELIVER_CALLS:
                return self._deliver_calls(turn, found.whole_calls)
            case Step.PASS_CUT if turn.ending is Ending.LENGTH and not self.attempt.halted:
                return self._deliver(turn, Outcome.CUT_SHORT)
            case Step.PASS_CUT:
                self.record.outcome = Outcome.CUT_SHORT
                return self._reply.deliver_patched(self._ledger.usage(), "length")
        self._ledger.discard(sum(len(call.arguments) for call in turn.calls))
        sent = self._reply.cut_off(keep_text=found.verdict is not Verdict.CUT_DRAFT or self.attempt.inline.seen)
        self._inline_open = self.attempt.inline.inside
        self._has_sent_signed |= self.attempt.signed and self.context.upstream.checks_signatures
        return _after(sent, self._take(plan))

    def _take(self, plan: Plan) -> Command:
        if plan.step is Step.OVERFLOW:
            return self._overflow(None)
        if plan.step is Step.GIVE_UP:
            return self._give_up(words.GIVE_UP)
        if plan.step is Step.PASS_CUT:
            self.record.outcome = Outcome.CUT_SHORT
            return self._reply.deliver_patched(self._ledger.usage(), "length")
        if plan.step is Step.FAIL:
            return self._fail(self.attempt.complaint or Complaint(message="the reply broke off", retryable=True), None)
        self._taken.append(plan)
        sent = b""
        if self._inline_open and plan.step not in (Step.RESUME, Step.REWIND):
            sent, self._inline_open = self._reply.say(TEXT, f"{inline.CLOSE}\n"), False
        if plan.step.prefills and plan.words:
            self._kept.add_aside(plan.words)
        if plan.step in (Step.REDO, Step.RETRY):
            self._ledger.discard_all()
        dropped = self._trouble is not None and self._trouble.verdict is Verdict.DROPPED
        return self._ask(sent, _WAITS[0] if dropped and not plan.free else 0)

    def _refused(self, complaint: Complaint, response: Respond | None, retry_after: float | None) -> Command:
        """An attempt that generated nothing. `response` is None if there was no HTTP error to pass on."""
        plan, status = self._plan, response.status if response else None
        entry = self._book(Verdict.UNKNOWN, self._asker.cap, Step.RETRY)
        entry.status, entry.note = (
            status or (200 if self.attempt.complaint else None),
            trouble.summary(complaint, status),
        )
        blames_request = status in _REFUSALS or (response is None and not complaint.retryable)
        if blames_request and self._asker.retreat(complaint, plan):
            return self._ask()
        if complaint.overflow:
            entry.verdict, entry.step = Verdict.CONTEXT_FULL, Step.OVERFLOW
            return self._overflow(None if plan else response)
        if complaint.broken_call and not any(taken.step is Step.HAND_BACK for taken in self._taken):
            entry.verdict = Verdict.CUT_CALL
            sealed, has_thought = self.context.upstream.hides_thought, bool(self._kept.thought)
            return self._follow(
                Trouble(verdict=entry.verdict, cut_in="call", sealed=sealed, has_thought=has_thought), Turn()
            )
        if plan and plan.step.prefills and blames_request:
            return self._without_prefill("")
        if plan and complaint.retryable and not complaint.broken_call and self._outages < MAX_OUTAGES:
            self._outages += 1
            return self._ask(delay=min(retry_after or _WAITS[self._outages - 1], _LONGEST_WAIT))
        entry.step = Step.FAIL
        if complaint.broken_call and self._reply.committed:
            entry.verdict, entry.step = Verdict.CUT_CALL, Step.GIVE_UP
            return self._give_up(words.GIVE_UP)
        if plan is None and self.attempt.complaint and self._reply.streams and self.attempt.reader.error is not None:
            self.record.outcome = Outcome.FAILED
            return self._reply.relay_error(words.retryable(complaint.message), self._ledger.usage())
        return self._fail(complaint, response)

    def _without_prefill(self, note: str) -> Command:
        """Takes the next step down the list, and remembers to start there."""
        failed = self._taken.pop()
        self._lessons.failed_prefills.add(_ability(failed.step))
        if failed.words:
            self._kept.asides.pop()
        entry = self._book(Verdict.UNKNOWN, self._asker.cap, note=note) if note else self.record.attempts[-1]
        assert self._trouble is not None
        plan = next_step(self._trouble, self._taken, self._allowance, self._asker.abilities)
        entry.step = plan.step
        self._reply.queue.release(lambda _: False)
        return self._take(plan)

    # Endings

    def _deliver(self, turn: Turn, outcome: Outcome) -> Command:
        self._succeed(turn, Outcome.RESCUED if self._taken and outcome is Outcome.PASSED else outcome)
        ours = Extra.USAGE in self._asker.extras and self._reply.streams
        return self._reply.deliver(self._ledger.usage(), without_usage=ours)

    def _deliver_calls(self, turn: Turn, whole: int) -> Command:
        calls = self.attempt.calls
        self._ledger.discard(sum(len(call.arguments) for call in turn.calls[whole:]))
        self._succeed(msgspec.structs.replace(turn, calls=turn.calls[:whole]), Outcome.RESCUED)
        return self._reply.deliver_patched(self._ledger.usage(), "calls", without=calls[whole:])

    def _succeed(self, turn: Turn, outcome: Outcome) -> None:
        context, record = self.context, self.record
        record.outcome, record.kept_tokens = outcome, self._ledger.carried
        record.tools = [call.name for call in turn.calls]
        if context.memory.has_overflows and context.caller.role is not Role.SIDE:
            context.memory.note_fit(context.caller.conversation(context.request))

    def _overflow(self, response: Respond | None) -> Command:
        context = self.context
        counts = context.caller.role is not Role.SIDE
        if counts and context.memory.note_overflow(context.caller.conversation(context.request)):
            self.record.attempts[-1].step = Step.GIVE_UP
            return self._give_up(words.GIVE_UP_ON_WINDOW)
        self.record.outcome = Outcome.OVERFLOW
        return response if response and not self._reply.committed else self._reply.overflow(self._ledger.usage())

    def _give_up(self, error: Json) -> Command:
        context = self.context
        self.record.outcome = Outcome.GAVE_UP
        context.memory.note_give_up(context.caller, context.request.body, error, self.now)
        return self._reply.fail(error, self._ledger.usage())

    def _fail(self, complaint: Complaint, response: Respond | None) -> Command:
        self.record.outcome = Outcome.FAILED
        if response and not self._reply.committed:
            return response
        if complaint.retryable:
            return self._reply.fail(words.retryable(complaint.message), self._ledger.usage(), status=502)
        return self._reply.fail(words.final(complaint.message), self._ledger.usage())


def _ability(step: Step) -> Step:
    return Step.RESUME if step in (Step.RESUME, Step.REWIND) else Step.CLOSE


def _after(sent: bytes, command: Command) -> Command:
    """Puts `sent` in front of whatever the command sends."""
    return command if isinstance(command, Respond) else msgspec.structs.replace(command, send=sent + command.send)
