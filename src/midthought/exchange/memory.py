"""What outlives a turn, for one model on one protocol and upstream. Losing it costs at most a refused request."""

import hashlib
import math
from typing import Any

import msgspec
from cachetools import LRUCache

from midthought.jsonio import Json
from midthought.policy.refusals import RequestEdit, Retreat
from midthought.policy.steps import Step
from midthought.reading.reply import ReplyReading
from midthought.record import Role
from midthought.turn import Ending, estimate_tokens
from midthought.verdict import Verdict

GIVE_UP_SECONDS = 30
_GUESS_SECONDS = 600
"""How long to go without something that a refusal did not name. The refusal may have had another cause."""
_LEAST_TELLING_PREFILL = 64
_MOST_CALLERS = 4_096


class Caller(msgspec.Struct, frozen=True, kw_only=True):
    """Who is asking, as far as a request shows. It holds credentials and session ids only as hashes."""

    identity: str = ""
    """Differs between keys, sessions, delegates and labels."""
    conversation: str = ""
    """Stays the same through a compaction. With no session id, the system prompt tells agents apart."""
    session: str = ""
    label: str = ""
    role: Role = Role.MAIN
    wants_full_length: bool = False


class Lessons(msgspec.Struct, frozen=True, kw_only=True):
    was_cut: bool = False
    max_cap: int | None = None
    window: int | None = None
    refused: frozenset[RequestEdit] = frozenset()
    failed_prefills: frozenset[Step] = frozenset()
    signs: bool = False
    opens_thought: bool | None = None
    """True once a thought has come inline with no opening tag; False once one has come in any other way."""


class Memory:
    def __init__(self) -> None:
        self._lessons: dict[str | RequestEdit | Step, tuple[Any, float]] = {}
        self._give_ups: LRUCache[tuple[str, int], tuple[float, str, Json]] = LRUCache(_MOST_CALLERS)
        self._overflowed: LRUCache[str, tuple[str, int]] = LRUCache(_MOST_CALLERS)
        self._summaries = 0
        self._prompts: LRUCache[str, tuple[int, int]] = LRUCache(_MOST_CALLERS)

    # The model and its server

    def lessons(self, now: float) -> Lessons:
        live = {name: value for name, (value, until) in self._lessons.items() if now < until}
        return Lessons(
            refused=frozenset(name for name in live if isinstance(name, RequestEdit)),
            failed_prefills=frozenset(name for name in live if isinstance(name, Step)),
            **{name: value for name, value in live.items() if type(name) is str},
        )

    def learn_where_thoughts_come(self, reply: ReplyReading, now: float) -> None:
        if reply.has_own_thought and not reply.reader.prefilled:
            self._learn("opens_thought", reply.unopened, now)

    def learn_from_reply(self, reply: ReplyReading, verdict: Verdict, small: bool, now: float) -> None:
        if verdict in (Verdict.CUT_DRAFT, Verdict.CUT_CALL, Verdict.CUT_TEXT) and not small and reply.halted is None:
            self._learn("was_cut", True, now)
        if reply.signed or (reply.thought and reply.reader.ending is Ending.STOP):
            self._learn("signs", reply.signed, now)

    def learn_from_retreat(self, retreat: Retreat, now: float) -> None:
        """The server took the request, so what we last took back was the cause."""
        for edit in retreat.suspects:
            self._learn(edit, True, now, math.inf if retreat.was_named else _GUESS_SECONDS)
        if retreat.named_cap:
            self._learn("max_cap", retreat.named_cap, now)

    def learn_window(self, tokens: int, now: float) -> None:
        self._learn("window", tokens, now)

    def learn_failed_prefill(self, step: Step, now: float) -> None:
        self._learn(step.ability, True, now)

    def check_prefill(self, step: Step, prefill: str, first_prompt: int | None, prompt: int | None, now: float) -> None:
        """A server that ignores a prefill still answers 200, but its prompt has not grown."""
        size = estimate_tokens(len(prefill))
        if first_prompt and prompt and size >= _LEAST_TELLING_PREFILL and 0 <= prompt - first_prompt < size // 8:
            self.learn_failed_prefill(step, now)

    def _learn(self, name: str | RequestEdit | Step, value: object, now: float, seconds: float = math.inf) -> None:
        self._lessons[name] = (value, now + seconds)

    # Its callers

    def note_give_up(self, caller: Caller, body: bytes, error: Json, now: float) -> None:
        self._give_ups[caller.identity, len(body)] = (now, digest(body), error)

    def recent_give_up(self, caller: Caller, body: bytes, now: float) -> Json | None:
        """The length is part of the key so that an ordinary request is never hashed."""
        found = self._give_ups.get((caller.identity, len(body)))
        return found[2] if found and now - found[0] < GIVE_UP_SECONDS and found[1] == digest(body) else None

    def overflowed_before(self, caller: Caller, body: bytes) -> bool:
        before = self._overflowed.get(caller.conversation)
        # Agents with no session id can look alike, so it takes the same request again, or a summary in between.
        return before is not None and bool(caller.session or before[0] == digest(body) or before[1] != self._summaries)

    def note_overflow(self, caller: Caller, body: bytes) -> None:
        self._overflowed[caller.conversation] = (digest(body), self._summaries)

    def note_fit(self, caller: Caller) -> None:
        if caller.role is Role.SIDE:
            self._summaries += 1
        else:
            self._overflowed.pop(caller.conversation, None)

    def note_prompt(self, caller: Caller, body: bytes, tokens: int) -> None:
        self._prompts[caller.identity] = (len(body), tokens)

    def least_prompt(self, caller: Caller, body: bytes) -> int:
        """An agent's prompt only grows, so its last one is a floor for a request that is no smaller."""
        size, tokens = self._prompts.get(caller.identity, (0, 0))
        return tokens if len(body) >= size else 0


def digest(*parts: str | bytes) -> str:
    encoded = [part if isinstance(part, bytes) else part.encode(errors="surrogatepass") for part in parts]
    return hashlib.blake2b(b"\0".join(encoded), digest_size=8).hexdigest()
