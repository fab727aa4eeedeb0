"""A guarded turn: relay an attempt, judge it, and either end the turn or ask again."""

from msgspec.structs import replace

from midthought.exchange import history, inline, learning, limits, trouble
from midthought.exchange.asking import Asker
from midthought.exchange.attempt import Attempt
from midthought.exchange.base import BaseExchange, Context
from midthought.exchange.commands import Ask, Command, Finish, Respond, after
from midthought.exchange.echo import filters_for
from midthought.exchange.endings import Endings
from midthought.exchange.kept import Kept
from midthought.exchange.ledger import Ledger
from midthought.exchange.limits import Limits
from midthought.exchange.memory import Extra
from midthought.exchange.pulse import Pulse
from midthought.exchange.reply import Reply
from midthought.exchange.sentry import Sentry
from midthought.loops import Loop, final_loop
from midthought.policy import words
from midthought.policy.bounds import Allowance, is_small
from midthought.policy.steps import LONGEST_WAIT, OUTAGE_WAITS, Plan, Step, Trouble, next_step
from midthought.record import Outcome
from midthought.turn import Ending, Turn
from midthought.upstreams import complaints
from midthought.upstreams.complaints import Complaint
from midthought.verdict import Verdict, judge
from midthought.wire import sse
from midthought.wire.events import DELTA, TEXT, THOUGHT
from midthought.wire.pattern import DeltaPattern

_REFUSALS = (400, 402, 413, 422)
"""Statuses that something we added to a request may have caused."""
_LONGEST_LINE = 200
_BROKE_OFF = Complaint(message="the upstream's reply broke off", retryable=True)


