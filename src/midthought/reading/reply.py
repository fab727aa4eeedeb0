"""One upstream reply as it arrives: its thought, its text, its calls and its size."""

from midthought.reading.inline import InlineThought, split_unopened
from midthought.servers import errors
from midthought.servers.errors import UpstreamError
from midthought.turn import Call, Ending, Turn, estimate_tokens, is_whole_json
from midthought.wire import sse
from midthought.wire.events import CALL, DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase
from midthought.wire.reader import Reader

_REVIEW_EVERY = 128
"""Characters. Looking at the text in batches keeps the cost of one delta near nothing."""
_PLACEHOLDER = 16
"""A count this many times below our estimate is not the server's real one."""


class ReplyReading:
    def __init__(self, reader: Reader, inline: InlineThought | None = None) -> None:
        self.reader = reader
        self.inline = inline or InlineThought()
        self.splitter = sse.Splitter()
        self.thought: list[str] = []
        self.text: list[str] = []
        self.characters = self.deltas = self._extra_bytes = 0
        self.halted: Ending | None = None
        """We have stopped reading, and this is how the reply counts as having ended."""
        self.has_own_thought = False
        """The server marked some of the reply as a thought."""
        self.unopened = False
        """An inline thought came with only its closing tag."""
        self.foreign = False
        """A server-side tool ran, or the reply holds content that we do not know."""
        self.error: UpstreamError | None = None
        self._unreviewed: dict[Kind, list[str]] = {THOUGHT: [], TEXT: [], CALL: []}
        self._review_at = _REVIEW_EVERY
        self._part: Part | None = None
        self._sink: list[str] = []

    def read(self, frame: bytes) -> list[Event]:
        return self._take(self.reader.read(frame))

    def add(self, text: str) -> None:
        """One more delta for the part in progress."""
        self._sink.append(text)
        self.characters += len(text)
        self.deltas += 1
        if self.characters >= self._review_at:
            self._review_at = self.characters + _REVIEW_EVERY
            self._end_batch()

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
    def thought_characters(self) -> int:
        return sum(map(len, self.thought))

    @property
    def estimate(self) -> int:
        return estimate_tokens(self.characters, self.deltas, self._extra_bytes)

    @property
    def output_tokens(self) -> int:
        """What the server reported, unless that is nothing or a mere placeholder."""
        reported, estimate = self.reader.output_tokens or 0, self.estimate
        return reported if reported and (_PLACEHOLDER * reported >= estimate or estimate < _REVIEW_EVERY) else estimate

    def turn(self, unlabelled: bool) -> Turn:
        """The reply, once it has ended. `unlabelled`: the server gives a cut and a clean stop the same label."""
        self.review(last=True)
        reader, thought, text = self.reader, "".join(self.thought), "".join(self.text)
        if not thought and (split := split_unopened(text)):
            thought, text = split
            self.thought, self.text, self.inline.seen = [thought], [text], True
            self.unopened = True
        self.has_own_thought = bool(thought)
        for part in self.calls if unlabelled else ():  # such a server writes `{}` for a call with no arguments
            part.damaged |= not part.arguments and not part.freeform
        if reader.error is not None:
            self.error = errors.from_event(reader.error)
        return Turn(
            thought=thought,
            text=text,
            calls=[Call(part.name, "".join(part.arguments), is_whole(part)) for part in self.calls],
            ending=self._ending(unlabelled),
            input_tokens=reader.input_tokens,
            output_tokens=reader.output_tokens,
        )

    def _take(self, events: list[Event]) -> list[Event]:
        for event in events:
            if event.phase is DELTA:
                if event.part is not self._part:
                    self._switch_to(event.part)
                self.add(event.text)
            elif event.phase is Phase.OPEN and event.part and event.part.kind is Kind.FOREIGN:
                self.foreign = True
        return events

    def _end_batch(self) -> None:
        self.review()

    def _keep(self, kind: Kind, pieces: list[str], text: str) -> None:
        pieces.append(text)
        if not text.isascii():
            self._extra_bytes += len(text.encode(errors="replace")) - len(text)

    def _switch_to(self, part: Part | None) -> None:
        self.review()
        self._part = part
        if part:
            self._sink = self._unreviewed[part.kind]

    def _ending(self, unlabelled: bool) -> Ending:
        if self.error and (self.error.overflow or self.error.broken_call):
            return Ending.WINDOW if self.error.overflow else Ending.BROKEN_CALL
        ending = self.reader.ending or self.halted or Ending.DROPPED
        if self.reader.refused and ending is not Ending.DROPPED:
            return Ending.REFUSAL
        return Ending.UNLABELLED if unlabelled and ending is Ending.STOP else ending


def is_whole(call: Part) -> bool:
    broken = call.damaged or call.final.get("status") == "incomplete"
    return not broken and (call.freeform or is_whole_json("".join(call.arguments)))
