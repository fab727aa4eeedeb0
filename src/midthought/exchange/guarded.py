"""A guarded turn: relay an attempt, judge it, and either end the turn or ask again."""

from msgspec.structs import replace

from midthought.exchange import facts, history
from midthought.exchange.attempt import Attempt
from midthought.exchange.client_stream import ClientStream
from midthought.exchange.commands import Ask, Command, Context, Finish, HangUp, Respond, after
from midthought.exchange.progress import Progress
from midthought.exchange.recorder import Recorder
from midthought.exchange.requests import RequestBuilder
from midthought.exchange.timers import Timers
from midthought.jsonio import Json
from midthought.policy import words
from midthought.policy.refusals import Action, RequestEdit, after_refusal
from midthought.policy.steps import OUTAGE_WAITS, AttemptFacts, Plan, Step, next_step
from midthought.reading import inline
from midthought.reading.loops import TurnLoopDetector
from midthought.reading.reply import is_whole
from midthought.record import Outcome, Role
from midthought.servers import errors
from midthought.servers.errors import UpstreamError
from midthought.turn import Ending, Turn
from midthought.verdict import Verdict, judge
from midthought.wire import sse
from midthought.wire.events import DELTA, TEXT, THOUGHT
from midthought.wire.pattern import DeltaPattern

_LONGEST_LINE = 200
_BROKE_OFF = UpstreamError(message="the upstream's reply broke off", retryable=True)


