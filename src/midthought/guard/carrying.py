"""Keeps an interrupted turn's thought for the request that goes on with it, and for no other."""

import hashlib
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property

import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from midthought import jsonio, system
from midthought.exchange.commands import Context
from midthought.exchange.progress import Carried, Progress
from midthought.journal.unfinished import Row, hash_key
from midthought.journal.writer import Journal
from midthought.record import Role
from midthought.wire.said import Saying, Voice, sayings

_RETRY_SECONDS = 300
"""How soon an SDK's retry must come. With no session id, a later one may be another agent's."""
_MOST_CALLERS = 1_024
_MOST_FOR_A_CALLER = 64


class Inherited(msgspec.Struct, frozen=True):
    """A lost thought that the user has named, for a run's first main turn."""

    source: str
    thought: str
    may_be_quoted: bool
    """It is the user's own text, so even a service that hides its thoughts may be given it."""


class _Kept(msgspec.Struct, frozen=True):
    """A row that this process has in hand."""

    row: Row
    rest: str
    at: float
    retries: int
    written: Future[bool] | None


class Conversation:
    """One request, as the hashes by which its turn is found again. They are worked out only when needed."""

    def __init__(self, context: Context, key: bytes) -> None:
        self.context = context
        self._key = key

    @cached_property
    def caller(self) -> str:
        """With a session id it is the same in every process. A label may change from one run to the next."""
        context, caller = self.context, self.context.caller
        who = caller.session + caller.credentials if caller.session else caller.identity
        return self._hash([context.upstream, context.request.model, caller.role, who])

    @cached_property
    def sayings(self) -> list[Saying]:
        return sayings(self.context.request)

    @cached_property
    def said(self) -> str:
        return self.hash_of(self.sayings)

    def hash_of(self, said: list[Saying]) -> str:
        request = self.context.request
        # With no tools, only the system text tells a title from the task that it is for.
        prompt = "" if self.context.caller.role is not Role.SIDE else jsonio.dumps(request.system).decode()
        return self._hash([prompt, *(part for each in said for part in (each.voice, each.text))])

    def _hash(self, parts: Sequence[str]) -> str:
        return hashlib.sha256(self._key + "\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:32]


class Carrier:
    def __init__(self, journal: Journal, inherited: Inherited | None, one_agent: bool) -> None:
        self._journal = journal
        self._key = hash_key(journal.path)
        self._inherited = inherited
        self._one_agent = one_agent
        self._kept: LRUCache[str, list[_Kept]] = LRUCache(_MOST_CALLERS)
        self._lock = threading.Lock()

    def conversation(self, context: Context) -> Conversation:
        return Conversation(context, self._key)

    def take(self, conversation: Conversation) -> Carried | None:
        """The thought that this request goes on with. Nobody else will get it."""
        caller = conversation.context.caller
        if not (self._inherited or self._kept or caller.session):
            return None
        with self._lock:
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
        written = self._journal.write_unfinished(row) if caller.session else None
        with self._lock:
            others = self._kept.get(row.caller, [])[: _MOST_FOR_A_CALLER - 1]
            self._kept[row.caller] = [_Kept(row, rest, time.monotonic(), caller.retries, written), *others]

    def _row(self, conversation: Conversation, turn: str, progress: Progress, start: int, owner: str) -> Row:
        said = conversation.sayings
        size = (len(said), len(said[-1].text) if said else 0)
        return Row(turn, conversation.caller, conversation.said, *size, owner, start, jsonio.dumps(progress))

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
            is_retry = caller.is_one_agent or (
                caller.retries > kept.retries and time.monotonic() - kept.at < _RETRY_SECONDS
            )
            place = None if found else _place_in(conversation, kept.row)
            if place is None:
                left.append(kept)
            elif is_retry or place < len(conversation.sayings):
                found = _carried(kept.row, kept.rest, conversation, place)
                self._journal.erase_unfinished(kept.row.turn)
            # The same conversation, and no retry: a repeat has begun, and its own retry must not inherit this.
        if left:
            self._kept[conversation.caller] = left
        return found

    def _take_stored(self, conversation: Conversation) -> Carried | None:
        for row in self._journal.unfinished.of(conversation.caller) if conversation.context.caller.session else ():
            if row.owner and system.is_running(row.owner):
                continue
            place = _place_in(conversation, row)
            if place is not None and (rest := self._journal.unfinished.claim(row)) is not None:
                return _carried(row, rest, conversation, place)
        return None


def _place_in(conversation: Conversation, row: Row) -> int | None:
    """Where the user's new message is, or the conversation's end if it is just the row's. None if it is another."""
    said, is_one_agent = conversation.sayings, conversation.context.caller.is_one_agent
    earlier, added = said[: row.sayings], said[row.sayings :]
    # Esc can put the user's message back into the editor, where they add to it.
    if is_one_agent and earlier and earlier[-1].voice is Voice.USER and len(earlier[-1].text) > row.last_length:
        added = [earlier[-1], *added]
        earlier[-1] = replace(earlier[-1], text=earlier[-1].text[: row.last_length])
    # A harness may leave a stub for the lost reply. With no session id, that could be another agent's real reply.
    allowed = (Voice.USER, Voice.ASSISTANT) if is_one_agent else (Voice.USER,)
    is_go_on = bool(added) and added[-1].voice is Voice.USER and all(each.voice in allowed for each in added)
    if len(earlier) < row.sayings or (added and not is_go_on) or conversation.hash_of(earlier) != row.said:
        return None
    return len(said) - 1 if is_go_on else len(said)


def _carried(row: Row, rest: str, conversation: Conversation, place: int) -> Carried | None:
    try:
        progress = msgspec.convert(jsonio.loads(row.progress), Progress).carried(rest)
    except ValueError:  # damaged, or written by a newer midthought
        return None
    return Carried(row.turn, progress if place == len(conversation.sayings) else progress.as_notes(place))
