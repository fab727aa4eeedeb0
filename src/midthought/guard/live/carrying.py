"""Keeps an interrupted turn's thought for the request that goes on with it, and for no other."""

import hashlib
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from enum import Enum
from functools import cached_property

import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from midthought.archives.journal.unfinished import Row, hash_key
from midthought.archives.journal.writer import Journal
from midthought.base import jsonio, system
from midthought.core.exchange.commands import Context
from midthought.core.exchange.progress import Carried, Progress
from midthought.core.record import Role
from midthought.core.wire.said import Saying, Voice, sayings

_RETRY_SECONDS = 300
"""How soon a caller with no session id must go on. A later request may be another agent's."""
_FIRST_SAYINGS, _LAST_SAYINGS = 4, 12
_LONGEST_STUB = 64
_MOST_CALLERS = 1_024
_MOST_FOR_A_CALLER = 64


class Inherited(msgspec.Struct, frozen=True):
    """A lost thought that the user has named, for a run's first main turn."""

    source: str
    thought: str
    may_be_quoted: bool
    """It is the user's own text, so even a service that hides its thoughts may be given it."""


class _Match(Enum):
    AGAIN = "the same conversation"
    GO_ON = "the same, and then more from the user"


class _Interrupted(msgspec.Struct, frozen=True):
    """A row that this process has in hand."""

    row: Row
    rest: str
    at: float
    retries: int
    request: str
    """The hash of its bytes, if nothing else tells its caller from others."""
    written: Future[bool] | None


