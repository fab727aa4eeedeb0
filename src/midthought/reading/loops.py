"""Watches a turn's thought, text and tool arguments for loops."""

import msgspec

from midthought.loops import Loop, LoopDetector, OutputLoopDetector, final_loop
from midthought.turn import Ending, Turn
from midthought.wire.events import CALL, THOUGHT, Kind

_SUSPECT_TAIL = 1_000
"""What to rewind when the server found a loop that we cannot place."""


class TurnLoopDetector:
    """It lasts across resumes, since a loop can span a cut. Onsets count from the start of what the turn keeps."""

    def __init__(self, sealed: bool) -> None:
        self._sealed = sealed
        self._detectors: dict[Kind, LoopDetector | OutputLoopDetector] = {}
        self._thought_start = 0

    def restart(self, thought_length: int | None) -> None:
        """For a new attempt. `thought_length` is where its thought begins, or None if it goes on with the last."""
        self._detectors.pop(CALL, None)
        if thought_length is not None:
            self._detectors.pop(THOUGHT, None)
            self._thought_start = thought_length

    def feed(self, kind: Kind, text: str) -> Loop | None:
        detector = self._detectors.get(kind)
        if detector is None:
            # A false alarm is cheap only in a thought that can be rewound.
            detector = self._detectors[kind] = (
                LoopDetector() if kind is THOUGHT and not self._sealed else OutputLoopDetector()
            )
        loop = detector.feed(text)
        return loop and _shifted(loop, self._thought_start if kind is THOUGHT else 0)


def loop_at_end(turn: Turn, start: int) -> Loop | None:
    """The loop of a reply that ended in its thought, which began at the offset `start`."""
    loop = final_loop(turn.thought)
    if loop is None and turn.ending is Ending.REPETITION:
        loop = Loop(max(len(turn.thought) - _SUSPECT_TAIL, 0), evidence="the server found it")
    return loop and _shifted(loop, start)


def _shifted(loop: Loop, offset: int) -> Loop:
    return msgspec.structs.replace(loop, onset=loop.onset + offset)
