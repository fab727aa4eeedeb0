"""One attempt: what was asked, the reply so far, and when to hang up on it."""

from midthought.exchange.commands import Context
from midthought.exchange.echo import filters_for
from midthought.exchange.progress import Progress
from midthought.exchange.requests import Outgoing
from midthought.loops import Loop, final_loop
from midthought.reading.inline import InlineThought
from midthought.reading.loops import TurnLoopDetector, loop_at_end
from midthought.reading.reply import ReplyReading
from midthought.turn import Ending, Turn
from midthought.verdict import copies, hit_cap
from midthought.wire.events import Event, Kind, Part, Phase
from midthought.wire.pattern import DeltaPattern

_MOST_CHARACTERS = 128 * 2**20
_TOKENS_OF_AN_EMPTY_THOUGHT = 4


class Attempt(ReplyReading):
    def __init__(self, sent: Outgoing, progress: Progress, detector: TurnLoopDetector | None = None) -> None:
        plan = progress.plan
        prefilled = plan is not None and plan.step.prefills
        super().__init__(sent.reader(prefilled), InlineThought(progress.inline_open))
        self.sent = sent
        self.copied_thought = False
        self.ignored_prefill = False
        self.loop: Loop | None = None
        """The loop that the reply is in just now. Its onset counts from the start of what the turn has kept."""
        self._progress = progress
        self._detector = detector
        self._may_halt = True
        self._echoes = filters_for(plan.step, progress) if plan and prefilled else []
        self._last_events: list[Event] = []

    def read(self, frame: bytes) -> list[Event]:
        events = self.reader.read(frame)
        self._last_events = self._take(self._without_echo(events) if self._echoes else events)
        if self.foreign:  # nothing could carry a server-side tool's work on
            self.read_to_end()
        return self._last_events

    def read_to_end(self) -> None:
        self._may_halt, self._detector, self.loop = False, None, None

    def pattern_for(self, chunk: bytes) -> DeltaPattern | None:
        """The pattern of the chunk, if that was one frame holding one delta."""
        match self._last_events:
            case [Event(phase=Phase.DELTA, raw=raw, text=text)] if raw == chunk and text:
                return DeltaPattern.of(raw, text)
        return None

    def ended(self, context: Context, opens_thought: bool | None) -> Turn:
        """The whole reply, with the loop that it ended in. `opens_thought` is what earlier replies have shown."""
        turn = self.turn(unlabelled=context.wire.name in context.profile.unlabelled)
        turn.loop = self.loop if self.halted is Ending.REPETITION else None
        cut = hit_cap(turn, self.sent.cap) or turn.ending is Ending.DROPPED
        is_plain_text = self.text and not (turn.thought or turn.calls or self.reader.prefilled or self.inline.seen)
        if cut and is_plain_text and self._text_is_thought(context, opens_thought):
            turn.thought, turn.text, self.thought, self.text = turn.text, "", self.text, []
            self.inline.inside = self.inline.seen = True
        self.copied_thought = cut and copies(turn.text, turn.thought)
        looks = not turn.loop and (context.bounds.detect_loops or turn.ending is Ending.REPETITION)
        if looks and self._ended_in_thought(turn):
            turn.loop = loop_at_end(turn, len(self._progress.thought))
        elif looks and cut and not turn.calls:
            turn.loop = final_loop(self._progress.text + turn.text)
        return turn

    def loop_in_record(self, turn: Turn, thought_before: int) -> Loop | None:
        """The turn's loop, placed in the record's thought, which still has the spans that were rewound earlier."""
        if turn.loop is None:
            return None
        in_thought = self.thinking or self._ended_in_thought(turn)
        onset = turn.loop.onset - len(self._progress.thought) if in_thought else len(turn.thought)
        return Loop(max(thought_before + onset, 0), evidence=turn.loop.evidence)

    def _ended_in_thought(self, turn: Turn) -> bool:
        return not turn.calls and (self.copied_thought or not turn.text.strip())

    def _text_is_thought(self, context: Context, opens: bool | None) -> bool:
        """Where the prompt opens the thought and no parser takes it out, a cut one has no tag at all."""
        if opens is None:
            swallowed_a_tag = 0 < self.output_tokens - self.deltas <= _TOKENS_OF_AN_EMPTY_THOUGHT
            opens = context.profile.opens_thought and not swallowed_a_tag
        return opens and context.request.may_think

    def _keep(self, kind: Kind, pieces: list[str], text: str) -> None:
        super()._keep(kind, pieces, text)
        if self._detector:
            self.loop = self._detector.feed(kind, text)

    def _switch_to(self, part: Part | None) -> None:
        super()._switch_to(part)
        self.loop = None  # a model that moves on has got out by itself

    def _end_batch(self) -> None:
        self.review()
        if self.reader.ending is not None:
            return
        estimate, limits = max(self.estimate, self.reader.output_tokens or 0), self.sent.limits
        over = estimate >= limits.total or (estimate >= limits.thinking and self.thinking)
        if self.loop:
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