class GuardedExchange(BaseExchange):
    def __init__(self, context: Context, now: float) -> None:
        super().__init__(context, now)
        request = context.request
        self._allowance = Allowance(
            bounds=context.bounds, cap=request.cap, small=is_small(request.cap, request.has_tools)
        )
        self._asker = Asker(request, context.wire.name, context.upstream, self._lessons, self._allowance, now)
        self._ledger = Ledger(self._allowance)
        self._reply = Reply(context.wire, request, context.upstream)
        self._end = Endings(context, self.record, self._reply, self._ledger)
        self._pulse = Pulse(context.timing, now)
        self._expects_seal = trouble.expects_seal(context, self._lessons)
        self._sentry = Sentry(self._expects_seal) if context.bounds.detect_loops else None
        self._kept = Kept()
        self._taken: list[Plan] = []
        self._trouble = Trouble(verdict=Verdict.UNKNOWN)
        self._next: Command | None = None
        self._pattern: DeltaPattern | None = None
        """Set while the stream is a run of plain deltas that go straight through."""
        self._waits = iter(OUTAGE_WAITS)
        self._out_of_time = False

    def start(self) -> Command:
        context = self.context
        error = context.memory.recent_give_up(context.caller, context.request.body, self.now)
        error = words.STALLED if context.stopped else error
        return self._end.give_up_again(error) if error else self._ask()

    def feed(self, chunk: bytes) -> bytes:
        pulse, attempt = self._pulse, self.attempt
        pulse.heard = True
        if self._pattern and (text := self._pattern.text_of(chunk)):
            pulse.spoke = True
            self._reply.writer.relayed(chunk, text)
            attempt.add(text)
            self.hang_up = attempt.halted is not None
            return chunk
        self._pattern = None
        if self._next:  # the reply is over, and this is whatever the server sends after it
            return b"" if self.hang_up else chunk
        try:
            sent, unread = self._relay(attempt.splitter.feed(chunk))
        except sse.FrameTooLarge as error:
            attempt.complaint = Complaint(message=f"midthought: {error}", retryable=False, ours=True)
            self.hang_up = True
            return b""
        if attempt.reader.finished:
            return sent + self._end_early(unread)
        self.hang_up = attempt.halted is not None
        if sent == chunk and not self._reply.writer.spliced:
            self._pattern = attempt.pattern_for(chunk)
        return sent

    def stream_ended(self, broken: bool = False) -> Command:
        if command := self._next:
            self._next, self.hang_up = None, False
            return command
        rest = bytes(self.attempt.splitter.rest)
        usable = rest and not self.hang_up and sse.is_whole(rest)
        return after(self._relay([rest])[0] if usable else b"", self._conclude())

    def replied(self, status: int, body: bytes, retry_after: float | None = None) -> Command:
        frames = self._frames_of(body) if status == 200 else None
        if frames is None:
            return self._refused(
                complaints.from_response(status, body), Respond(status, body, relayed=True), retry_after
            )
        untouched = not self._reply.committed and not self._taken and body.lstrip().startswith(b"{")
        self.attempt.read_to_end()  # it is all here, so stopping would save nothing
        command = after(self._relay(frames)[0], self._conclude())
        as_it_came = untouched and not self._reply.writer.spliced
        return Respond(200, body, relayed=True) if as_it_came else command

    def unreachable(self, reason: str) -> Command:
        return self._refused(Complaint(message=reason, retryable=True, ours=True))

    def excuse_silence(self) -> None:
        self._pulse.heard = True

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
        elif attempt.thinking and pulse.out_of_time(attempt) and self._can_hurry():
            attempt.halted, self._out_of_time = Ending.LENGTH, True
        self.hang_up = attempt.halted is not None
        if not pulse.take_filler_turn():
            return b""
        self._pattern = None
        return self._reply.keep_alive()

    # One attempt

    @property
    def _plan(self) -> Plan | None:
        return self._taken[-1] if self._taken else None

    def _ask(self, send: bytes = b"", delay: float = 0) -> Ask:
        plan, kept = self._plan, self._kept
        body = self._asker.body(plan, kept)
        prefilled = plan is not None and plan.step.prefills
        echoes = filters_for(plan.step, kept) if plan and prefilled else []
        self.attempt = Attempt(
            self.context.wire.reader(prefilled), self._limits(), echoes, kept.inline_open, self._sentry
        )
        if plan or self._reply.writer.started:
            self._reply.writer.splice(prefilled)
        self._reply.begin(self.attempt, kept.signed, has_preface=bool(plan and plan.step is Step.REDO and kept.text))
        self._pulse.new_attempt(self.now + delay)
        self._next, self._pattern, self.hang_up, self._unbooked = None, None, False, True
        return Ask(body, send, delay)

    def _limits(self) -> Limits:
        plan, cap = self._plan, self._asker.cap
        if plan and plan.cap:
            return limits.for_follow_up(plan, plan.cap, cap)
        can_stop_short = (
            self._asker.window and not self.context.upstream.shifts_context and self._asker.abilities.can_close
        )
        return limits.for_first_attempt(
            self._allowance, cap, self._room() if can_stop_short else None, self._expects_seal
        )

    def _can_hurry(self) -> bool:
        """Stopping a thought helps only if the model can then be made to act on it."""
        used = sum(not plan.free for plan in self._taken)
        stuck = self._out_of_time or self._expects_seal or self.attempt.foreign
        return not stuck and used < self.context.bounds.max_recoveries

    def _room(self) -> int | None:
        context, window = self.context, self._asker.window
        prompt = self._ledger.input_tokens or context.memory.least_prompt(context.caller, context.request)
        return window and window - prompt

    def _relay(self, frames: list[bytes]) -> tuple[bytes, list[bytes]]:
        """Returns what goes to the client now, and the frames that came after the attempt's end."""
        attempt, offer, sent = self.attempt, self._reply.queue.offer, []
        unread = iter(frames)
        for frame in unread:
            for event in attempt.read(frame):
                if passed := offer(event):
                    sent.append(passed)
                    if event.phase is DELTA:
                        self._pulse.spoke = True
            if attempt.halted or attempt.reader.finished:
                return self._reply.out(b"".join(sent)), list(unread)
        return self._reply.out(b"".join(sent)), []

    def _end_early(self, unread: list[bytes]) -> bytes:
        """The last event has come. A healthy reply goes out now, without waiting for the body to end."""
        rest = self.attempt.splitter.rest
        command = self._conclude()
        if isinstance(command, Finish) and not self._reply.writer.spliced:
            self._next = Finish()
            return b"".join([command.send, *unread, rest])
        self._next, self.hang_up = command, True
        return b""

    # Between attempts

    def _conclude(self) -> Command:
        attempt, plan, cap = self.attempt, self._plan, self._asker.cap
        turn = self._turn(cap, self._kept)
        if attempt.complaint and not attempt.characters:
            return self._refused(attempt.complaint, in_stream=not attempt.complaint.ours)
        self._asker.accepted()
        if attempt.ignored_prefill:
            self._ledger.charge(attempt, keep=False)
            self._book(Verdict.UNKNOWN, cap, note="the server ignored the prefill")
            return self._without_prefill(self._lessons.failed_prefills)
        if plan and plan.step is Step.CONTINUE:
            turn.text = self._kept.text + turn.text
        verdict = judge(turn, cap, self._asker.window)
        self._learn(turn, verdict)
        self._ledger.charge(attempt)
        self._book(verdict, cap, note=trouble.why_halted(attempt, self._out_of_time))
        if attempt.foreign and verdict is not Verdict.DROPPED:
            self.record.stayed_out = "a server-side tool ran"
            verdict = Verdict.ANSWERED
        if verdict in (Verdict.ANSWERED, Verdict.REFUSED):
            self.record.attempts[-1].step = Step.DELIVER
            return self._deliver(Outcome.RESCUED if plan else Outcome.PASSED)
        return self._recover(turn, self._keep(turn, verdict))

    def _loop_in_cut_text(self, text: str) -> Loop | None:
        """Someone may have asked for one line many times over, but not for the same paragraphs."""
        loop = final_loop(text)
        has_looped = any(entry.verdict is Verdict.LOOP for entry in self.record.attempts)
        return loop if loop and (has_looped or len(loop.unit) > _LONGEST_LINE) else None

    def _learn(self, turn: Turn, verdict: Verdict) -> None:
        context, plan = self.context, self._plan
        learning.learn(self._lessons, self.attempt, turn, verdict, self._allowance.small)
        if plan is None and turn.input_tokens:
            context.memory.note_prompt(context.caller, context.request, turn.input_tokens)
        elif plan and plan.step.prefills:
            first_prompt = next((entry.input_tokens for entry in self.record.attempts if entry.status == 200), None)
            learning.check_prefill(self._lessons, plan, self._kept.thought, first_prompt, turn.input_tokens)

    def _keep(self, turn: Turn, verdict: Verdict) -> Trouble:
        """Adds the attempt's work to what the turn carries, and says what went wrong."""
        attempt, kept = self.attempt, self._kept
        kept.thought += turn.thought
        if verdict is Verdict.CONTEXT_FULL and trouble.filled_by_our_cap(turn, self.context, self._asker.extras):
            verdict = self.record.attempts[-1].verdict = Verdict.CUT_DRAFT
            self._lessons.window = (turn.input_tokens or 0) + attempt.output_tokens
            self._ledger.discard(len(kept.rewind(len(kept.thought) * 2 // 3)))
        if not attempt.copied_thought and (turn.text.strip() or kept.text):
            kept.text += "".join(attempt.text)
        kept.inline_open = attempt.inline.inside
        kept.signed |= attempt.signed and self.context.upstream.checks_signatures
        self._allowance.room, self._asker.prompt_tokens = self._room(), self._ledger.input_tokens
        found = trouble.describe(turn, verdict, attempt, kept, self._reply, self.context, self._lessons)
        return replace(found, out_of_time=self._out_of_time)

    def _recover(self, turn: Turn, found: Trouble) -> Command:
        attempt = self.attempt
        self._trouble = found
        self._ledger.discard(sum(len(call.arguments) for call in turn.calls[found.whole_calls :]))
        dead = self._rewind(turn, found)
        plan = self._choose()
        if plan.step is Step.DELIVER_CALLS:
            return self._end.deliver_calls(attempt, found.whole_calls)
        if plan.step is Step.DELIVER:
            return self._deliver(Outcome.EMPTY)
        is_honest = attempt.reader.ending is Ending.LENGTH and not self.context.caller.wants_full_length
        if plan.step is Step.PASS_CUT and is_honest:
            return self._deliver(Outcome.CUT_SHORT)
        sent = self._reply.cut_off(keep_text=not attempt.copied_thought)
        if dead:
            in_text = attempt.inline.seen or found.cut_in == "text"
            sent += self._reply.mark_dead(TEXT if in_text else THOUGHT, dead)
        return after(sent, self._take(plan))

    def _rewind(self, turn: Turn, found: Trouble) -> str:
        """Takes a loop out of what the turn carries, and returns it. A sealed thought is never edited."""
        if turn.loop is None or found.cut_in == "call" or (found.sealed and found.cut_in == "thought"):
            return ""
        dead = self._kept.text[turn.loop.onset :] if found.cut_in == "text" else self._kept.rewind(turn.loop.onset)
        self._ledger.discard(len(dead))
        self._trouble = replace(found, has_thought=bool(self._kept.thought.strip()))
        return dead

    def _choose(self) -> Plan:
        plan = next_step(self._trouble, self._taken, self._allowance, self._asker.abilities)
        self.record.attempts[-1].step = plan.step
        return plan

    def _take(self, plan: Plan) -> Command:
        match plan.step:
            case Step.OVERFLOW:
                return self._end.overflow(None, self.now)
            case Step.GIVE_UP:
                return self._end.give_up(self.now)
            case Step.PASS_CUT:
                return self._end.pass_cut()
            case Step.FAIL:
                return self._end.fail(self.attempt.complaint or _BROKE_OFF)
        kept, sent = self._kept, b""
        self._taken.append(plan)
        if kept.inline_open and not plan.step.thinks_on:
            sent, kept.inline_open = self._reply.say(TEXT, f"{inline.CLOSE}\n"), False
        if plan.step.prefills and plan.words:
            kept.add_aside(plan.words)
        if plan.step in (Step.REDO, Step.RETRY):
            self._ledger.discard_all()
        if self._sentry:
            self._sentry.restart(None if plan.step is Step.RESUME else len(kept.thought))
        return self._ask(sent, OUTAGE_WAITS[0] if self._trouble.verdict is Verdict.DROPPED and not plan.free else 0)

    def _deliver(self, outcome: Outcome) -> Command:
        return self._end.deliver(self.attempt, outcome, Extra.USAGE in self._asker.extras and self._reply.streams)

    # An attempt that generated nothing

    def _refused(
        self, complaint: Complaint, response: Respond | None = None, wait: float | None = None, in_stream: bool = False
    ) -> Command:
        plan, status = self._plan, response.status if response else 200 if in_stream else None
        entry = self._book(Verdict.UNKNOWN, self._asker.cap, Step.RETRY, trouble.summary(complaint, status))
        entry.status = status
        blames_request = status in _REFUSALS or (in_stream and not complaint.retryable)
        if blames_request and self._asker.retreat(complaint, plan):
            return self._ask()
        if complaint.overflow:
            entry.verdict, entry.step = Verdict.CONTEXT_FULL, Step.OVERFLOW
            return self._end.overflow(None if plan else response, self.now)
        if complaint.broken_call and not history.has_broken_call(self.context.request):
            entry.verdict, sealed = Verdict.CUT_CALL, self._expects_seal
            self._trouble = Trouble(
                verdict=entry.verdict, cut_in="call", sealed=sealed, has_thought=bool(self._kept.thought)
            )
            return self._take(self._choose())
        if plan and plan.step.prefills and (blames_request or (status == 500 and complaint.about_prefill)):
            return self._without_prefill(self._lessons.failed_prefills)
        if plan and plan.step.prefills and status == self.record.attempts[-2].status == 500:  # a template's exception?
            return self._without_prefill(self._asker.doubted_prefills)
        if plan and complaint.retryable and (usual := next(self._waits, None)):
            return self._ask(delay=min(usual if wait is None else wait, LONGEST_WAIT))
        entry.step = Step.FAIL
        return self._end.fail(complaint, None if plan and status == 200 else response, in_stream)

    def _without_prefill(self, failures: set[Step]) -> Command:
        """Takes the next step down the list, and notes in `failures` to start there."""
        failed = self._taken.pop()
        failures.add(failed.step.ability)
        if failed.words:
            self._kept.asides.pop()
        self._reply.queue.release(lambda _: False)
        return self._take(self._choose())
