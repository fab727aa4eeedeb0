"""A guard between a coding agent and its reasoning model: no turn ends empty.

Each name is imported on first use, so that `import midthought` costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from midthought.client.errors import GaveUp as GaveUp
    from midthought.client.replies import Judgement as Judgement
    from midthought.client.replies import judge_reply as judge_reply
    from midthought.client.wrap import guarded as guarded
    from midthought.errors import MidthoughtError as MidthoughtError
    from midthought.errors import UsageError as UsageError
    from midthought.loops import Loop as Loop
    from midthought.loops import LoopDetector as LoopDetector
    from midthought.record import Outcome as Outcome
    from midthought.record import TurnRecord as TurnRecord
    from midthought.turn import Turn as Turn
    from midthought.verdict import Verdict as Verdict

_HOMES = {
    "GaveUp": "client.errors",
    "Judgement": "client.replies",
    "judge_reply": "client.replies",
    "guarded": "client.wrap",
    "MidthoughtError": "errors",
    "UsageError": "errors",
    "Loop": "loops",
    "LoopDetector": "loops",
    "Outcome": "record",
    "TurnRecord": "record",
    "Turn": "turn",
    "Verdict": "verdict",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'midthought' has no attribute {name!r}")
        return getattr(importlib.import_module(f"midthought.{_HOMES[name]}"), name)
