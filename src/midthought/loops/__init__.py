"""Tells degenerate repetition from honest work."""

from midthought.loops.classic import MIN_CHARS_PER_TOKEN, MIN_UNIQUE_8GRAMS, ClassicMeasures, classic_measures
from midthought.loops.final import final_loop
from midthought.loops.loop import Loop
from midthought.loops.output import OutputLoopDetector
from midthought.loops.thought import LoopDetector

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
