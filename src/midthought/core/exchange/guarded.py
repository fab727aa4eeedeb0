"""A guarded turn: relay an attempt, judge it, and either end the turn or ask again."""

from collections.abc import Callable

from msgspec.structs import replace

from midthought.core.exchange import facts
from midthought.core.exchange.attempt import Attempt
from midthought.core.exchange.client_stream import ClientStream
from midthought.core.exchange.commands import Ask, Command, Context, Finish, HangUp, Respond, Save, after
from midthought.core.exchange.kept import KeptOutput, text_without_markup
from midthought.core.exchange.progress import Carried, Progress, ThoughtForm
from midthought.core.exchange.recorder import Recorder
from midthought.core.exchange.requests import Outgoing, RequestBuilder
from midthought.core.exchange.timers import Timers
from midthought.core.policy import words
from midthought.core.policy.facts import AttemptFacts
from midthought.core.policy.refusals import Action, RequestEdit, Rollback, after_refusal
from midthought.core.policy.steps import OUTAGE_WAITS, Plan, Step
from midthought.core.policy.verdicts import cause_of_give_up, next_step
from midthought.core.reading.loops import TurnLoopDetector
from midthought.core.reading.reply import is_whole
from midthought.core.record import Outcome
from midthought.core.servers import errors
from midthought.core.servers.errors import UpstreamError
from midthought.core.servers.probes import UNAVAILABLE, Answer, Probing
from midthought.core.turn import Ending, Turn
from midthought.core.verdict import Verdict
from midthought.core.wire import sse
from midthought.core.wire.events import DELTA, TEXT, THOUGHT
from midthought.core.wire.pattern import DeltaPattern
from midthought.core.wire.said import Voice, sayings

_LAST_CALL = 0.75
"""The share of a client's patience after which filler has to be a delta."""
_LONGEST_RENDERING = 60
"""Seconds, for all the renderings of one prefill."""
_BROKEN_HISTORY = UpstreamError(message=f"midthought: {words.BROKEN_HISTORY}", retryable=False, ours=True)
_BROKE_OFF = UpstreamError(message="the upstream's reply broke off", retryable=True)


