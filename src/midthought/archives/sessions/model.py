"""What a reader makes of a file."""

import zlib
from enum import StrEnum

import msgspec

from midthought.archives.sessions.actions import Action, changes_files
from midthought.archives.sessions.outcome import Fault
from midthought.base.wording import number
from midthought.core.turn import Turn
from midthought.core.verdict import Verdict, stands_in

_CUTS = frozenset(
    (Verdict.CUT_DRAFT, Verdict.LOOP, Verdict.CUT_CALL, Verdict.LEAKED_CALL, Verdict.CUT_TEXT, Verdict.SILENT)
)


class Wall(StrEnum):
    CAP = "cap"
    WINDOW = "window"


class Limit(msgspec.Struct, frozen=True):
    """A cap or a window, and how we know it."""

    tokens: int
    source: str
    """`recorded`, `given` or `inferred`."""


class Damage(msgspec.Struct):
    """The records that had to be skipped."""

    records: int = 0
    first_reason: str = ""
    replies_before_last: int = 0

    def add(self, reason: object, replies_before: int) -> None:
        self.records += 1
        self.replies_before_last = replies_before
        self.first_reason = self.first_reason or str(reason)[:200]


class Reply(Turn, kw_only=True):
    """A turn as a file recorded it, with the judge's verdict."""

    id: str = ""
    model: str = ""
    started: float | None = None
    """Seconds since the epoch, as is `ended`."""
    ended: float | None = None
    seconds: float | None = None
    cap: int | None = None
    """The cap that was in force, if it is known."""
    actions: list[Action] = msgspec.field(default_factory=list)
    """The calls that change files, with their outcome."""
    error: str = ""
    """What the harness recorded in place of an ending."""
    generated: bool = True
    """False for a request that failed before the model said anything. That is not a turn."""
    unfinished: bool = False
    """The file ends inside this reply: the run was killed, or is still going."""
    side: bool = False
    """A title or a summary."""
    verdict: Verdict = Verdict.UNKNOWN
    wall: Wall | None = None
    """The limit that ended the reply."""
    lost_tokens: int | None = 0
    inexact: bool = False
    """Its token counts are estimates, or leave out attempts that the harness never saw."""
    given_up: Verdict | None = None
    """The cause for which the guard gave the turn up."""
    told_tokens: int | None = None
    """Only the journal has this: the size that the harness was told of."""
    delivered: bool | None = None
    """Only the journal has this: whether the harness got something usable, by a rescue or otherwise."""
    cut_short: bool = False
    """Only the journal has this: what the harness got was text with a length stop."""
    may_be_done: bool = False
    """Only the journal has this: see `Fault`."""
    released: bool = False

    def release(self) -> None:
        """Lets its content go. A watch can last for days, and a reader holds every reply."""
        self.released, self.thought, self.text, self.actions = True, "", self.text.strip()[:1], []
        for call in self.calls:
            call.arguments = ""

    @property
    def is_cut(self) -> bool:
        """Whether something went wrong that is worth opening."""
        return bool(self.wall) or self.verdict in _CUTS or (self.verdict is Verdict.DROPPED and bool(self.thought))

    @property
    def has_content(self) -> bool:
        """Whether it holds a call, whole or not, or text that is more than a copy of the thought."""
        return bool(self.calls) or (bool(self.text.strip()) and not stands_in(self.text, self.thought))

    @property
    def usable(self) -> bool:
        """Whether the harness got text or a whole call. Text that the cap cut short is still text."""
        if self.delivered is not None:
            return self.delivered
        if self.verdict in (Verdict.UNKNOWN, Verdict.REFUSED):
            return self.has_content
        return self.verdict in (Verdict.ANSWERED, Verdict.CUT_TEXT)

    @property
    def fault(self) -> Fault | None:
        cut_short = self.cut_short if self.delivered is not None else self.verdict is Verdict.CUT_TEXT
        if self.usable and not cut_short:
            return None
        verdict = Verdict.CUT_TEXT if cut_short else self.verdict
        is_cut = self.wall is Wall.CAP or verdict is Verdict.LOOP
        return Fault(verdict, self.model, self.ended or self.started or 0, is_cut, self.may_be_done)


class Session(msgspec.Struct, kw_only=True):
    """One agent's replies, in order."""

    harness: str
    format: str
    id: str = ""
    parent: str = ""
    """For a delegated task, the id of the session that delegated it."""
    file: str = ""
    source: str = ""
    """The file or, for a member of an archive, `archive.tar/member`."""
    directory: str | None = None
    """Where the agent worked."""
    replies: list[Reply] = []
    cap: Limit | None = None
    window: Limit | None = None
    waiting: bool = False
    """The file ends on a prompt or a tool's result, with no reply to it."""
    textless: bool = False
    """A server's log: it has sizes, and none of the model's words."""
    judged: bool = False
    """The verdicts came with the file."""
    shows_writes: bool = True
    """False where a session with no write in it may still have done its work."""
    damage: Damage = msgspec.field(default_factory=Damage)

    @property
    def killed(self) -> bool:
        """Whether the file ends in the middle of a reply. A run that is still going looks the same."""
        return self.waiting or bool(self.replies and self.replies[-1].unfinished)

    @property
    def ends_damaged(self) -> bool:
        """Whether a record after the last reply could not be read. It may have been the last turn."""
        return bool(self.damage.records) and self.damage.replies_before_last >= len(self.replies)

    def writes(self, start: int = 0) -> list[Action]:
        """The file-changing calls that succeeded, from reply number `start` on."""
        return [
            action
            for reply in self.replies[start:]
            for action in reply.actions
            if not action.failed
            and (action.result is not None or reply is not self.replies[-1])
            and changes_files(action.name, action.arguments)
        ]

    def recovered_from(self, position: int) -> bool:
        """Whether the guard rescued that reply, or a later one was usable."""
        later = (self.replies[number] for number in range(len(self.replies) - 1, position, -1))
        return bool(self.replies[position].delivered) or any(reply.usable and not reply.side for reply in later)

    def after(self, position: int) -> str:
        """What the harness did after that reply, in a few words."""
        if position + 1 == len(self.replies):
            return "the file ends with no further reply" if self.killed else "the session ended there"
        following = self.replies[position + 1]
        if following.side:
            return "the harness asked for a summary"
        if following.usable and following.calls and following.verdict is not Verdict.CUT_CALL:
            return f"the next turn called {', '.join(dict.fromkeys(call.name or 'a tool' for call in following.calls))}"
        return "another request followed" if self.textless else f"in the next turn, {following.verdict.meaning}"

    def cut_id(self, reply: Reply) -> str:
        """Eight characters that stay the same when the file is moved, packed, exported or continued."""
        if self.judged:
            return reply.id
        name = f"{self.harness} {self.id} {reply.id} {reply.output_tokens} {'' if reply.calls else reply.thought}"
        return f"{zlib.crc32(name.encode(errors='replace')):08x}"


class Unread(msgspec.Struct, frozen=True):
    """A file that was not counted, or was counted only in part."""

    source: str
    reason: str
    suspect: bool = True
    """False for a file in a folder or an archive that shows no sign of being a session, such as source code."""


class OwnReport(Unread, frozen=True):
    """A file that `run --report` wrote. It holds nothing to count, so a scan passes over it."""


def token_count(tokens: float | None, inexact: bool) -> str:
    return f"~{number(tokens)}" if tokens and inexact else number(tokens)


def kind_of_cut(verdict: Verdict, wall: Wall | None) -> str:
    """A server's log shows that the cap was hit, but not in what."""
    return "cap hit" if verdict is Verdict.UNKNOWN and wall is Wall.CAP else verdict
