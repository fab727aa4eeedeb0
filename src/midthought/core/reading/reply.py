"""One upstream reply as it arrives: its thought, its text, its calls and its size."""

import re

from midthought.core.markup.calls import ENVELOPES, is_bare_arguments, leaked_call
from midthought.core.markup.thoughts import PROMPTED, is_debris
from midthought.core.reading.inline import InlineThought, opening_quoted, split_unopened
from midthought.core.servers import errors
from midthought.core.servers.errors import UpstreamError
from midthought.core.turn import Call, Ending, Turn, estimate_tokens, is_whole_json
from midthought.core.wire.events import CALL, DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase
from midthought.core.wire.reader import Reader
from midthought.core.wire.request import Request

_REVIEW_EVERY = 128
"""Characters. Looking at the text in batches keeps the cost of one delta near nothing."""
_TOKENS_AROUND_A_CALL = 6
"""Its envelope and its name, at the least."""
_ASKS_FOR_DATA = re.compile(r"\b(?:json|dict|object|schema)", re.IGNORECASE)
_LEAST_SUMMARISED = 1_000
"""Tokens. A shorter thought may be shown whole by a service that summarises long ones."""
_SHARE_OF_A_WHOLE_THOUGHT = 0.6
_PLACEHOLDER = 16
"""A count this many times below our estimate is not the server's real one."""


