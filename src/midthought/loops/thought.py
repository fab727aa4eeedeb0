"""The streaming detector for thoughts."""

from midthought.loops.period import PeriodWatch


class LoopDetector(PeriodWatch):
    def __init__(self) -> None:
        super().__init__(step=256, window=32_768, copies=4, length=1500)
