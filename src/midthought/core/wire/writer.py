"""Writes the client's stream. One writer owns its ids, indices and sequence numbers for the whole turn.

It relays each frame's bytes until `splice` is called. From then on it patches frames to fit what the
client has already seen, and makes the ones that are missing.
"""

import secrets
from abc import ABC, abstractmethod
from typing import Literal

import msgspec

from midthought.base.jsonio import Json
from midthought.core.wire import sse
from midthought.core.wire.events import CALL, DELTA, TEXT, THOUGHT, Event, Kind, Part, Phase, Usage

Stop = Literal["calls", "length"]


class Slot(msgspec.Struct):
    """A part as the client sees it. After a splice, parts from several attempts fill one slot."""

    kind: Kind
    index: int
    parts: list[Part]
    owned: bool = False
    """The writer makes its frames, because no one upstream part describes it."""
    open: bool = True
    pieces: list[str] = []

    @property
    def head(self) -> Json:
        return self.parts[0].head

    @property
    def final(self) -> Json:
        return next((part.final for part in reversed(self.parts) if part.final), {})


class Writer(ABC):
    needs_last_frame = True
    """Clients take a stream for broken if it stops after the finish reason."""
    binds_thought = True
    """A signature holds only while everything before it in the conversation is as the server had it."""
    closed_parts_are_kept = False
    """A client adds each part to its history as that closes, even if the reply then fails."""
    _filling: Slot

    def __init__(self, model: str, checks_signatures: bool, wants_usage: bool) -> None:
        self.model = model
        self.checks_signatures = checks_signatures
        self.wants_usage = wants_usage
        self.slots: list[Slot] = []
        self.calls = 0
        self.spliced = False
        self.started = False
        self.drops_signatures = False
        """The running attempt's history is not the client's, so its signatures would be refused when replayed."""
        self.thought_field: str | None = None
        """On Chat, where a thought goes until the upstream has shown its own way."""
        self.takes_last_id = False
        """The server may store replies, and the last attempt's is the one that holds the answer."""
        self._slot_of: dict[Part, Slot] = {}
        self.prefilled = False
        """The running attempt goes on from a prefill."""
        self._first_frame = self._last_frame = b""

    def send(self, event: Event) -> bytes:
        if self.spliced:
            return self._spliced(event)
        part = event.part
        if part is None:
            if event.phase is Phase.NOISE:
                return event.raw
        elif event.phase is DELTA:
            self._filling = self._slot_of.get(part) or self._new_slot(part)
            self._filling.pieces.append(event.text)
        elif event.phase is Phase.OPEN:
            self._new_slot(part)
        elif event.phase is Phase.CLOSE and part in self._slot_of:
            self._slot_of[part].open = False
        if event.joined:
            return b""
        if not self.started:
            self.started, self._first_frame = True, event.raw
        self._last_frame = event.raw
        return event.raw

    def relayed(self, frame: bytes, text: str) -> None:
        """Another delta for the part of the last one has gone out as it came."""
        self._filling.pieces.append(text)
        self._last_frame = frame

    def has_sent(self, part: Part) -> bool:
        return part in self._slot_of

    def compact(self) -> None:
        """Joins the deltas that are kept. A list of one-token strings takes twenty times the memory of their text."""
        for slot in self._open_prose():
            if len(slot.pieces) > 256:
                slot.pieces = ["".join(slot.pieces)]

    def splice(self) -> None:
        """Stops relaying bytes."""
        if self.started and not self.spliced:
            self._follow(sse.payload(self._first_frame), sse.payload(self._last_frame))
        self.spliced = True

    def say(self, kind: Kind, text: str) -> bytes:
        """Adds our own text to the open thought or text."""
        frames = self._start()
        slot = self._open_slot(kind)
        if slot is None:
            frames += self._close_prose()
            slot = self._new_slot(Part(kind, self._head(kind)), owned=True)
            frames += self._opening(slot)
        slot.owned = True
        slot.pieces.append(text)
        return frames + self._delta(slot, text)

    def filler(self) -> bytes:
        """An empty delta for what is open, which keeps every harness waiting. Empty if nothing is open."""
        return self._filler() if self.started else b""

    def finish(self, ends: list[Event], usage: Usage, stop: Stop | None = None) -> bytes:
        """Ends a spliced reply with the last attempt's own ending, whose reason `stop` may replace."""
        bodies = [sse.payload(event.raw) for event in ends if b"{" in event.raw]
        return self._start() + self._close_all() + self._ending(bodies, usage, stop)

    def fail(self, error: Json, usage: Usage, retryable: bool) -> bytes:
        if retryable and self.closed_parts_are_kept:  # or the retry would end in half a reply
            return self._start() + self._error(error, usage)
        # Claude Code retries an error unless a block was opened and closed before it.
        frames = self._start() if self.slots else self.say(THOUGHT, "")
        return frames + self._close_all() + self._error(error, usage)

    def _spliced(self, event: Event) -> bytes:
        part, phase = event.part, event.phase
        if phase is Phase.NOISE:
            return self._noise(event.raw)
        if part is None:
            return self._start(sse.payload(event.raw)) + self._stray(event.raw)
        frames = self._start()
        if phase is Phase.OPEN:
            return frames + self._open(part)
        slot = self._slot_of.get(part)
        if self.drops_signatures and part.kind is THOUGHT and phase is not DELTA:
            part.final = {}
            return frames + (self._close(slot) if slot and slot.open and phase is Phase.CLOSE else b"")
        if phase is DELTA:
            if slot is None or not slot.open:  # its opening was dropped, or a later part has closed it
                frames += self._open(part, owned=True)
                slot = self._slot_of[part]
            slot.pieces.append(event.text)
            return frames + self._delta(slot, event.text, event.raw)
        if slot is None or not slot.open:
            return frames
        if phase is Phase.CLOSE:
            return frames + self._close(slot, told=not slot.owned)
        return frames if slot.owned else frames + self._detail(slot, event.raw)

    def _open(self, part: Part, owned: bool = False) -> bytes:
        slot = self._open_slot(part.kind)
        if self.drops_signatures and part.kind is THOUGHT:
            part.head, part.final = part.head | self._head(THOUGHT), {}
        # A signature covers one upstream block, so where they are checked each thought gets a block of its own.
        goes_on = slot is not None and self.prefilled and slot.parts[-1].incomplete
        if slot and (part.kind is TEXT or not self.checks_signatures or goes_on):
            slot.parts.append(part)
            slot.owned, self._slot_of[part] = True, slot
            is_new_paragraph = part.kind is TEXT and not self.prefilled and not "".join(slot.pieces).endswith("\n")
            return self._close_prose(but=slot) + (self.say(TEXT, "\n\n") if is_new_paragraph else b"")
        if slot and not self.binds_thought:  # the thought led to nothing, and sealed it would have to be replayed
            for cut in slot.parts:
                cut.head, cut.final = _unsealed(cut.head), _unsealed(cut.final)
        frames = self._close_prose()
        owned = (owned or self.prefilled) and part.kind in (THOUGHT, TEXT)
        return frames + self._opening(self._new_slot(part, owned))

    def _open_slot(self, kind: Kind) -> Slot | None:
        last = self.slots[-1] if self.slots else None
        return last if last and last.open and last.kind is kind and kind in (THOUGHT, TEXT) else None

    def _new_slot(self, part: Part, owned: bool = False) -> Slot:
        slot = self._slot_of[part] = Slot(part.kind, len(self.slots), [part], owned)
        self.slots.append(slot)
        self.calls += part.kind is CALL
        return slot

    def _open_prose(self) -> list[Slot]:
        return [slot for slot in self.slots[-2:] if slot.open and slot.kind in (THOUGHT, TEXT)]

    def _close_prose(self, but: Slot | None = None) -> bytes:
        return b"".join(self._close(slot) for slot in self._open_prose() if slot is not but)

    def _close_all(self) -> bytes:
        return b"".join(self._close(slot) for slot in self.slots if slot.open)

    def _close(self, slot: Slot, told: bool = False) -> bytes:
        slot.open = False
        return self._closing(slot, told)

    def _start(self, upstream: Json | None = None) -> bytes:
        if self.started:
            return b""
        self.started = True
        return self._starting(upstream)

    def _stray(self, frame: bytes) -> bytes:
        """Whatever else a frame that belongs to no part carries."""
        return b""

    def _noise(self, frame: bytes) -> bytes:
        return frame

    @abstractmethod
    def _follow(self, first: Json, last: Json) -> None:
        """Picks up ids and counters from the first and last frames that were relayed."""

    @abstractmethod
    def _starting(self, upstream: Json | None) -> bytes: ...

    @abstractmethod
    def _head(self, kind: Kind) -> Json:
        """The block or item for a thought or text that we open ourselves."""

    @abstractmethod
    def _opening(self, slot: Slot) -> bytes: ...

    @abstractmethod
    def _delta(self, slot: Slot, text: str, frame: bytes = b"") -> bytes: ...

    @abstractmethod
    def _detail(self, slot: Slot, frame: bytes) -> bytes: ...

    @abstractmethod
    def _closing(self, slot: Slot, told: bool) -> bytes:
        """`told`: the upstream's own closing frames, all but the last, have been passed on."""

    @abstractmethod
    def _filler(self) -> bytes:
        """An empty delta for what is open, or nothing."""

    @abstractmethod
    def _ending(self, ends: list[Json], usage: Usage, stop: Stop | None) -> bytes: ...

    @abstractmethod
    def _error(self, error: Json, usage: Usage) -> bytes: ...


def _unsealed(item: Json) -> Json:
    return {key: value for key, value in item.items() if key != "encrypted_content"}


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)