class GuardedExchange:
    _attempt: Attempt

    def __init__(self, context: Context, now: float) -> None:
        self.context = context
        self.progress = Progress()
        self.recorder = Recorder(context, now)
        self.record = self.recorder.record
        self._history = history.cleaned(context.request, context.profile)
        self._client = ClientStream(context)
        self._timers = Timers(context.timing, now)
        self._detector = TurnLoopDetector(self._builder().expects_seal) if context.bounds.detect_loops else None
        self._pattern: DeltaPattern | None = None
        """Set while the stream is a run of plain deltas that go straight through."""

    # What a driver calls

    def start(self) -> Command:
        context = self.context
        error = context.memory.recent_give_up(context.caller, context.request.body, self._timers.now)
        if error := words.STALLED if context.stopped else error:
            self.record.outcome, self.record.repeated = Outcome.GAVE_UP, True
            return self._client.fail(error, self.progress.tokens.usage())
        return self._ask()

    def feed(self, chunk: bytes) -> bytes | HangUp:
        timers, attempt = self._timers, self._attempt
        timers.heard = True
        if self._pattern and (text := self._pattern.text_of(chunk)):
            timers.spoke = True
            self._client.writer.relayed(chunk, text)
            attempt.add(text)
            return chunk if attempt.halted is None else HangUp(after(chunk, self._conclude()))
        self._pattern = None
        if self._is_over:  # this is whatever the server sends after its last event
            return chunk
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
        """`broken`: the connection failed before the body's end."""
        if self._is_over:
            return Finish()
        rest = bytes(self._attempt.splitter.rest)
        return after(self._relay([rest])[0] if rest and sse.is_whole(rest) else b"", self._conclude())

    def replied(self, status: int, body: bytes, retry_after: float | None = None) -> Command:
        """The upstream answered with something other than a stream."""
        frames = self.context.wire.frames_of(body) if status == 200 else None
        if frames is None:
            return self._refused(errors.from_response(status, body, retry_after), Respond(status, body, relayed=True))
        untouched = not self._client.committed and not self.progress.taken and body.lstrip().startswith(b"{")
        self._attempt.read_to_end()  # it is all here, so stopping would save nothing
        command = after(self._relay(frames)[0], self._conclude())
        return Respond(200, body, relayed=True) if untouched and not self._client.writer.spliced else command

    def unreachable(self, reason: str) -> Command:
        return self._refused(UpstreamError(message=reason, retryable=True, ours=True))

    def excuse_silence(self) -> None:
        """We have not been reading, so the upstream cannot be blamed for saying nothing."""
        self._timers.heard = True

    def tick(self, now: float) -> bytes | HangUp:
        if self._is_over:
            return HangUp(Finish())
        timers, attempt = self._timers, self._attempt
        timers.advance(now, attempt)
        self._client.writer.compact()
        if timers.stalled:
            attempt.halted = Ending.DROPPED
        elif attempt.thinking and timers.out_of_time(attempt) and self._can_hurry():
            attempt.halted, self.progress = Ending.LENGTH, replace(self.progress, out_of_time=True)
        if attempt.halted:
            return HangUp(self._conclude())
        if not timers.take_filler_turn():
            return b""
        self._pattern = None
        return self._client.keep_alive()

    # One attempt

    @property
    def _is_over(self) -> bool:
        return self.record.outcome is not Outcome.UNFINISHED

    def _builder(self) -> RequestBuilder:
        lessons = self.context.memory.lessons(self._timers.now)
        return RequestBuilder(self.context, lessons, self.progress, self._history)

    def _ask(self, send: bytes = b"", delay: float = 0) -> Ask:
        outgoing = self._builder().build()
        self._attempt, self._pattern = Attempt(outgoing, self.progress, self._detector), None
        self._client.begin(self._attempt, self.progress)
        self._timers.new_attempt(delay)
        self.recorder.begin(self._attempt, self._timers.now + delay)
        return Ask(outgoing.path, outgoing.body, send, delay)

    def _relay(self, frames: list[bytes]) -> tuple[bytes, list[bytes]]:
        """Returns what goes to the client now, and the frames that came after the attempt's end."""
        attempt, offer, sent = self._attempt, self._client.queue.offer, []
        unread = iter(frames)
        for frame in unread:
            for event in attempt.read(frame):
                if passed := offer(event):
                    sent.append(passed)
                    self._timers.spoke |= event.phase is DELTA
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
        turn = attempt.ended(context, builder.lessons.opens_thought)
        if attempt.error and not attempt.characters:
            return self._refused(attempt.error)
        context.memory.learn_from_retreat(self.progress.retreat, self._timers.now)
        tokens = self.progress.tokens.charged(attempt, builder.allowance.ceiling, keep=not attempt.ignored_prefill)
        retreat = replace(self.progress.retreat, suspects=frozenset())
        self.progress = replace(self.progress, tokens=tokens, retreat=retreat)
        if attempt.ignored_prefill:
            return self._without_prefill(is_lesson=True, note="the server ignored the prefill")
        if plan and plan.step is Step.CONTINUE:
            turn.text = self.progress.text + turn.text
        if turn.loop and turn.text.strip() and not (attempt.halted or attempt.copied_thought or turn.calls):
            # Someone may have asked for one line many times over, but not for the same paragraphs.
            has_looped = any(entry.verdict is Verdict.LOOP for entry in self.record.attempts)
            turn.loop = turn.loop if has_looped or len(turn.loop.unit) > _LONGEST_LINE else None
        verdict = judge(turn, attempt.sent.cap, builder.window)
        self._learn(turn, verdict, builder.allowance.small)
        if attempt.foreign and verdict is not Verdict.DROPPED:
            self.record.stayed_out = "a server-side tool ran"
        elif verdict not in (Verdict.ANSWERED, Verdict.REFUSED):
            return self._recover(turn, verdict)
        self.recorder.book(self._timers.now, verdict, Step.DELIVER, turn)
        return self._deliver(Outcome.RESCUED if plan else Outcome.PASSED, verdict)

    def _learn(self, turn: Turn, verdict: Verdict, small: bool) -> None:
        context, memory, plan, now = self.context, self.context.memory, self.progress.plan, self._timers.now
        memory.learn_where_thoughts_come(self._attempt, now)
        memory.learn_from_reply(self._attempt, verdict, small, now)
        if plan is None and turn.input_tokens:
            memory.note_prompt(context.caller, context.request.body, turn.input_tokens)
        elif plan and plan.step.prefills:
            first_prompt = next((entry.input_tokens for entry in self.record.attempts if entry.status == 200), None)
            memory.check_prefill(plan.step, self.progress.thought, first_prompt, turn.input_tokens, now)

    def _recover(self, turn: Turn, verdict: Verdict) -> Command:
        attempt, client = self._attempt, self._client
        self._keep(turn)
        if verdict is Verdict.CONTEXT_FULL and facts.filled_by_our_cap(turn, self.context.request.cap, attempt):
            verdict = Verdict.CUT_DRAFT
            self.context.memory.learn_window((turn.input_tokens or 0) + attempt.output_tokens, self._timers.now)
            self.progress = self.progress.rewound(len(self.progress.thought) * 2 // 3)
        sent_last_call = bool(turn.calls) and client.writer.has_sent(attempt.calls[-1])
        found = facts.of_attempt(turn, verdict, attempt, self._builder(), sent_last_call)
        self.progress = self.progress.without(sum(len(call.arguments) for call in turn.calls[found.whole_calls :]))
        dead = self._rewind(turn, found)
        plan = self._choose(replace(found, has_thought=bool(self.progress.thought.strip())))
        self.recorder.book(self._timers.now, verdict, plan.step, turn, facts.why_halted(attempt, found.out_of_time))
        if plan.step is Step.DELIVER_CALLS:
            self._succeed(Outcome.RESCUED, [call.name for call in turn.calls[: found.whole_calls]])
            return client.deliver_patched(self.progress.tokens.usage(), "calls", attempt.calls[found.whole_calls :])
        if plan.step is Step.DELIVER:
            return self._deliver(Outcome.EMPTY, verdict)
        is_honest = attempt.reader.ending is Ending.LENGTH and not self.context.caller.wants_full_length
        if plan.step is Step.PASS_CUT and is_honest:
            return self._deliver(Outcome.CUT_SHORT, verdict)
        sent = client.cut_off(keep_text=not attempt.copied_thought)
        if dead:
            sent += client.mark_dead(TEXT if attempt.inline.seen or found.cut_in == "text" else THOUGHT, dead)
        return after(sent, self._take(plan))

    def _keep(self, turn: Turn) -> None:
        """Adds the attempt's work to what the turn carries."""
        attempt, progress = self._attempt, self.progress
        keeps_text = not attempt.copied_thought and (turn.text.strip() or progress.text)
        self.progress = replace(
            progress,
            thought=progress.thought + turn.thought,
            text=progress.text + "".join(attempt.text) if keeps_text else progress.text,
            inline_open=attempt.inline.inside,
            signed=progress.signed or (attempt.signed and self.context.profile.checks_signatures),
        )

    def _rewind(self, turn: Turn, found: AttemptFacts) -> str:
        """Takes a loop out of what the turn carries, and returns it. A sealed thought is never edited."""
        progress = self.progress
        if turn.loop is None or found.cut_in == "call" or (found.sealed and found.cut_in == "thought"):
            return ""
        if found.cut_in == "text":
            self.progress = progress.without(len(dead := progress.text[turn.loop.onset :]))
            return dead
        self.progress = progress.rewound(turn.loop.onset)
        return progress.thought[turn.loop.onset :]

    def _choose(self, found: AttemptFacts) -> Plan:
        self.progress, builder = replace(self.progress, facts=found), self._builder()
        return next_step(found, self.progress.taken, builder.allowance, builder.abilities)

    def _take(self, plan: Plan, response: Respond | None = None) -> Command:
        match plan.step:
            case Step.OVERFLOW:
                return self._overflow(response)
            case Step.GIVE_UP:
                return self._give_up(
                    words.GIVE_UP_ON_WINDOW if self.progress.facts.overflowed_before else words.GIVE_UP
                )
            case Step.PASS_CUT:
                self._succeed(Outcome.CUT_SHORT, [])
                return self._client.pass_cut(self.progress.tokens.usage())
            case Step.FAIL:
                return self._fail(self._attempt.error or _BROKE_OFF)
        closes_tag = self.progress.inline_open and not plan.step.thinks_on
        sent = self._client.say(TEXT, f"{inline.CLOSE}\n") if closes_tag else b""
        self.progress = self.progress.taking(plan)
        if self._detector:
            self._detector.restart(None if plan.step is Step.RESUME else len(self.progress.thought))
        waits = self.progress.facts.verdict is Verdict.DROPPED and not plan.free
        return self._ask(sent, OUTAGE_WAITS[0] if waits else 0)

    # An attempt that generated nothing

    def _refused(self, error: UpstreamError, response: Respond | None = None) -> Command:
        builder, plan, now, attempts = self._builder(), self.progress.plan, self._timers.now, self.record.attempts
        found = facts.of_refusal(error, self._attempt, builder, attempts[-1].status if attempts else None)
        reaction = after_refusal(found, self.progress.retreat)
        self.progress = replace(self.progress, retreat=reaction.retreat)
        if error.window:
            self.context.memory.learn_window(error.window, now)
        match reaction.action:
            case Action.ASK_AGAIN:
                self.recorder.book(now, Verdict.UNKNOWN, Step.RETRY, note=error.summary, status=error.status)
                return self._ask(delay=reaction.delay)
            case Action.WITHOUT_PREFILL:
                return self._without_prefill(reaction.prefill_named, error.summary, error.status)
            case Action.FAIL:
                self.recorder.book(now, Verdict.UNKNOWN, Step.FAIL, note=error.summary, status=error.status)
                return self._fail(error, None if plan and error.status == 200 else response, error.in_stream)
            case Action.OVERFLOW:
                trouble = AttemptFacts(verdict=Verdict.CONTEXT_FULL, overflowed_before=facts.overflowed_before(builder))
            case Action.RECOVER_CALL:
                trouble = facts.of_refused_call(builder)
        chosen = self._choose(trouble)
        self.recorder.book(now, trouble.verdict, chosen.step, note=error.summary, status=error.status)
        return self._take(chosen, None if plan else response)

    def _without_prefill(self, is_lesson: bool, note: str, status: int | None = 200) -> Command:
        """Takes the next step down the list."""
        failed, retreat = self.progress.taken[-1].step, self.progress.retreat
        if is_lesson:
            self.context.memory.learn_failed_prefill(failed, self._timers.now)
        retreat = replace(retreat, prefills=retreat.prefills | {failed.ability})
        self.progress = replace(self.progress.without_prefill(), retreat=retreat)
        self._client.queue.release(lambda _: False)
        plan = self._choose(self.progress.facts)
        self.recorder.book(self._timers.now, Verdict.UNKNOWN, plan.step, note=note, status=status)
        return self._take(plan)

    # Endings

    def _deliver(self, outcome: Outcome, verdict: Verdict) -> Command:
        attempt, usage = self._attempt, self.progress.tokens.usage()
        broken = [call for call in attempt.calls if verdict is Verdict.REFUSED and not is_whole(call)]
        self._succeed(outcome, [call.name for call in attempt.calls if call not in broken])
        if broken:
            return self._client.deliver_patched(usage, without=broken)
        return self._client.deliver(usage, RequestEdit.USAGE in attempt.sent.edits, attempt.reader.finished)

    def _succeed(self, outcome: Outcome, tools: list[str]) -> None:
        record, tokens = self.record, self.progress.tokens
        record.outcome, record.tools, record.kept_tokens = outcome, tools, tokens.carried
        record.delivered_tokens = tokens.held if outcome.usable else 0
        self.context.memory.note_fit(self.context.caller)

    def _overflow(self, response: Respond | None) -> Command:
        context, self.record.outcome = self.context, Outcome.OVERFLOW
        if context.caller.role is not Role.SIDE:
            context.memory.note_overflow(context.caller, context.request.body)
        return self._client.overflow(self.progress.tokens.usage(), response)

    def _give_up(self, error: Json) -> Command:
        context, self.record.outcome = self.context, Outcome.GAVE_UP
        context.memory.note_give_up(context.caller, context.request.body, error, self._timers.now)
        return self._client.fail(error, self.progress.tokens.usage())

    def _fail(self, error: UpstreamError, response: Respond | None = None, in_stream: bool = False) -> Command:
        self.record.outcome = Outcome.FAILED
        return self._client.pass_error(error, self.progress.tokens.usage(), response, in_stream)
