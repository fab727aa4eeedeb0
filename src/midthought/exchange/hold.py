"""The one queue between the upstream and the client. It keeps order, and decides only when an event may go."""

from collections.abc import Callable

from midthought.reading.reply import ReplyReading, is_whole
from midthought.verdict import copies
from midthought.wire.events import CALL, DELTA, THOUGHT, Event, Kind, Part, Phase

_LEAST_COPY = 64


class HoldQueue:
    """Thought and text go out at once. The end of a thought waits for real text; calls and endings, for the verdict."""

    def __init__(self, send: Callable[[Event], bytes], reply: ReplyReading, holds_text: bool) -> None:
        self._send = send
        self._reply = reply
        self._held: list[Event] = []
        self._calls: list[Part] = []
        self._blocked = False
        self._holds_text = holds_text
        self._has_text = False

    def offer(self, event: Event) -> bytes:
        part, held = event.part, self._held
        if event.phase is DELTA and part and part.kind is not CALL and not event.joined:
            if not held:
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
        if self._blocked or not event.text.strip() or (self._holds_text and part.kind is not THOUGHT):
            return False
        if self._calls and not is_whole(self._calls[-1]):
            return False
        if part.kind is not THOUGHT and not self._has_text:
            self._has_text = True
            self._blocked = self._opens_a_copy(event.text)
        return not self._blocked

    def _opens_a_copy(self, text: str) -> bool:
        """A server that copies a cut thought into the text does it in one large delta, just before the end."""
        return len(text) >= _LEAST_COPY and copies(text, "".join(self._reply.thought))


def _is_harmless(event: Event) -> bool:
    if event.part is None:
        return event.phase is not Phase.END
    return event.part.kind is not CALL and (
        event.phase is Phase.DETAIL or (event.phase is Phase.OPEN and event.part.kind is THOUGHT)
    )
