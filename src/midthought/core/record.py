"""What happened to one guarded turn: the journal's row, and what listeners are told."""

import shlex
from enum import StrEnum

import msgspec

from midthought.base import system
from midthought.core.loops.loop import Loop
from midthought.core.policy.bounds import STAY_OUT_CAP
from midthought.core.policy.steps import Step
from midthought.core.verdict import Verdict


class Outcome(StrEnum):
    """What the client ended up with."""

    PASSED = "passed"
    """The first attempt's reply, as it came."""
    RESCUED = "rescued"
    """Something usable, after an intervention."""
    CUT_SHORT = "cut_short"
    """Visible text, and an honest length stop."""
    EMPTY = "empty"
    """Nothing usable and no error: the guard only watched, or a model that signs its thoughts was done."""
    GAVE_UP = "gave_up"
    OVERFLOW = "overflow"
    FAILED = "failed"
    """The upstream's own error, or an outage that outlasted recovery."""
    ABANDONED = "abandoned"
    """The client hung up first."""
    UNFINISHED = "unfinished"
    """Still running, or the guard was killed."""

    @property
    def usable(self) -> bool:
        return self in (Outcome.PASSED, Outcome.RESCUED, Outcome.CUT_SHORT)


class Role(StrEnum):
    MAIN = "main"
    DELEGATE = "delegate"
    """A task that the main agent handed to another."""
    SIDE = "side"
    """A title or a summary: a request with no tools, or one that asks to compact the history."""


class AttemptRecord(msgspec.Struct, kw_only=True):
    """One upstream request. Together these are the ledger of what was billed."""

    verdict: Verdict
    step: Step | None = None
    """What the guard did next."""
    status: int | None = 200
    """None if the upstream could not be reached."""
    cap: int | None = None
    input_tokens: int | None = None
    output_tokens: int = 0
    estimated: bool = False
    """The server did not report `output_tokens`."""
    note: str = ""
    thought_characters: int = 0
    """How much of the turn's thought this attempt added."""
    began: float = 0.0
    """Seconds after the start of the turn. This and `seconds` are right to about a second."""
    seconds: float = 0.0
    loop: Loop | None = None
    """For a loop in the thought, the onset is an offset in the turn's whole thought. The unit is not stored."""


class TurnRecord(msgspec.Struct, kw_only=True):
    id: str
    started: float
    """Seconds since the epoch."""
    seconds: float = 0.0
    wire: str
    model: str
    server: str
    """The name of the upstream's profile."""
    upstream: str = ""
    """Its address, with no login and no query."""
    session: str = ""
    """A hash of the harness's session id, if it sent one."""
    label: str = ""
    run: str = ""
    """The id of the `run` that it was part of."""
    role: Role = Role.MAIN
    cap: int | None = None
    """The client's own cap."""
    window: int | None = None
    outcome: Outcome = Outcome.UNFINISHED
    stayed_out: str = ""
    """Why the guard only watched this turn."""
    carried_from: str = ""
    """The interrupted turn, or the cut or file, whose thought this turn went on from."""
    sealed: bool = False
    """The thought is signed, or a summary of a hidden one. It is never quoted to a model."""
    process: str = ""
    """The guard's, once it has saved a checkpoint."""
    attempts: list[AttemptRecord] = []
    kept_tokens: int = 0
    """Thought tokens that were carried past a cut, and so not generated again."""
    delivered_tokens: int = 0
    """The output that the client was left with, and was told of."""
    bad_frames: int = 0
    repeated: bool = False
    """It failed at once: a copy of a request that had just been given up, or part of a run that had been stopped."""
    tools: list[str] = []
    """The names of the tools that the delivered reply called."""
    thought: str = ""
    """Every attempt's, in order. The journal keeps it only for a troubled turn."""
    settings: dict[str, object] = {}
    """The settings in force, for a troubled turn."""

    @property
    def verdict(self) -> Verdict:
        """What first went wrong, or else the verdict on the reply."""
        judged = [attempt.verdict for attempt in self.attempts if attempt.verdict is not Verdict.UNKNOWN]
        return judged[0] if judged else Verdict.UNKNOWN

    @property
    def is_running(self) -> bool:
        """An unfinished turn whose guard is gone was killed with it."""
        return self.outcome is Outcome.UNFINISHED and bool(self.process) and system.is_running(self.process)

    @property
    def billed_tokens(self) -> int:
        return sum(attempt.output_tokens for attempt in self.attempts)

    @property
    def outgrew_cap(self) -> bool:
        """It passed only because the guard had raised the cap."""
        last = self.attempts[-1] if self.outcome is Outcome.PASSED and self.attempts else None
        return bool(last and self.cap and last.cap and last.output_tokens > self.cap != last.cap)

    @property
    def judged_faulty(self) -> bool:
        return self.verdict not in (Verdict.ANSWERED, Verdict.REFUSED, Verdict.UNKNOWN)

    @property
    def troubled(self) -> bool:
        has_thought = any(attempt.thought_characters for attempt in self.attempts)
        if not self.judged_faulty:
            return self.outcome is Outcome.UNFINISHED or (
                self.outcome in (Outcome.ABANDONED, Outcome.FAILED) and has_thought
            )
        is_probe = self.cap is not None and self.cap < STAY_OUT_CAP  # such a request expects to be cut
        return has_thought or not is_probe


def resume_command(cut_id: str, label: str = "") -> str:
    """With the harness's own command left to the user, since that can hold a key."""
    labelled = f" {shlex.quote(f'--label={label}')}" if label else ""
    return f"midthought run --resume {cut_id}{labelled} -- COMMAND"
