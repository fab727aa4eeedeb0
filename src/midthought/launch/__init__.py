"""Runs one command behind a guard of its own, and says how the work ended."""

from midthought.launch.account import Account
from midthought.launch.ending import Ending, ExitCode
from midthought.launch.run import Run

__all__ = ["Account", "Ending", "ExitCode", "Run"]
