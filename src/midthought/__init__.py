"""A guard between a coding agent and its reasoning model: no turn ends empty.

Each name is imported on first use, so that `import midthought` costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from midthought.client.errors import GaveUp
    from midthought.client.replies import Judgement, judge_reply
    from midthought.client.wrap import guarded
    from midthought.errors import MidthoughtError, UsageError
    from midthought.loops import Loop, LoopDetector
    from midthought.record import Outcome, TurnRecord
    from midthought.salvage import Salvaged
    from midthought.salvage import salvage as salvage_patch
    from midthought.sessions import Session, read_sessions
    from midthought.turn import Turn
    from midthought.verdict import Verdict

__all__ = [
    "GaveUp",
    "Judgement",
    "Loop",
    "LoopDetector",
    "MidthoughtError",
    "Outcome",
    "Salvaged",
    "Session",
    "Turn",
    "TurnRecord",
    "UsageError",
    "Verdict",
    "guarded",
    "judge_reply",
    "read_sessions",
    "salvage_patch",
]

_HOMES = {
    "client.errors": ("GaveUp",),
    "client.replies": ("Judgement", "judge_reply"),
    "client.wrap": ("guarded",),
    "errors": ("MidthoughtError", "UsageError"),
    "loops": ("Loop", "LoopDetector"),
    "record": ("Outcome", "TurnRecord"),
    "salvage": ("Salvaged", "salvage_patch"),
    "sessions": ("Session", "read_sessions"),
    "turn": ("Turn",),
    "verdict": ("Verdict",),
}

if not TYPE_CHECKING:  # a type checker that saw this would accept any name

    def __getattr__(name):
        home = next((home for home, names in _HOMES.items() if name in names), None)
        if home is None:
            raise AttributeError(f"module 'midthought' has no attribute {name!r}")
        # `midthought.salvage` is the package, so its function goes by a longer name here.
        return getattr(importlib.import_module(f"midthought.{home}"), name.removesuffix("_patch"))
