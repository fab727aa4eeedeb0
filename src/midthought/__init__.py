"""A guard between a coding agent and its reasoning model: no turn ends empty.

Each name is imported on first use, so that `import midthought` costs nothing.
"""

lazy from midthought.archives.sessions import Session, read_sessions
lazy from midthought.base.errors import MidthoughtError, UsageError
lazy from midthought.core.loops import Loop, LoopDetector
lazy from midthought.core.record import Outcome, TurnRecord
lazy from midthought.core.turn import Turn
lazy from midthought.core.verdict import Verdict
lazy from midthought.guard.client.errors import GaveUp
lazy from midthought.guard.client.replies import Judgement, judge_reply
lazy from midthought.guard.client.wrap import guarded
lazy from midthought.salvage import Salvaged
lazy from midthought.salvage import salvage as salvage_patch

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
