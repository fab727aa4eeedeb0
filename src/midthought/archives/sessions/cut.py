"""One troubled turn, with what a person needs to judge it or to salvage it."""

import re
from itertools import accumulate
from pathlib import Path

import msgspec

from midthought.archives.sessions.actions import written_paths
from midthought.archives.sessions.model import Limit, Reply, Session
from midthought.core.record import TurnRecord
from midthought.core.verdict import Verdict

_ESCAPES = {"n": "\n", "t": "\t", '"': '"'}


class Cut(msgspec.Struct, kw_only=True):
    id: str
    reply: Reply
    harness: str
    session: str
    source: str
    directory: str | None = None
    """Where the agent worked, on the machine where it ran."""
    window: Limit | None = None
    cap_source: str = ""
    number: int = 0
    """The turn's place in its session, from 1."""
    recovered: bool = False
    """A later turn produced something usable, or the guard rescued this one."""
    afterwards: str = ""
    """What the harness did next."""
    written_after: list[str] = []
    """The files that the session wrote after the cut, as its calls spelled them. Unknown for the journal."""
    record: TurnRecord | None = None
    """For a turn in the journal."""

    @property
    def thought(self) -> str:
        return self.reply.thought

    @property
    def is_running(self) -> bool:
        """Only the journal can tell."""
        return bool(self.record and self.record.is_running)

    @property
    def can_be_resumed(self) -> bool:
        return bool(self.thought.strip()) and not (self.record and self.record.sealed)

    @property
    def loops(self) -> list[tuple[int, int]]:
        """Where each begins and ends in the thought. The guard can meet more than one in a turn."""
        if self.record is None:
            loop = None if self.reply.has_content else self.reply.loop
            spans = [(loop.onset, len(self.thought))] if loop else []
        else:
            attempts = self.record.attempts
            ends = accumulate(attempt.thought_characters for attempt in attempts)
            spans = [(attempt.loop.onset, end) for attempt, end in zip(attempts, ends, strict=True) if attempt.loop]
        return [(onset, end) for onset, end in spans if onset < end <= len(self.thought)]

    @property
    def text(self) -> str:
        """The journal keeps none."""
        return self.reply.text if self.harness != "journal" and self.reply.text.strip() else ""

    @property
    def loops_in_text(self) -> list[tuple[int, int]]:
        loop = self.reply.loop if self.reply.has_content else None
        return [(loop.onset, len(self.text))] if loop and loop.onset < len(self.text) else []

    @property
    def cut_call(self) -> str:
        """The call in which the reply ended, as far as the file kept it, with its line breaks spelled out."""
        call = self.reply.calls[-1] if self.reply.calls and self.verdict is Verdict.CUT_CALL else None
        if call is None or not call.arguments:
            return ""
        return f"{call.name} " + re.sub(r'\\+([nt"])', lambda found: _ESCAPES[found[1]], call.arguments)

    @property
    def verdict(self) -> Verdict:
        return self.reply.verdict


def cut_of(session: Session, position: int) -> Cut:
    reply = session.replies[position]
    paths = [path for action in session.writes(position + 1) for path in written_paths(action)]
    stated = session.cap and (session.cap.tokens == reply.cap or session.cap.source == "recorded")
    return Cut(
        id=session.cut_id(reply),
        reply=reply,
        harness=session.harness,
        session=session.id,
        source=session.source if session.source == "-" else str(Path(session.source).resolve()),
        directory=session.directory,
        window=session.window,
        cap_source=session.cap.source if session.cap and stated else "inferred",
        number=position + 1,
        recovered=session.recovered_from(position),
        afterwards=session.after(position),
        written_after=list(dict.fromkeys(paths)),
    )
