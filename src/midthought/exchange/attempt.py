"""One upstream reply as it arrives: its text, its size, and whether to stop reading it."""

from midthought.exchange.echo import EchoFilter
from midthought.exchange.inline import InlineThought, split_unopened
from midthought.exchange.limits import Limits
from midthought.exchange.sentry import Sentry
from midthought.loops import Loop
from midthought.turn import Call, Ending, Turn, estimate_tokens, is_whole_json
from midthought.upstreams import complaints
from midthought.upstreams.complaints import Complaint
from midthought.wire import sse
from midthought.wire.events import CALL, DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase
from midthought.wire.pattern import DeltaPattern
from midthought.wire.reader import Reader

_REVIEW_EVERY = 128
"""Characters. Looking at the text in batches keeps the cost of one delta near nothing."""
_MOST_CHARACTERS = 128 * 2**20
_PLACEHOLDER = 16
"""A count this many times below our estimate is not the server's real one."""


class Attempt:
    def __init__(
        self, reader: Reader, limits: Limits, echoes: list[EchoFilter], in_inline_thought: bool, sentry: Sentry | None
    ) -> None:
        self.reader = reader
        self.limits = limits
        self.sentry = sentry
        self.loop: Loop | None = None
        """The loop that the reply is in just now."""
        self.copied_thought = False
        self.splitter = sse.Splitter()
        self.inline = InlineThought(in_inline_thought)
        self.thought: list[str] = []
        self.text: list[str] = []
        self.characters = self.deltas = self._extra_bytes = 0
        self.halted: Ending | None = None
        """We have stopped reading, and this is how the reply counts as having ended."""
        self.ignored_prefill = False
        self.unopened = False
        """An inline thought came with only its closing tag."""
        self.foreign = False
        self.complaint: Complaint | None = None
        self._echoes = echoes
        self._unreviewed: dict[Kind, list[str]] = {THOUGHT: [], TEXT: [], CALL: []}
        self._review_at = _REVIEW_EVERY
        self._part: Part | None = None
        self._sink: list[str] = []
        self._last_events: list[Event] = []

    def read(self, frame: bytes) -> list[Event]:
        events = self.reader.read(frame)
        if self._echoes:
            events = self._without_echo(events)
        for event in events:
            if event.phase is DELTA:
                if event.part is not self._part:
                    self._switch_to(event.part)
                self.add(event.text)
            elif event.phase is Phase.OPEN and event.part and event.part.kind is Kind.FOREIGN:
                self.foreign = True
                self.read_to_end()
        self._last_events = events
        return events

    def read_to_end(self) -> None:
        self.limits, self.sentry, self.loop = Limits(), None, None

    def add(self, text: str) -> None:
        """One more delta for the part in progress."""
        self._sink.append(text)
        self.characters += len(text)
        self.deltas += 1
        if self.characters >= self._review_at:
            self._review_at = self.characters + _REVIEW_EVERY
            self.review()
            if self.reader.ending is None:
                self._check_limits()

    def pattern_for(self, chunk: bytes) -> DeltaPattern | None:
        """If the chunk was one frame, holding one delta."""
        match self._last_events:
            case [Event(phase=Phase.DELTA, raw=raw, text=text)] if raw == chunk and text:
                return DeltaPattern.of(raw, text)
        return None

    def review(self, last: bool = False) -> None:
        """Moves the newest deltas to where they belong."""
        new = {kind: "".join(pieces) for kind, pieces in self._unreviewed.items()}
        for pieces in self._unreviewed.values():
            pieces.clear()
        inline_thought, text = self.inline.split(new[TEXT], last) if new[TEXT] or last else ("", "")
        if thought := new[THOUGHT] + inline_thought:
            self._keep(THOUGHT, self.thought, thought)
        if text:
            self._keep(TEXT, self.text, text)
        if new[CALL] and self._part:
            self._keep(CALL, self._part.arguments, new[CALL])

    def _keep(self, kind: Kind, pieces: list[str], text: str) -> None:
        pieces.append(text)
        if not text.isascii():
            self._extra_bytes += len(text.encode(errors="replace")) - len(text)
        if self.sentry:
            self.loop = self.sentry.feed(kind, text)

    @property
    def thinking(self) -> bool:
        return self._part is not None and (self._part.kind is THOUGHT or self.inline.inside)

    @property
    def signed(self) -> bool:
        return any(part.signed for part in self.reader.parts)

    @property
    def calls(self) -> list[Part]:
        return [part for part in self.reader.parts if part.kind is CALL]

    @property
    def estimate(self) -> int:
        return estimate_tokens(self.characters, self.deltas, self._extra_bytes)

    @property
    def output_tokens(self) -> int:
        """What the server reported, unless that is nothing or a mere placeholder."""
        reported, estimate = self.reader.output_tokens or 0, self.estimate
        return reported if reported and (_PLACEHOLDER * reported >= estimate or estimate < _REVIEW_EVERY) else estimate

    def turn(self, unlabelled: bool) -> Turn:
        """The reply, once it has ended."""
        self.review(last=True)
        reader, thought, text = self.reader, "".join(self.thought), "".join(self.text)
        if not thought and (split := split_unopened(text)):
            thought, text = split
            self.thought, self.text, self.inline.seen = [thought], [text], True
            self.unopened = True
        for part in self.calls if unlabelled else ():  # such a server writes `{}` for a call with no arguments
            part.damaged |= not part.arguments and not part.freeform
        if reader.error is not None:
            self.complaint = complaints.from_event(reader.error)
        return Turn(
            thought=thought,
            text=text,
            calls=[Call(part.name, "".join(part.arguments), is_whole(part)) for part in self.calls],
            ending=self._ending(unlabelled),
            input_tokens=reader.input_tokens,
            output_tokens=reader.output_tokens,
            loop=self.loop if self.halted is Ending.REPETITION else None,
        )

    def take_text_for_thought(self, turn: Turn) -> None:
        turn.thought, turn.text = turn.text, ""
        self.thought, self.text = self.text, []
        self.inline.inside = self.inline.seen = True

    def _ending(self, unlabelled: bool) -> Ending:
        if self.complaint and (self.complaint.overflow or self.complaint.broken_call):
            return Ending.WINDOW if self.complaint.overflow else Ending.BROKEN_CALL
        ending = self.reader.ending or self.halted or Ending.DROPPED
        if self.reader.refused and ending is not Ending.DROPPED:
            return Ending.REFUSAL
        return Ending.UNLABELLED if unlabelled and ending is Ending.STOP else ending

    def _switch_to(self, part: Part | None) -> None:
        self.review()
        self._part, self.loop = part, None  # a model that moves on has got out by itself
        if part:
            self._sink = self._unreviewed[part.kind]

    def _check_limits(self) -> None:
        estimate, limits = max(self.estimate, self.reader.output_tokens or 0), self.limits
        over = estimate >= limits.total or self.characters > _MOST_CHARACTERS
        if self.loop:
            self.halted = Ending.REPETITION
        elif over or (estimate >= limits.thinking and self.thinking):
            self.halted = Ending.LENGTH

    def _without_echo(self, events: list[Event]) -> list[Event]:
        for echo in self._echoes:
            events = [passed for event in events for passed in ([event] if echo.done else echo.filter(event))]
            if echo.restarted:
                self.ignored_prefill, self.halted = True, Ending.DROPPED
                return []
        self._echoes = [echo for echo in self._echoes if not echo.done]
        return events


def is_whole(call: Part) -> bool:
    broken = call.damaged or call.final.get("status") == "incomplete"
    return not broken and (call.freeform or is_whole_json("".join(call.arguments)))
