"""The running totals of one run."""

import time

import msgspec

from midthought.archives.sessions.formats.journal import reply_of
from midthought.archives.sessions.outcome import Fault
from midthought.base.wording import counted
from midthought.core.drafts import holds_code
from midthought.core.record import Outcome, Role, TurnRecord, resume_command
from midthought.core.verdict import Verdict


class RunTotals(msgspec.Struct):
    requests: int = 0
    """Everything that reached the guard, turn or not."""
    last_asked: float = 0
    """When a turn was last asked for. A request that could not be read leaves no record."""
    last_started: float = 0
    turns: int = 0
    rescues: int = 0
    outgrew_cap: int = 0
    output_tokens: int = 0
    kept_tokens: int = 0
    give_ups: int = 0
    lost_to_loops: int = 0
    last_gave_up_on_loop: bool = False
    may_have_acted: bool = False
    """It has called a tool, or its harness needs none."""
    offers_no_tools: bool = False
    """Its main turns may look like side turns."""
    resumed_from: str | None = None
    """The first thought that a turn went on from."""
    last_turns: dict[Role, TurnRecord] = {}
    last_give_up: TurnRecord | None = None
    last_cut: Fault | None = None

    def count_request(self, is_turn: bool) -> None:
        self.requests += 1
        if is_turn:
            self.last_asked = time.time()

    def add(self, record: TurnRecord) -> None:
        self.turns += 1
        if record.outcome is Outcome.RESCUED:
            self.rescues += 1
        if record.outgrew_cap:
            self.outgrew_cap += 1
        self.output_tokens += record.billed_tokens
        self.kept_tokens += record.kept_tokens
        if record.outcome is Outcome.GAVE_UP:
            self._add_give_up(record)
        self.resumed_from = self.resumed_from or record.carried_from or None
        self.may_have_acted |= bool(record.tools)
        self.last_started = max(self.last_started, record.started)
        last = self.last_turns.get(record.role)
        is_copy = record.repeated and last is not None and not last.outcome.usable  # only the original has the cause
        if last is None or (record.started >= last.started and not is_copy):  # a hang-up can be seen after its retry
            self.last_turns[record.role] = record
        if record.role is not Role.SIDE and (fault := reply_of(record).fault) and fault.is_cut:
            self.last_cut = fault

    def _add_give_up(self, record: TurnRecord) -> None:
        self.give_ups += 1
        if not record.repeated:  # a repeat is lost to whatever the original was
            self.last_gave_up_on_loop = any(attempt.verdict is Verdict.LOOP for attempt in record.attempts)
        if self.last_gave_up_on_loop:
            self.lost_to_loops += 1
        if record.thought:
            self.last_give_up = record

    @property
    def last_turn(self) -> TurnRecord | None:
        """The main agent's last turn."""
        return self.last_turns.get(Role.MAIN) or (self.last_turns.get(Role.SIDE) if self.offers_no_tools else None)

    @property
    def lost_thought(self) -> TurnRecord | None:
        """The turn whose thought the run ended on or, failing that, the last that it gave up."""
        last = self.last_turn
        return last if last and last.troubled and last.thought and not last.outcome.usable else self.last_give_up

    def pointer_to_thought(self) -> str:
        if (lost := self.lost_thought) is None:
            return ""
        resume = "" if lost.sealed else f", and `{resume_command(lost.id, lost.label)}` goes on from it"
        pointer = f"`midthought show {lost.id}` prints the lost thought{resume}."
        if holds_code(lost.thought):
            pointer += f" It holds code: `midthought salvage {lost.id}` rebuilds a patch."
        return pointer

    def __str__(self) -> str:
        figures = [counted(self.turns, "turn"), counted(self.rescues, "rescue")]
        if self.outgrew_cap:
            figures.append(f"{counted(self.outgrew_cap, 'cut')} avoided by a larger cap")
        kept = f"{counted(self.kept_tokens, 'thought token')} kept"
        return ", ".join((*figures, kept, counted(self.give_ups, "give-up")))
