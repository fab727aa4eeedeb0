"""Runs one command behind a guard of its own, and says how the work ended."""

from midthought.guard.launch.result import RunResult
from midthought.guard.launch.run import Run
from midthought.guard.launch.totals import RunTotals

__all__ = ["Run", "RunResult", "RunTotals"]
