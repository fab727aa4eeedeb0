"""Tells degenerate repetition from honest work."""

from midthought.core.loops.classic import MIN_CHARS_PER_TOKEN, MIN_UNIQUE_8GRAMS, ClassicMeasures, classic_measures
from midthought.core.loops.loop import Loop
from midthought.core.loops.output import OutputLoopDetector
from midthought.core.loops.thought import LoopDetector, final_loop

__all__ = [
    "MIN_CHARS_PER_TOKEN",
    "MIN_UNIQUE_8GRAMS",
    "ClassicMeasures",
    "Loop",
    "LoopDetector",
    "OutputLoopDetector",
    "classic_measures",
    "final_loop",
]
