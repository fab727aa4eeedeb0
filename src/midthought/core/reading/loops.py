"""Watches a turn's thought, text and tool calls for loops."""

import re
from collections import Counter
from collections.abc import Sequence

import msgspec

from midthought.core.loops import Loop, LoopDetector, OutputLoopDetector, final_loop
from midthought.core.loops.loop import LIVE
from midthought.core.turn import Call, Ending, Turn
from midthought.core.wire.events import CALL, THOUGHT, Kind

_SUSPECT_TAIL = 1_000
"""What to rewind when the server found a loop that we cannot place."""
_COPIES_OF_A_CALL = 3
_NUMBER = re.compile(r"\d+")


class TurnLoopDetector:
    """The loop detectors of one turn, with onsets that count from the start of what the turn keeps.

    They last across resumes, since a loop can span a cut.
    A false alarm is cheap only in a thought that can be rewound. Any other repetition may be what was asked for, so
    it has the benefit of the doubt until the client's own cap would have ended it.
    """

    def __init__(self, has_cap: bool) -> None:
        self._has_cap = has_cap
        self._strict: dict[Kind, tuple[LoopDetector, int]] = {}
        self._runaway: dict[Kind, OutputLoopDetector] = {}
        self._starts: dict[Kind, int] = {}

    def restart(self, starts: dict[Kind, int], resumes: bool) -> None:
        """Begin a new attempt, whose thought and text begin at these offsets."""
        self._strict = {kind: found for kind, found in self._strict.items() if resumes and kind is THOUGHT}
        self._runaway, self._starts = {}, starts

    def feed(self, kind: Kind, pieces: list[str], strict: bool) -> Loop | None:
        """Take the last of `pieces`, which are the attempt's text of this kind so far."""
        start, new = self._starts.get(kind, 0), _as_lines(pieces[-1], kind)
        if not strict:
            # With no cap, nothing else would ever end it.
            return None if self._has_cap else _shifted(self._runaway_for(kind).feed(new), start)
        if kind not in self._strict:
            before = _as_lines("".join(pieces[:-1]), kind)
            self._strict[kind] = (LoopDetector(LIVE), start + len(before))
            if before and (loop := final_loop(before + new, LIVE)):
                return _shifted(loop, start)
        detector, offset = self._strict[kind]
        return _shifted(detector.feed(new), offset)

    def _runaway_for(self, kind: Kind) -> OutputLoopDetector:
        if kind not in self._runaway:
            self._runaway[kind] = OutputLoopDetector()
        return self._runaway[kind]


class CallCounter:
    """Counts the copies of each call in one reply."""

    def __init__(self) -> None:
        self._copies: Counter[tuple[str, str]] = Counter()

    def add(self, name: str, arguments: str) -> Loop | None:
        self._copies[name, arguments] += 1
        copies = self._copies[name, arguments]
        return Loop(0, evidence=f"{copies:,} copies of one tool call") if copies >= _COPIES_OF_A_CALL else None


def repeated_call(calls: Sequence[Call]) -> Loop | None:
    counter = CallCounter()
    return next(filter(None, (counter.add(call.name, call.arguments) for call in calls if call.whole)), None)


def calls_before_repeat(calls: Sequence[Call]) -> int:
    """How many calls of a looping reply come before the first that repeats another, if only but for its numbers."""
    exact = [(call.name, call.arguments) for call in calls]
    keys = exact if len(set(exact)) < len(exact) else [(name, _NUMBER.sub("0", text)) for name, text in exact]
    seen = set()
    for index, key in enumerate(keys):
        if key in seen:
            return index
        seen.add(key)
    return len(keys)


def loop_in_text(text: str) -> Loop | None:
    return final_loop(text, LIVE)


def loop_at_end(turn: Turn, start: int) -> Loop | None:
    """The loop of a reply that ended in its thought, which began at the offset `start`."""
    loop = final_loop(turn.thought, LIVE)
    if loop is None and turn.ending is Ending.REPETITION:
        loop = Loop(max(len(turn.thought) - _SUSPECT_TAIL, 0), evidence="the server found it")
    return _shifted(loop, start)


def _as_lines(text: str, kind: Kind) -> str:
    """The text with a call's newlines unescaped. The detectors know code by its lines and fences."""
    return text.replace("\\n", "\n") if kind is CALL else text


def _shifted(loop: Loop | None, offset: int) -> Loop | None:
    return loop and msgspec.structs.replace(loop, onset=loop.onset + offset)