class Conversation:
    """One request, as the hashes by which its turn is found again. They are worked out only when needed."""

    def __init__(self, context: Context, key: bytes) -> None:
        self.context = context
        self.token = object()
        self._key = key

    @cached_property
    def caller(self) -> str:
        """The hash of who is asking.

        With a session id it is the same in every process. A label may change from one run to the next.
        """
        context, caller = self.context, self.context.caller
        who = caller.session + caller.credentials if caller.session else caller.identity
        return self._hash([context.upstream, context.request.model, caller.role, who])

    @cached_property
    def sayings(self) -> list[Saying]:
        return sayings(self.context.request)

    @cached_property
    def said(self) -> str:
        return self.hash_of(self.sayings)

    @cached_property
    def exactly(self) -> str:
        return "" if self.context.caller.is_one_agent else hashlib.sha256(self.context.request.body).hexdigest()

    def hash_of(self, said: list[Saying]) -> str:
        request, caller = self.context.request, self.context.caller
        # Only the system text tells a title from the task that it is for, or one unnamed agent from another.
        prompt = "" if caller.is_one_agent and caller.role is not Role.SIDE else jsonio.dumps(request.system).decode()
        ends = [*said[:_FIRST_SAYINGS], *said[_FIRST_SAYINGS:][-_LAST_SAYINGS:]]
        return self._hash([prompt, *(part for each in ends for part in (each.voice, each.text))])

    def _hash(self, parts: Sequence[str]) -> str:
        return hashlib.sha256(self._key + "\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:32]


class Carrier:
    def __init__(self, journal: Journal, inherited: Inherited | None, one_agent: bool) -> None:
        self._journal = journal
        self._key = hash_key(journal.path)
        self._inherited = inherited
        self._one_agent = one_agent
        self._kept: LRUCache[str, list[_Interrupted]] = LRUCache(_MOST_CALLERS)
        self._latest: LRUCache[str, object] = LRUCache(_MOST_CALLERS)
        """The token of each session's newest turn."""
        self._lock = threading.Lock()

    def conversation(self, context: Context) -> Conversation:
        return Conversation(context, self._key)

    def take(self, conversation: Conversation) -> Carried | None:
        """The thought that this request goes on with. Nobody else will get it."""
        caller = conversation.context.caller
        if not (self._inherited or self._kept or caller.session):
            return None
        with self._lock:
            if caller.session:
                self._latest[conversation.caller] = conversation.token
            return (
                self._take_inherited(conversation) or self._take_kept(conversation) or self._take_stored(conversation)
            )

    def checkpoint(self, conversation: Conversation, turn: str, progress: Progress, start: int) -> None:
        """Lets another process go on with a running turn, should this one die. That takes a session id."""
        if conversation.context.caller.session:
            self._journal.write_unfinished(self._row(conversation, turn, progress, start, system.process_token()))

    def keep(self, conversation: Conversation, turn: str, progress: Progress, start: int, rest: str) -> None:
        """The turn has been interrupted. `rest` is its thought from `start` on."""
        caller, row = conversation.context.caller, self._row(conversation, turn, progress, start, owner="")
        with self._lock:
            if self._latest.get(row.caller, conversation.token) is not conversation.token:
                return  # the session had moved on before we saw its client leave
        written = self._journal.write_unfinished(row) if caller.session else None
        with self._lock:
            others = self._kept.get(row.caller, [])[: _MOST_FOR_A_CALLER - 1]
            kept = _Interrupted(row, rest, time.monotonic(), caller.retries, conversation.exactly, written)
            self._kept[row.caller] = [kept, *others]

    def _row(self, conversation: Conversation, turn: str, progress: Progress, start: int, owner: str) -> Row:
        last_length = len(conversation.sayings[-1].text) if conversation.sayings else 0
        return Row(turn, conversation.caller, conversation.said, last_length, owner, start, jsonio.dumps(progress))

    def _take_inherited(self, conversation: Conversation) -> Carried | None:
        role, inherited = conversation.context.caller.role, self._inherited
        # A script that offers no tools has only what look like side turns.
        if inherited is None or role is Role.DELEGATE or (role is Role.SIDE and self._one_agent):
            return None
        self._inherited = None
        progress = Progress().carried(inherited.thought)
        progress = replace(progress, tokens=replace(progress.tokens, spent=0))
        return Carried(inherited.source, progress, inherited.may_be_quoted)

    def _take_kept(self, conversation: Conversation) -> Carried | None:
        caller, found, left = conversation.context.caller, None, []
        for kept in self._kept.pop(conversation.caller, ()):
            if kept.written and kept.written.done() and kept.written.result():
                continue  # from now on the journal says whether it has been used
            if not caller.is_one_agent and time.monotonic() - kept.at > _RETRY_SECONDS:
                continue
            is_retry = caller.is_one_agent or caller.retries > kept.retries
            match = None if found else _match(conversation, kept.row)
            if match is None or (match is _Match.AGAIN and kept.request != conversation.exactly):
                left.append(kept)
            elif is_retry or match is _Match.GO_ON:
                found = _carried(kept.row, kept.rest, match)
                self._journal.erase_unfinished(kept.row.turn)
            # The same conversation, and no retry: a repeat has begun, and its own retry must not inherit this.
        if left:
            self._kept[conversation.caller] = left
        return found

    def _take_stored(self, conversation: Conversation) -> Carried | None:
        for row in self._journal.unfinished.of(conversation.caller) if conversation.context.caller.session else ():
            if row.owner and system.is_running(row.owner):
                continue
            match = _match(conversation, row)
            if match and (rest := self._journal.unfinished.claim(row)) is not None:
                return _carried(row, rest, match)
        return None


def _match(conversation: Conversation, row: Row) -> _Match | None:
    said, is_one_agent = conversation.sayings, conversation.context.caller.is_one_agent
    if not said:
        return None
    if len(said[-1].text) == row.last_length and conversation.said == row.said:
        return _Match.AGAIN
    if said[-1].voice is not Voice.USER:
        return None
    # A harness may leave a stub for the lost reply. With no session id, that could be another agent's real reply.
    may_have_stub = is_one_agent
    for end in reversed(range(len(said))):
        last = said[end]
        if is_one_agent and last.voice is Voice.USER:  # Esc can put it back into the editor, where the user adds to it
            last = replace(last, text=last.text[: row.last_length])
        if len(last.text) == row.last_length and conversation.hash_of([*said[:end], last]) == row.said:
            return _Match.GO_ON
        if may_have_stub and last.voice is Voice.ASSISTANT and len(last.text) <= _LONGEST_STUB:
            may_have_stub = False
        elif last.voice is not Voice.USER:
            break
    return None


def _carried(row: Row, rest: str, match: _Match) -> Carried | None:
    try:
        progress = msgspec.convert(jsonio.loads(row.progress), Progress).carried(rest)
    except ValueError:  # damaged, or written by a newer midthought
        return None
    return Carried(row.turn, progress if match is _Match.AGAIN else progress.as_notes())
