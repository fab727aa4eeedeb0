"""Runs one command behind a guard of its own, and says how the work ended."""

from midthought.launch.result import RunResult
from midthought.launch.run import Run
from midthought.launch.totals import RunTotals

__all__ = ["Run", "RunResult", "RunTotals"]
