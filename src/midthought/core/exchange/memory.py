"""What outlives a turn, for one model on one protocol and upstream. Losing it costs at most a refused request."""

import hashlib
import threading
from typing import Any

import msgspec
from cachetools import LRUCache

from midthought.base.jsonio import Json
from midthought.core.policy.refusals import RequestEdit, Rollback
from midthought.core.policy.steps import Step
from midthought.core.reading.reply import ReplyReading
from midthought.core.record import Role
from midthought.core.turn import Ending, estimate_tokens
from midthought.core.verdict import Verdict

GIVE_UP_SECONDS = 30
_LESSON_SECONDS = 3_600
_GUESS_SECONDS = 600
"""How long to go without an edit that was refused twice, by errors that did not name it."""
_LEAST_MEASURABLE_PREFILL = 64
_MOST_CALLERS = 4_096
_ONE_CALLERS_OWN = frozenset({RequestEdit.NOTES, RequestEdit.HISTORY, RequestEdit.SMALLER_CAP, RequestEdit.REMINDER})


Ended = Json | tuple[int, bytes]
"""A give-up's error, or the status and body of one that could not be delivered as such."""


class Caller(msgspec.Struct, frozen=True, kw_only=True):
    """Who is asking, as far as a request shows. It holds credentials and session ids only as hashes."""

    identity: str = ""
    """Differs between keys, sessions, delegates and labels."""
    credentials: str = ""
    """Their hash, which is the same in every process. It is stored only inside a keyed one."""
    session: str = ""
    label: str = ""
    role: Role = Role.MAIN
    is_one_agent: bool = False
    """Requests with this identity come from one conversation. Otherwise many agents may share it."""
    retries: int = 0
    """How often its SDK says that it has sent this request before."""
    read_timeout: float | None = None
    """How long its SDK says that it will wait for the next byte."""
    wants_full_length: bool = False
    needs_events: bool = False
    delta_patience: float | None = None
    give_up_status: int = 400


class Lessons(msgspec.Struct, frozen=True, kw_only=True):
    was_cut: bool = False
    max_cap: int | None = None
    window: int | None = None
    refused: frozenset[RequestEdit] = frozenset()
    failed_prefills: frozenset[Step] = frozenset()
    signs: bool = False
    shows_thought: bool = False
    unopened_closer: str | None = None
    """The closing marker, if thoughts come inline with no opening one. Empty if they come in any other way."""
    closes_inline: bool = False
    """A thought has come in the text between both its markers, so no parser there drops the closing one."""


