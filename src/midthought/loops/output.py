"""The streaming detector for visible text and tool arguments."""

from midthought.loops.period import PeriodWatch


class OutputLoopDetector(PeriodWatch):
    def __init__(self) -> None:
        super().__init__(step=4096, window=262_144, copies=2500, length=65_536)
