"""A guard between a coding agent and its reasoning model: no turn ends empty."""

from midthought.loops import Loop, LoopDetector

__all__ = ["Loop", "LoopDetector"]
