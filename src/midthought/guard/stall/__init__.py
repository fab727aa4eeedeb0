"""The stall alarm, for `watch`, `run` and `serve`. It does no I/O and has no clock.

Tell it what happens, in seconds of any one clock. Each of the first three calls returns a `Stall`, or None:

    alarm = StallAlarm(StallLimits(), sees_workspace=workspace.visible)
    alarm.turn(seat, now, prompt, output, fault) # a turn ended; `fault` is its verdict if it gave nothing usable
    alarm.acted(seat, now, [Action(name, arguments, result, failed)])   # that turn's results came back, once each
    alarm.tick(now)                              # the run is alive; leave it out where silence may be idleness
    if workspace.changed():                      # blocking I/O: call it every few seconds, off the event loop
        alarm.progressed(now)

A seat is any stable name for one agent. Progress is a change in the workspace or, where that cannot be seen, a
file-changing call that succeeded. An alarm that is ignored sounds again after the same amount has been spent again.
"""

from midthought.archives.sessions.actions import Action
from midthought.guard.stall.alarm import Stall, StallAlarm, StallLimits
from midthought.guard.stall.workspace import Workspace, output_files

__all__ = ["Action", "Stall", "StallAlarm", "StallLimits", "Workspace", "output_files"]