class ReplyReading:
    def __init__(self, reader: Reader, inline: InlineThought | None = None) -> None:
        self.reader = reader
        self.inline = inline or InlineThought()
        self.splitter = reader.splitter()
        self.thought: list[str] = []
        self.text: list[str] = []
        self.said: list[str] = []
        """The text as it came, with any thought that is in it."""
        self.characters = self.deltas = self._extra_bytes = self._call_count = 0
        self.halted: Ending | None = None
        """We have stopped reading, and this is how the reply counts as having ended."""
        self.has_own_thought = False
        """The server sent a thought apart from the text."""
        self.stray_closer = ""
        """A closing marker that came in the text with no opening one."""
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
        self.has_own_thought |= bool(new[THOUGHT])
        if new[TEXT]:
            self.said.append(new[TEXT])
        if thought := new[THOUGHT] + inline_thought:
            self._keep(THOUGHT, self.thought, thought)
        if text:
            self._keep(TEXT, self.text, text)
        if new[CALL] and self._part:
            self._keep(CALL, self._part.arguments, new[CALL])

    @property
    def thinking(self) -> bool:
        return self._part is not None and (self._part.kind is THOUGHT or bool(self.inline.closer))

    @property
    def signed(self) -> bool:
        return any(part.signed for part in self.reader.parts)

    @property
    def is_summarised(self) -> bool:
        return any(part.summary for part in self.reader.parts)

    @property
    def shows_whole_thought(self) -> bool | None:
        """Whether what streamed accounts for the tokens that were billed, as no summary does. None if unclear."""
        billed = self.reader.output_tokens or 0
        thinking = billed - self.estimate * (1 - self.thought_characters / max(self.characters, 1))
        if thinking < _LEAST_SUMMARISED or thinking < billed / 2:
            return None
        return self.estimate - (billed - thinking) >= _SHARE_OF_A_WHOLE_THOUGHT * thinking

    @property
    def calls(self) -> list[Part]:
        return [part for part in self.reader.parts if part.kind is CALL]

    @property
    def thought_characters(self) -> int:
        return sum(map(len, self.thought))

    @property
    def estimate(self) -> int:
        return (
            estimate_tokens(self.characters, self.deltas, self._extra_bytes) + _TOKENS_AROUND_A_CALL * self._call_count
        )

    @property
    def low_estimate(self) -> int:
        """The tokens so far.

        With no extra weight for wide characters, for where erring high would stop a healthy reply.
        """
        return estimate_tokens(self.characters, self.deltas) + _TOKENS_AROUND_A_CALL * self._call_count

    @property
    def output_tokens(self) -> int:
        """What the server reported, unless that is nothing or a mere placeholder."""
        reported, estimate = self.reader.output_tokens or 0, self.estimate
        return reported if reported and (_PLACEHOLDER * reported >= estimate or estimate < _REVIEW_EVERY) else estimate

    def turn(self, unlabelled: bool, request: Request | None = None, follows_up: bool = False) -> Turn:
        """The reply, once it has ended.

        `unlabelled`: the server gives a cut and a clean stop the same label. With `follows_up` the turn has already
        gone wrong, so markup is less likely to be a quotation.
        """
        self.review(last=True)
        reader = self.reader
        self._settle_markers(request, follows_up)
        for part in self.calls if unlabelled else ():  # such a server writes `{}` for a call with no arguments
            part.damaged |= not part.arguments and not part.freeform
        if reader.error is not None:
            self.error = errors.from_event(reader.error)
        if self.error and self.error.cap_hit:
            self.error, reader.ending = None, Ending.LENGTH
        turn = Turn(
            thought="".join(self.thought),
            text="".join(self.text),
            calls=[Call(part.name, "".join(part.arguments), is_whole(part)) for part in self.calls],
            ending=self._ending(unlabelled),
            input_tokens=reader.input_tokens,
            output_tokens=reader.output_tokens,
        )
        if not turn.calls and not self.foreign and (request is None or request.has_tools):
            turn.leaked_call = _leaked_call(turn.text, request, follows_up)
            missing = reader.announced_call and turn.leaked_call is None and turn.ending is not Ending.DROPPED
            turn.ending = Ending.BROKEN_CALL if missing else turn.ending
        return turn

    def _settle_markers(self, request: Request | None, follows_up: bool) -> None:
        """Decides what only the whole text shows: a marker that was quoted, and a closing one with no opening."""
        said, text = "".join(self.said), "".join(self.text)
        if not said:
            return
        if self.inline.seen and self.reader.ending is Ending.STOP and not text.strip():
            if self._is_answer(said, request, follows_up):
                inline = InlineThought().split(said, last=True)[0]
                self.thought, self.text = ["".join(self.thought).removesuffix(inline)], [said]
                self.inline = InlineThought()
            return
        if request and request.is_structured:
            return
        split = split_unopened(text, lenient=not follows_up)
        if split and not (request and split[1] in request.user_text):
            thought, self.stray_closer, answer = split
            if not answer.strip() and follows_up and self.reader.prefilled:  # the thought had been closed already
                thought, answer = "", thought.strip()
            self.inline.seen |= not self.thought and not self.reader.prefilled
            self.thought, self.text = [*self.thought, thought], [answer]
        elif request and request.has_tools and is_debris(text) and text.strip() not in request.user_text:
            self.text = [] if text.strip() else self.text

    def _is_answer(self, said: str, request: Request | None, follows_up: bool) -> bool:
        """Whether a text that is all in a thought's markers is what the client asked for."""
        opener = self.inline.opener
        if request and (request.is_structured or (said.strip() == opener and opener in request.user_text)):
            return True
        is_prompted = request is not None and (opener in request.user_text or opener in str(request.system))
        if opener in PROMPTED and not self.inline.closer and (is_prompted or self.has_own_thought):
            return True
        return not follows_up and opening_quoted(said, self.has_own_thought)

    def _take(self, events: list[Event]) -> list[Event]:
        for event in events:
            if event.phase is DELTA:
                if event.part is not self._part:
                    self._switch_to(event.part)
                self.add(event.text)
            elif event.phase is Phase.OPEN and event.part:
                self.foreign |= event.part.kind is Kind.FOREIGN
                self._call_count += event.part.kind is CALL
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


def _leaked_call(text: str, request: Request | None, follows_up: bool) -> int | None:
    if request is None:
        return leaked_call(text, None)
    # A client with a schema, or that stops at the end of a call's markup, reads the text itself.
    reads_markup = any(word in stop.lower() for stop in request.stop_strings for word in ("call", "function", "invoke"))
    if not text or request.is_structured or reads_markup or not request.tools:
        return None
    start = leaked_call(text, request.tools, lenient=not follows_up)
    if start is None:
        return 0 if _is_nameless_call(text, request, follows_up) else None
    envelope = next((each for each in ENVELOPES if text.startswith(each, start)), '"arguments"')
    return None if envelope in request.user_text and not follows_up else start


def _is_nameless_call(text: str, request: Request, follows_up: bool) -> bool:
    """Whether the text is only data. It takes a tool's keys or a troubled turn, and both if the prompt wants data."""
    if not is_bare_arguments(text, ()):
        return False
    has_keys = any(len(keys) > 1 and is_bare_arguments(text, keys) for keys in request.tools.values())
    if _ASKS_FOR_DATA.search(f"{request.system} {request.user_text}"):
        return has_keys and follows_up
    return has_keys or follows_up
