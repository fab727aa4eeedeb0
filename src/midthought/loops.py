"""The public names of the loop detectors."""

from midthought.core.loops import Loop, LoopDetector, OutputLoopDetector, classic_measures, final_loop

__all__ = ["Loop", "LoopDetector", "OutputLoopDetector", "classic_measures", "final_loop"]