class GuardedExchange:
    _attempt: Attempt

    def __init__(self, context: Context, now: float) -> None:
        self.context = context
        self.progress = Progress()
        self.recorder = Recorder(context, now)
        self.record = self.recorder.record
        self._client = ClientStream(context)
        self._timers = Timers(context.timing, now)
        self._detector = TurnLoopDetector(context.request.cap is not None) if context.bounds.detect_loops else None
        self._pattern: DeltaPattern | None = None
        """Set while the stream is a run of plain deltas that go straight through."""
        self._proof: Probing[Outgoing | None] | None = None
        """Set while the next attempt's prefill is being rendered."""

    # What a driver calls

    def start(self, take_carried: Callable[[], Carried | None] = lambda: None) -> Command:
        """The turn's first command. `take_carried` is called only if the turn will go on from what it gives."""
        context = self.context
        error = context.memory.recent_give_up(context.caller, context.request.body, self._timers.now)
        if context.stopped:
            error = words.give_up(context.stopped)
        if error:
            self.record.repeated = True
            self.record.outcome = Outcome.FAILED if isinstance(error, tuple) else Outcome.GAVE_UP
            if isinstance(error, tuple):
                return Respond(*error)
            return self._client.fail(error, self.progress.tokens.usage(), context.caller.give_up_status)
        carried = take_carried()
        return self._go_on(carried) if carried else self._ask()

    def feed(self, chunk: bytes) -> bytes | HangUp:
        timers, attempt = self._timers, self._attempt
        timers.heard = True
        if self._pattern and (text := self._pattern.text_of(chunk)) and "</" not in text:
            timers.spoke = True
            self._client.writer.relayed(chunk, text)
            attempt.add(text)
            return chunk if attempt.halted is None else HangUp(after(chunk, self._conclude()))
        self._pattern = None
        if self._is_over:  # this is whatever the server sends after its last event
            return chunk
        if self._proof:  # no rendering comes as a stream
            return HangUp(self.stream_ended())
        try:
            sent, unread = self._relay(attempt.splitter.feed(chunk))
        except sse.FrameTooLarge as error:
            attempt.error = UpstreamError(message=f"midthought: {error}", retryable=False, ours=True)
            return HangUp(self._conclude())
        if not attempt.reader.finished and attempt.halted is None:
            self._pattern = attempt.pattern_for(chunk) if sent == chunk and not self._client.writer.spliced else None
            return sent
        command = after(sent, self._conclude())
        if isinstance(command, Finish) and not self._client.writer.spliced:  # a healthy reply needs no hanging up on
            return b"".join([command.send, *unread, attempt.splitter.rest])
        return HangUp(command)

    def stream_ended(self, broken: bool = False) -> Command:
        """Concludes the attempt.

        Only an observer needs `broken`: here, a reply that lacks its last event is dropped either way.
        """
        if self._is_over:
            return Finish()
        if self._proof:
            self._proof = None
            return self._next_step_down(is_lesson=False, note="the server did not render the prompt")
        rest = bytes(self._attempt.splitter.rest)
        return after(self._relay([rest])[0] if rest and sse.is_whole(rest) else b"", self._conclude())

    def replied(self, status: int, body: bytes, retry_after: float | None = None) -> Command:
        """The upstream answered with something other than a stream."""
        if self._proof and status != UNAVAILABLE:
            return self._prove(self._proof, Answer(status, body))
        frames = self.context.wire.frames_of(body) if status == 200 else None
        if frames is None:
            return self._upstream_refused(
                errors.from_response(status, body, retry_after), Respond(status, body, relayed=True)
            )
        untouched = not self._client.committed and not self.progress.taken
        if self._client.committed:  # the frames that a whole body unfolds into are not those of a real stream
            self._client.writer.splice()
        self._attempt.reader.whole = body.lstrip().startswith(b"{")
        self._attempt.read_to_end()  # it is all here, so stopping would save nothing
        command = after(self._relay(frames)[0], self._conclude())
        as_it_came = untouched and self._attempt.reader.whole and not self._client.writer.spliced
        return Respond(200, body, relayed=True) if as_it_came else command

    def unreachable(self, reason: str) -> Command:
        return self._upstream_refused(UpstreamError(message=reason, retryable=True, ours=True))

    def saved(self, is_saved: bool) -> Command:
        """Ends a turn that is given up, now that it is known whether its thought is on disk."""
        context, cause = self.context, cause_of_give_up(self.progress.facts, self._builder().allowance)
        error = words.give_up(cause, is_saved)
        context.memory.note_give_up(context.caller, context.request.body, error, self._timers.now)
        return self._client.fail(error, self.progress.tokens.usage(), context.caller.give_up_status)

    def after_padding(self, response: Respond) -> Finish:
        """Ends a whole body that has begun with newlines.

        The status is already 200, so an error has to break the connection. The SDK's retry then gets it whole.
        """
        context, status = self.context, response.status
        if self.record.outcome is not Outcome.GAVE_UP and status != 200 and not errors.is_retryable(status):
            context.memory.note_give_up(context.caller, context.request.body, (status, response.body), self._timers.now)
        return Finish(response.body, broken=status != 200)

    def to_save(self) -> Progress | None:
        """What a later turn could go on from, less the running attempt's thought. None if that must not be quoted."""
        progress, attempt = self.progress, self.recorder.running
        if attempt and not progress.thought:
            progress = replace(progress, form=ThoughtForm.of(attempt))
        if attempt:
            progress = replace(progress, tokens=progress.tokens.sized_with(attempt))
        self.record.sealed |= facts.is_sealed(attempt, self._builder())
        return None if self.record.sealed else progress.to_save()

    def interrupted(self) -> None:
        """Ends the running attempt.

        The client has left. As after a cut, text that no marker has closed may turn out to be the thought.
        """
        if attempt := self.recorder.running:
            attempt.halted = attempt.halted or Ending.DROPPED
            attempt.ended(self.context, self._builder().lessons)

    def excuse_silence(self) -> None:
        """Restarts the idle limit. We have not been reading, so the upstream cannot be blamed for saying nothing."""
        self._timers.heard = True

    def tick(self, now: float) -> bytes | HangUp:
        if self._is_over:
            return HangUp(Finish())
        timers, attempt = self._timers, self._attempt
        timers.advance(now, attempt)
        self._client.writer.compact()
        if self._proof and timers.seconds_unheard >= _LONGEST_RENDERING:
            return HangUp(self.stream_ended())
        if timers.stalled and attempt.sent.streams and not self._proof:
            attempt.halted = Ending.DROPPED
        elif attempt.thinking and timers.out_of_time(attempt) and self._can_hurry():
            attempt.halted, self.progress = Ending.LENGTH, replace(self.progress, out_of_time=True)
        if attempt.halted:
            return HangUp(self._conclude())
        our_doing = self._client.streams and (bool(self.progress.taken) or self._client.queue.holds_content)
        if not timers.take_filler_turn(our_doing):
            return b""
        self._pattern, patience = None, self.context.caller.delta_patience
        is_last_call = patience is not None and timers.seconds_without_delta >= patience * _LAST_CALL
        return self._client.keep_alive(may_open_thought=is_last_call and not self._builder().expects_seal)

    # A turn that goes on from an interrupted one

    def _go_on(self, carried: Carried) -> Command:
        progress = carried.progress
        if self._builder().expects_seal:  # such a service takes no prefill, and no thought but the user's own text
            said = sayings(self.context.request)
            if not (carried.may_be_quoted and said and said[-1].voice is Voice.USER):
                return self._ask()
            progress = progress.as_notes()
        self.progress = progress
        thought = "\n\n".join(filter(None, (progress.notes, progress.thought)))
        if progress.thought.strip():
            found = facts.of_turn(Verdict.CUT_DRAFT, self._builder())
            plan = self._choose(replace(found, new_tokens=progress.tokens.held))
            if plan.step.asks_again:
                self.recorder.book_carried(carried.source, thought, plan.step, f"went on from {carried.source}")
                return after(self._client.say_saved_thought(progress), self._take(replace(plan, free=True)))
        self.progress = progress.only_notes()
        if progress.notes:
            self.recorder.book_carried(carried.source, progress.notes, Step.HAND_BACK, f"went on from {carried.source}")
        return self._ask()

    # One attempt

    @property
    def _is_over(self) -> bool:
        return self.record.outcome is not Outcome.UNFINISHED

    def _builder(self) -> RequestBuilder:
        lessons = self.context.memory.lessons(self._timers.now)
        return RequestBuilder(self.context, lessons, self.progress)

    def _ask(self, send: bytes = b"", delay: float = 0) -> Command:
        builder = self._builder()
        self._timers.new_attempt(delay)
        outgoing = builder.build()
        self._begin(outgoing, builder.expects_seal, delay)
        command = after(send, self._prove(builder.with_prefill(outgoing), None))
        return replace(command, delay=delay) if isinstance(command, Ask) else command

    def _begin(self, outgoing: Outgoing, expects_seal: bool, delay: float = 0) -> None:
        self._attempt, self._pattern = Attempt(outgoing, self.progress, self._detector), None
        self._client.begin(self._attempt, self.progress, expects_seal)
        self.recorder.begin(self._attempt, self._timers.now + delay)

    def _prove(self, proof: Probing[Outgoing | None], answer: Answer | None) -> Command:
        """Asks for the next rendering that the attempt's prefill needs, and at last for the attempt itself."""
        try:
            probe, self._proof = next(proof) if answer is None else proof.send(answer), proof
            return Ask(probe.path, probe.body or b"", renders=True)
        except StopIteration as done:
            outgoing, self._proof = done.value, None
        if outgoing is None:
            return self._next_step_down(is_lesson=False, note="the server's template would not take the prefill")
        if outgoing is not self._attempt.sent:
            self._begin(outgoing, self._builder().expects_seal)
        return Ask(outgoing.path, outgoing.body)

    def _relay(self, frames: list[bytes]) -> tuple[bytes, list[bytes]]:
        """Returns what goes to the client now, and the frames that came after the attempt's end."""
        attempt, offer, sent = self._attempt, self._client.queue.offer, []
        unread = iter(frames)
        for frame in unread:
            for event in attempt.read(frame):
                if passed := offer(event):
                    sent.append(passed)
                    self._timers.spoke |= event.phase is DELTA and self._client.streams
            if attempt.halted or attempt.reader.finished:
                break
        return self._client.out(b"".join(sent)), list(unread)

    def _can_hurry(self) -> bool:
        """Whether a thought that is stopped for the deadline can still be closed or handed back."""
        used = sum(not plan.free for plan in self.progress.taken)
        stuck = self.progress.out_of_time or self._builder().expects_seal or self._attempt.foreign
        return not stuck and used < self.context.bounds.max_recoveries

    # Between attempts

    def _conclude(self) -> Command:
        context, attempt, plan, builder = self.context, self._attempt, self.progress.plan, self._builder()
        attempt.review(last=True)
        if attempt.differs_from_whole:
            return self._start_over()
        turn = attempt.ended(context, builder.lessons)
        if attempt.error and not attempt.characters:
            return self._upstream_refused(attempt.error)
        context.memory.learn_from_rollback(self.progress.rollback, self._timers.now)
        tokens = self.progress.tokens.charged(attempt, builder.allowance.ceiling, keep=not attempt.ignored_prefill)
        rollback = replace(self.progress.rollback, suspects=frozenset())
        self.progress = replace(self.progress, tokens=tokens, rollback=rollback)
        if attempt.ignored_prefill:
            return self._next_step_down(is_lesson=True, note="the server ignored the prefill")
        verdict = attempt.judged(turn, builder.window)
        self._learn(turn, verdict, builder.allowance.small)
        self._drop_markup(turn)
        if attempt.foreign and verdict is not Verdict.DROPPED:
            self.record.stayed_out = "a server-side tool ran"
        elif asked_again := self._ask_to_use_code(turn, verdict):
            return asked_again
        elif verdict not in (Verdict.ANSWERED, Verdict.REFUSED):
            return self._recover(turn, verdict)
        self.recorder.book(self._timers.now, verdict, Step.DELIVER, turn)
        was_helped = plan is not None or RequestEdit.NOTES in attempt.sent.edits
        return self._deliver(Outcome.RESCUED if was_helped else Outcome.PASSED, verdict)

    def _learn(self, turn: Turn, verdict: Verdict, small: bool) -> None:
        memory, plan, now = self.context.memory, self.progress.plan, self._timers.now
        memory.learn_from_reply(self._attempt, verdict, small, now)
        if plan is None:
            memory.learn_where_thoughts_come(self._attempt, now)
        elif plan.step.prefills and not plan.by_token:
            first_prompt = next((entry.input_tokens for entry in self.record.attempts if entry.status == 200), None)
            memory.check_prefill(plan.step, self.progress.thought, first_prompt, turn.input_tokens, now)

    def _drop_markup(self, turn: Turn) -> None:
        queue = self._client.queue
        text = text_without_markup(queue.held_text, self._attempt, turn, self._builder())
        if text != queue.held_text:
            self._client.writer.splice()
            queue.replace_text(text)

    def _ask_to_use_code(self, turn: Turn, verdict: Verdict) -> Command | None:
        """Asks for more after a text that only shows code, if the policy has a step for that."""
        builder = self._builder()
        found = facts.of_shown_code(turn, verdict, builder, self._client.queue.held_text)
        if found is None:
            return None
        plan = next_step(found, self.progress.taken, builder.allowance, builder.abilities)
        if not plan.step.asks_again:
            return None
        self._add_attempt(turn, verdict, drops_text=not found.has_text)
        self.progress = replace(self.progress, facts=found)
        self.recorder.book(self._timers.now, verdict, plan.step, turn, "the reply only showed code")
        return after(self._client.cut_off(keep_text=found.has_text), self._take(plan))

    def _recover(self, turn: Turn, verdict: Verdict) -> Command:
        attempt, client, now = self._attempt, self._client, self._timers.now
        kept = self._add_attempt(turn, verdict)
        if verdict is Verdict.CONTEXT_FULL and facts.thought_filled_window(turn, attempt, self._builder()):
            self.context.memory.learn_window((turn.input_tokens or 0) + attempt.output_tokens, now)
            verdict, kept = Verdict.CUT_DRAFT, kept.with_room_to_answer()
            self.progress = kept.progress
        sent_calls = sum(map(client.writer.has_sent, attempt.calls))
        found = facts.of_attempt(turn, verdict, attempt, self._builder(), sent_calls)
        self.record.sealed |= facts.is_sealed(attempt, self._builder())
        kept = kept.without_waste(turn, found)
        self.progress = kept.progress
        plan = self._choose(replace(found, has_thought=bool(self.progress.thought.strip())))
        self.recorder.book(now, verdict, plan.step, turn, facts.why_halted(attempt, found.out_of_time))
        if delivered := self._deliver_attempt(plan.step, turn):
            return delivered
        sent = client.cut_off(keep_text=not attempt.stand_in)
        if kept.dead_text:
            sent += client.mark_dead(TEXT, kept.dead_text)
        if kept.dead_thought:
            sent += client.mark_dead(TEXT if attempt.inline.seen else THOUGHT, kept.dead_thought)
        return after(sent, self._take(plan))

    def _add_attempt(self, turn: Turn, verdict: Verdict, drops_text: bool = False) -> KeptOutput:
        queue = self._client.queue
        kept = KeptOutput.of(self._attempt, turn, verdict, self._builder(), queue.held_text, drops_text)
        if kept.drops_held_text:
            queue.replace_text("")
        self.progress = kept.progress
        return kept

    def _choose(self, found: AttemptFacts) -> Plan:
        self.progress = replace(self.progress, facts=found)
        builder = self._builder()
        return next_step(found, self.progress.taken, builder.allowance, builder.abilities)

    def _take(self, plan: Plan, response: Respond | None = None) -> Command:
        context, progress = self.context, self.progress
        match plan.step:
            case Step.OVERFLOW:
                self.record.outcome = Outcome.OVERFLOW
                context.memory.note_ending(context.caller, context.request.body, overflowed=True)
                return self._client.overflow(progress.tokens.usage(), response)
            case Step.GIVE_UP:
                self.record.outcome = Outcome.GAVE_UP
                return Save()
            case Step.PASS_CUT:
                self._succeed(Outcome.EMPTY if progress.facts.verdict is Verdict.LOOP else Outcome.CUT_SHORT, [])
                return self._client.pass_cut(progress.tokens.usage())
            case Step.FAIL:
                if self._attempt.error and not self._attempt.error.refusal:
                    context.memory.doubt_edits(self._attempt.sent.edits, self._timers.now)
                return self._fail(self._attempt.error or _BROKE_OFF)
            case Step.DELIVER:
                return self._deliver(Outcome.EMPTY, progress.facts.verdict)
        closer = "" if plan.step.thinks_on else progress.inline_closer
        sent = self._client.say(TEXT, f"{closer}\n") if closer else b""
        self.progress = progress.taking(plan)
        if self._detector:
            starts = {THOUGHT: len(progress.thought), TEXT: len(progress.text)}
            self._detector.restart(starts, resumes=plan.step is Step.RESUME)
        waits = progress.facts.verdict is Verdict.DROPPED and not plan.free
        return self._ask(sent, OUTAGE_WAITS[0] if waits else 0)

    def _start_over(self) -> Command:
        """Sends the client's own request.

        We should not have streamed for this client. It has seen nothing, so its own request can still go.
        """
        self.recorder.book(
            self._timers.now, Verdict.UNKNOWN, Step.RETRY, note="the stream may differ from a whole reply"
        )
        self.progress = Progress(rollback=Rollback(undone=frozenset([RequestEdit.STREAM])))
        self._client = ClientStream(self.context)
        return self._ask()

    # An attempt that generated nothing

    def _upstream_refused(self, error: UpstreamError, response: Respond | None = None) -> Command:
        builder, plan, now, attempts = self._builder(), self.progress.plan, self._timers.now, self.record.attempts
        is_side_request, self._proof = self._proof is not None or self._attempt.sent.only_thinks, None
        found = facts.of_refusal(error, self._attempt, builder, attempts[-1].status if attempts else None)
        reaction = after_refusal(found, self.progress.rollback)
        self.progress = replace(self.progress, rollback=reaction.rollback)
        if error.window:
            self.context.memory.learn_window(error.window, now)
        match reaction.action:
            case Action.ASK_AGAIN:
                self.recorder.book(now, Verdict.UNKNOWN, Step.RETRY, note=error.summary, status=error.status)
                return self._ask(delay=reaction.delay)
            case Action.NEXT_STEP:
                return self._next_step_down(found.names_prefill, error.summary, error.status)
            case Action.FAIL if is_side_request:  # generating may still work
                return self._next_step_down(False, error.summary, error.status)
            case Action.FAIL if found.history_has_broken_call:  # the server's own 500 would be retried for ever
                self.recorder.book(now, Verdict.UNKNOWN, Step.FAIL, note=words.BROKEN_HISTORY, status=error.status)
                return self._fail(_BROKEN_HISTORY)
            case Action.FAIL:
                self.recorder.book(now, Verdict.UNKNOWN, Step.FAIL, note=error.summary, status=error.status)
                return self._fail(error, None if plan and error.status == 200 else response, error.in_stream)
        verdict = Verdict.CONTEXT_FULL if reaction.action is Action.OVERFLOW else Verdict.CUT_CALL
        chosen = self._choose(facts.of_turn(verdict, builder))
        self.recorder.book(now, verdict, chosen.step, note=error.summary, status=error.status)
        return self._take(chosen, None if plan else response)

    def _next_step_down(self, is_lesson: bool, note: str, status: int | None = 200) -> Command:
        """The server did not take the last step, so the turn goes on with the next one down the list."""
        failed, rollback = self.progress.taken[-1].step, self.progress.rollback
        if is_lesson:
            self.context.memory.learn_failed_prefill(failed, self._timers.now)
        rollback = replace(rollback, failed_steps=rollback.failed_steps | {failed.ability})
        rollback = replace(
            rollback, undone=rollback.undone - rollback.suspects, suspects=frozenset()
        )  # they were not it
        self.progress = replace(self.progress.before_last_step(), rollback=rollback)
        self._client.queue.release(lambda _: False)
        plan = self._choose(replace(self.progress.facts, has_token=False))
        if self.record.carried_from and not self.progress.taken and plan.step in (Step.REDO, Step.GIVE_UP):
            plan = Plan(Step.RETRY, free=True)  # the client's own request has not been tried yet
        self.recorder.book(self._timers.now, Verdict.UNKNOWN, plan.step, note=note, status=status)
        return self._take(plan)

    # Endings

    def _deliver_attempt(self, step: Step, turn: Turn) -> Command | None:
        """Ends the turn with the faulty attempt's own ending, if the step is one that does."""
        attempt, found = self._attempt, self.progress.facts
        if step is Step.DELIVER_CALLS:
            self._succeed(Outcome.RESCUED, [call.name for call in turn.calls[: found.whole_calls]])
            cut_calls = set(attempt.calls[found.whole_calls :])
            return self._client.deliver_patched(self.progress.tokens.usage(), "calls", cut_calls)
        if step is Step.DELIVER:
            return self._deliver(Outcome.EMPTY, found.verdict)
        is_honest = attempt.reader.ending is Ending.LENGTH and not self.context.caller.wants_full_length
        if step is Step.PASS_CUT and is_honest:
            return self._deliver(Outcome.EMPTY if turn.loop else Outcome.CUT_SHORT, found.verdict)
        return None

    def _deliver(self, outcome: Outcome, verdict: Verdict) -> Command:
        attempt, usage = self._attempt, self.progress.tokens.usage()
        broken = {call for call in attempt.calls if verdict is Verdict.REFUSED and not is_whole(call)}
        self._succeed(outcome, [call.name for call in attempt.calls if call not in broken])
        if broken:
            return self._client.deliver_patched(usage, without=broken)
        return self._client.deliver(usage, RequestEdit.USAGE in attempt.sent.edits, attempt.reader.finished)

    def _succeed(self, outcome: Outcome, tools: list[str]) -> None:
        record, tokens = self.record, self.progress.tokens
        record.outcome, record.tools = outcome, tools
        record.kept_tokens = tokens.carried + self.progress.notes_tokens
        record.delivered_tokens = tokens.held if outcome.usable else 0
        self.context.memory.note_ending(self.context.caller, self.context.request.body, overflowed=False)

    def _fail(self, error: UpstreamError, response: Respond | None = None, in_stream: bool = False) -> Command:
        self.record.outcome = Outcome.FAILED
        return self._client.pass_error(error, self.progress.tokens.usage(), response, in_stream)
