"""One attempt: what was asked, the reply so far, and when to hang up on it."""

from midthought.core.exchange.commands import Context
from midthought.core.exchange.echo import filters_for
from midthought.core.exchange.memory import Lessons
from midthought.core.exchange.progress import Progress
from midthought.core.exchange.requests import Outgoing
from midthought.core.loops import Loop
from midthought.core.markup.calls import holds_call
from midthought.core.markup.thoughts import is_notice
from midthought.core.policy.refusals import RequestEdit
from midthought.core.policy.steps import Step
from midthought.core.reading.inline import InlineThought
from midthought.core.reading.loops import CallCounter, TurnLoopDetector, loop_at_end, loop_in_text, repeated_call
from midthought.core.reading.reply import ReplyReading
from midthought.core.servers import errors
from midthought.core.turn import Ending, Turn
from midthought.core.verdict import Verdict, hit_cap, judge, stands_in
from midthought.core.wire.events import CALL, THOUGHT, Event, Kind, Part, Phase
from midthought.core.wire.pattern import DeltaPattern

_MOST_CHARACTERS = 128 * 2**20
_TOKENS_OF_AN_EMPTY_THOUGHT = 4


class Attempt(ReplyReading):
    def __init__(self, sent: Outgoing, progress: Progress, detector: TurnLoopDetector | None = None) -> None:
        plan = progress.plan
        prefilled = plan is not None and plan.step.prefills
        super().__init__(sent.reader(prefilled), InlineThought(progress.inline_closer))
        self.sent = sent
        self.stand_in = False
        """The text is only a copy of the cut thought, or a notice of the cut."""
        self.ignored_prefill = False
        self.loop: Loop | None = None
        """The loop that the reply is in just now. Its onset counts from the start of what the turn has kept."""
        self._progress = progress
        self._detector = detector
        self._may_halt = True
        self._call_counter = CallCounter()
        self._echoes = filters_for(plan.step, progress, sent.trimmed) if plan and prefilled else []
        self._last_events: list[Event] = []

    def read(self, frame: bytes) -> list[Event]:
        events = self.reader.read(frame)
        self._last_events = self._take(self._without_echo(events) if self._echoes else events)
        if self.foreign:  # nothing could carry a server-side tool's work on
            self.read_to_end()
        return self._last_events

    def read_to_end(self) -> None:
        self._may_halt, self._detector, self.loop = False, None, None

    @property
    def differs_from_whole(self) -> bool:
        """Whether a stream that the client did not ask for may not add up to the body that it did."""
        if self.sent.needs_own_thought and self.text and not (self.has_own_thought or self.inline.seen):
            return True
        if RequestEdit.STREAM not in self.sent.edits:
            return False
        error = self.error or (self.reader.error is not None and errors.from_event(self.reader.error))
        return self.reader.bad_frames > 0 or bool(error and error.broken_call and not self._progress.taken)

    def pattern_for(self, chunk: bytes) -> DeltaPattern | None:
        """The pattern of the chunk, if that was one frame holding one delta."""
        match self._last_events:
            case [Event(phase=Phase.DELTA, raw=raw, text=text)] if raw == chunk and text:
                return DeltaPattern.of(raw, text)
        return None

    def ended(self, context: Context, lessons: Lessons) -> Turn:
        """The whole reply, with the loop that it ended in."""
        plan = self._progress.plan
        follows_up = plan is not None and plan.step not in (Step.RESUME, Step.RETRY, Step.CONTINUE)
        turn = self.turn(context.wire.name in context.profile.unlabelled, context.request, follows_up)
        turn.loop = self.loop if self.halted is Ending.REPETITION else None
        if not lessons.closes_inline and self._lost_its_closer(turn, context):
            turn.thought, turn.text, self.thought, self.text = "", "".join(self.said), [], self.said
            self.inline = InlineThought()
        cut = hit_cap(turn, self.sent.cap) or turn.ending is Ending.DROPPED
        is_plain_text = self.text and not (turn.thought or turn.calls or self.reader.prefilled or self.inline.seen)
        if cut and is_plain_text and (closer := self._closer_due(context, lessons.unopened_closer)):
            turn.thought, turn.text, turn.leaked_call, self.thought, self.text = turn.text, "", None, self.text, []
            self.inline = InlineThought(closer)
        self.stand_in = stands_in(turn.text, turn.thought) if cut else is_notice(turn.text, turn.thought)
        if self.stand_in:
            turn.leaked_call = None
        if not turn.loop and (context.bounds.detect_loops or turn.ending is Ending.REPETITION):
            turn.loop = self._final_loop(turn, cut or turn.ending is Ending.REPETITION)
        return turn

    def judged(self, turn: Turn, window: int | None) -> Verdict:
        """The verdict on this reply, given what it was asked for. `turn` is put right to match."""
        plan = self._progress.plan
        if plan and plan.step is Step.CONTINUE:
            turn.text, turn.leaked_call = self._progress.text + turn.text, None
        verdict = judge(turn, self.sent.cap, window)
        if verdict is Verdict.CUT_TEXT and plan and plan.constrained:  # it could not end, and is not to be continued
            turn.leaked_call = 0
            return Verdict.LEAKED_CALL
        if verdict is Verdict.SILENT and self.reader.matched_stop and not plan:
            return Verdict.ANSWERED
        if verdict is Verdict.SILENT and self.sent.only_thinks:
            return Verdict.CUT_DRAFT
        return verdict

    def _lost_its_closer(self, turn: Turn, context: Context) -> bool:
        """Whether what looks like a thought that never ended has the answer in it."""
        is_open = bool(self.inline.opener and self.inline.closer) and not self.has_own_thought
        may_have = context.profile.may_lose_closer and self.sent.streams and turn.ending is Ending.STOP
        request = context.request
        return is_open and may_have and request.replays_parsed_thought and not holds_call(turn.thought, request.tools)

    def _final_loop(self, turn: Turn, cut: bool) -> Loop | None:
        """The loop that the reply ended in.

        Text or calls that the model ended by itself, within the client's cap, are never a loop.
        """
        if self._ended_in_thought(turn):
            return loop_at_end(turn, len(self._progress.thought))
        if turn.calls:
            past_cap = self.output_tokens > self.sent.limits.doubt
            return repeated_call(turn.calls) if cut or past_cap else None
        return loop_in_text(self._progress.text + turn.text) if cut else None

    def loop_in_record(self, turn: Turn, thought_before: int) -> Loop | None:
        """The turn's loop, placed in the record's thought, which still has the spans that were rewound earlier."""
        if turn.loop is None:
            return None
        in_thought = self.thinking or self._ended_in_thought(turn)
        onset = turn.loop.onset - len(self._progress.thought) if in_thought else len(turn.thought)
        return Loop(max(thought_before + onset, 0), evidence=turn.loop.evidence)

    def _ended_in_thought(self, turn: Turn) -> bool:
        return not turn.calls and (self.stand_in or not turn.text.strip())

    def _closer_due(self, context: Context, learnt: str | None) -> str:
        """The marker that would have ended this text, if it is really a thought.

        Where the prompt opens the thought and no parser takes it out, a cut one has no marker at all.
        """
        profile, request = context.profile, context.request
        if not request.may_think or request.is_structured:
            return ""
        if learnt is not None:
            return learnt
        swallowed_a_tag = 0 < self.output_tokens - self.deltas <= _TOKENS_OF_AN_EMPTY_THOUGHT
        return profile.thought_closer if profile.opens_thought and not swallowed_a_tag else ""

    def _keep(self, kind: Kind, pieces: list[str], text: str) -> None:
        super()._keep(kind, pieces, text)
        if self._detector:
            limits = self.sent.limits
            strict = self.low_estimate > (limits.doubt_in_thought if kind is THOUGHT else limits.doubt)
            self.loop = self._detector.feed(kind, pieces, strict)

    def _switch_to(self, part: Part | None) -> None:
        finished = self._part
        super()._switch_to(part)
        self.loop = None  # a model that moves on has got out by itself
        if self._detector and finished and finished.kind is CALL:
            copies = self._call_counter.add(finished.name, "".join(finished.arguments))
            if copies and self.low_estimate > self.sent.limits.doubt:
                self.loop, self.halted = copies, Ending.REPETITION

    def _end_batch(self) -> None:
        self.review()
        if self.reader.ending is not None:
            return
        estimate, limits = max(self.estimate, self.reader.output_tokens or 0), self.sent.limits
        over = estimate >= limits.total or (estimate >= limits.thinking and self.thinking)
        if self.sent.needs_own_thought and self.differs_from_whole:
            self.halted = Ending.DROPPED
        elif self.loop:
            self.halted = Ending.REPETITION
        elif (over and self._may_halt) or self.characters > _MOST_CHARACTERS:
            self.halted = Ending.LENGTH

    def _without_echo(self, events: list[Event]) -> list[Event]:
        for echo in self._echoes:
            events = [passed for event in events for passed in ([event] if echo.done else echo.filter(event))]
            if echo.restarted:
                self.ignored_prefill, self.halted = True, Ending.DROPPED
                return []
        self._echoes = [echo for echo in self._echoes if not echo.done]
        return events
