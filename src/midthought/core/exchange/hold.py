"""The one queue between the upstream and the client. It keeps order, and decides only when an event may go."""

from collections.abc import Callable

from midthought.core.markup.quoting import is_subject
from midthought.core.markup.thoughts import CLOSERS
from midthought.core.reading.inline import split_unopened
from midthought.core.reading.reply import ReplyReading, is_whole
from midthought.core.verdict import stands_in
from midthought.core.wire import sse
from midthought.core.wire.events import CALL, DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase

_LEAST_COPY = 64
_LONGEST_OPENING = 256


class HoldQueue:
    """The events that the client has not been sent yet.

    Thought and text go out at once. The end of a thought waits for real text; calls and endings, for the verdict.

    Text waits too while it opens like one of the `suspects`, which are no answer. With `holds_text` it all waits.
    """

    def __init__(
        self, send: Callable[[Event], bytes], reply: ReplyReading, holds_text: bool, suspects: Callable[[], list[str]]
    ) -> None:
        self._send = send
        self._reply = reply
        self._held: list[Event] = []
        self._calls: list[Part] = []
        self._blocked = False
        self._holds_text = holds_text
        self._suspects = suspects
        self._opening: str | None = ""
        """The text so far, until it has shown what it is."""
        self._was_thinking = bool(reply.inline.closer)

    @property
    def holds_content(self) -> bool:
        return bool(self._calls) or any(event.phase is DELTA for event in self._held)

    @property
    def holds_usage(self) -> bool:
        ends = (event.raw for event in self._held if event.phase is Phase.END and b'"usage"' in event.raw)
        return any(sse.payload(raw).get("usage") for raw in ends)

    @property
    def held_text(self) -> str:
        return "".join(event.text for event in self._held if event.part and event.part.kind is TEXT)

    def replace_text(self, text: str) -> None:
        """Puts this in the place of the text that is held. The writer must then make that part's frames itself."""
        of_text = [event for event in self._held if event.part and event.part.kind is TEXT]
        place = self._held.index(of_text[0]) if of_text else 0
        self._held = [event for event in self._held if not (event.part and event.part.kind is TEXT)]
        if text and of_text:
            self._held.insert(place, Event(DELTA, b"", of_text[0].part, text))

    def offer(self, event: Event) -> bytes:
        part, held = event.part, self._held
        if event.phase is DELTA and part and part.kind is TEXT and "/" in event.text and not self._holds_text:
            self._blocked |= self._closes_again(event.text)
        if event.phase is DELTA and part and part.kind is not CALL and not event.joined:
            if not held and (
                part.kind is THOUGHT or (self._opening is None and not (self._holds_text or self._blocked))
            ):
                return self._send(event)
            held.append(event)
            return self.release() if self._lets_all_go(event, part) else b""
        if not held and not event.joined and _is_harmless(event):
            return self._send(event)
        held.append(event)
        if event.phase is Phase.OPEN and part and part.kind is CALL:
            self._calls.append(part)
        self._blocked |= event.phase is Phase.END
        is_foreign = part is not None and part.kind is Kind.FOREIGN and not event.joined
        return self.release() if is_foreign and not self._calls and not self._blocked else b""

    def release(self, wanted: Callable[[Event], bool] = lambda _: True) -> bytes:
        """Sends the events that are wanted, and drops the rest."""
        held, self._held, self._calls, self._blocked = self._held, [], [], False
        return b"".join([self._send(event) for event in held if wanted(event)])

    def take_ends(self) -> list[Event]:
        ends = [event for event in self._held if event.phase is Phase.END]
        self._held = [event for event in self._held if event.phase is not Phase.END]
        return ends

    def _lets_all_go(self, event: Event, part: Part) -> bool:
        if self._blocked or not event.text.strip():
            return False
        if self._calls and not is_whole(self._calls[-1]):
            return False
        if part.kind is THOUGHT:
            return True
        return self._is_inline_thought() if self._holds_text else self._opens_an_answer(event.text)

    def _closes_again(self, text: str) -> bool:
        """Whether this delta has a closing marker in it, though the thought has ended."""
        reply = self._reply
        if not any(closer in text for closer in CLOSERS):
            return False
        reply.review()
        return (reply.has_own_thought or reply.inline.seen) and split_unopened("".join(reply.text)) is not None

    def _is_inline_thought(self) -> bool:
        """Whether the text is inside a thought, up to and with the delta that closes it."""
        self._reply.review()
        was_thinking, self._was_thinking = self._was_thinking, bool(self._reply.inline.closer)
        return was_thinking or self._was_thinking

    def _opens_an_answer(self, text: str) -> bool:
        if self._opening is None:
            return True
        # A server that copies a cut thought into the text does it in one large delta, just before the end.
        self._blocked |= len(text) >= _LEAST_COPY and stands_in(text, "".join(self._reply.thought))
        opening = self._opening = (self._opening + text).lstrip()[:_LONGEST_OPENING]
        if opening[0] in "<[{◁":
            packed = "".join(opening.split())
            for suspect in self._suspects():
                is_quoted = (
                    opening.startswith(suspect) and suspect.endswith(">") and is_subject(opening[len(suspect) :])
                )
                if suspect.startswith(packed) or (packed.startswith(suspect) and not is_quoted):
                    return False
        self._opening = None
        return not self._blocked


def _is_harmless(event: Event) -> bool:
    if event.part is None:
        return event.phase is not Phase.END
    return event.part.kind is not CALL and (
        event.phase is Phase.DETAIL or (event.phase is Phase.OPEN and event.part.kind is THOUGHT)
    )