class Memory:
    """The only writer of lessons. Each one expires, and each comes from evidence of its own cause."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # the library's callers share one guard between threads
        self._lessons: dict[str | RequestEdit | Step, tuple[Any, float]] = {}
        self._last_closer = ""
        self._suspected: dict[RequestEdit, float] = {}
        self._give_ups: LRUCache[tuple[str, int], tuple[float, str, Ended]] = LRUCache(_MOST_CALLERS)
        self._overflowed: LRUCache[str, str] = LRUCache(_MOST_CALLERS)

    # The model and its server

    def lessons(self, now: float) -> Lessons:
        with self._lock:
            live = {name: value for name, (value, until) in self._lessons.items() if now < until}
        return Lessons(
            refused=frozenset(name for name in live if isinstance(name, RequestEdit)),
            failed_prefills=frozenset(name for name in live if isinstance(name, Step)),
            **{name: value for name, value in live.items() if type(name) is str},
        )

    def learn_where_thoughts_come(self, reply: ReplyReading, now: float) -> None:
        """Learns how this server marks a thought.

        A closing marker with no opening one may be a quotation, so it takes two replies in a row.
        """
        has_answer = reply.reader.ending is Ending.STOP and any(piece.strip() for piece in reply.text)
        if not (reply.has_own_thought or has_answer or reply.calls):
            return
        if reply.inline.opener and not reply.inline.closer and not reply.has_own_thought:
            self._learn("closes_inline", True, now)
        closer = "" if reply.has_own_thought else reply.stray_closer
        if (closer and closer == self._last_closer) or (not closer and (reply.has_own_thought or reply.inline.seen)):
            self._learn("unopened_closer", closer, now)
        elif not closer and self._last_closer:
            self._learn("unopened_closer", None, now)
        self._last_closer = closer

    def learn_from_reply(self, reply: ReplyReading, verdict: Verdict, small: bool, now: float) -> None:
        if verdict in (Verdict.CUT_DRAFT, Verdict.CUT_CALL, Verdict.CUT_TEXT) and not small and reply.halted is None:
            self._learn("was_cut", True, now)
        size = (reply.reader.input_tokens or 0) + (reply.reader.output_tokens or 0)
        if size > (self.lessons(now).window or size):  # it was one provider's, or one key's
            self._learn("window", None, now)
        if (signs := reply.signed or reply.is_summarised) or (reply.thought and reply.reader.ending is Ending.STOP):
            self._learn("signs", signs, now)
        if (is_whole := reply.shows_whole_thought) is not None:
            self._learn("shows_thought", is_whole, now)

    def learn_from_rollback(self, rollback: Rollback, now: float) -> None:
        """The server took the request, so what we last took back was the cause, unless the error was a passing one."""
        for edit in rollback.suspects - _ONE_CALLERS_OWN:
            if rollback.was_named or now < self._suspected.get(edit, now):
                self._learn(edit, True, now, _LESSON_SECONDS if rollback.was_named else _GUESS_SECONDS)
            self._suspected[edit] = now + _GUESS_SECONDS
        if rollback.named_cap and not rollback.cap_is_callers:
            self._learn("max_cap", rollback.named_cap, now)
        if rollback.checks_signatures:
            self._learn("signs", True, now)

    def doubt_edits(self, edits: frozenset[RequestEdit], now: float) -> None:
        """Leaves these edits out for a while.

        A turn has failed with no chance to take these back, so the client's retry goes without them.
        """
        for edit in edits - _ONE_CALLERS_OWN:
            self._learn(edit, True, now, _GUESS_SECONDS)

    def learn_window(self, tokens: int, now: float) -> None:
        self._learn("window", tokens, now)

    def learn_failed_prefill(self, step: Step, now: float) -> None:
        self._learn(step.ability, True, now)

    def check_prefill(self, step: Step, prefill: str, first_prompt: int | None, prompt: int | None, now: float) -> None:
        """Learns whether the prefill was ignored.

        A server that ignores a prefill still answers 200, but its prompt has not grown.
        """
        size = estimate_tokens(len(prefill))
        if first_prompt and prompt and size >= _LEAST_MEASURABLE_PREFILL and 0 <= prompt - first_prompt < size // 8:
            self.learn_failed_prefill(step, now)

    def _learn(
        self, name: str | RequestEdit | Step, value: object, now: float, seconds: float = _LESSON_SECONDS
    ) -> None:
        with self._lock:
            self._lessons[name] = (value, now + seconds)

    # Its callers. Agents with no session id can look alike, so only what is evidently a retry counts as one.

    def note_give_up(self, caller: Caller, body: bytes, error: Ended, now: float) -> None:
        with self._lock:
            self._give_ups[caller.identity, len(body)] = (now, digest(body), error)

    def recent_give_up(self, caller: Caller, body: bytes, now: float) -> Ended | None:
        """The error that ended this same request just now.

        The length is part of the key so that an ordinary request is never hashed.
        """
        with self._lock:
            found = self._give_ups.get((caller.identity, len(body))) if caller.is_one_agent or caller.retries else None
        return found[2] if found and now - found[0] < GIVE_UP_SECONDS and found[1] == digest(body) else None

    def overflowed_before(self, caller: Caller, body: bytes) -> bool:
        with self._lock:
            before = self._overflowed.get(caller.identity) if caller.role is not Role.SIDE else None
        return before is not None and (caller.is_one_agent or (caller.retries > 0 and before == digest(body)))

    def note_ending(self, caller: Caller, body: bytes, overflowed: bool) -> None:
        """Notes whether the caller's turn overflowed.

        A summary between two overflows is the compaction, so it does not count as a turn that fitted.
        """
        if caller.role is Role.SIDE:
            return
        with self._lock:
            if overflowed:
                self._overflowed[caller.identity] = digest(body)
            else:
                self._overflowed.pop(caller.identity, None)


def digest(*parts: str | bytes) -> str:
    encoded = [part if isinstance(part, bytes) else part.encode(errors="surrogatepass") for part in parts]
    return hashlib.blake2b(b"\0".join(encoded), digest_size=8).hexdigest()
