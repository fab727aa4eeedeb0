"""Gives the judge what a file leaves out: the cap, the window, and whether the reply ended in a loop."""

from collections import Counter

from midthought.archives.sessions.model import Limit, Reply, Session, Wall
from midthought.core.loops import OutputLoopDetector, final_loop
from midthought.core.turn import Call, Ending, estimate_tokens
from midthought.core.verdict import Verdict, filled_window, hit_cap, is_round, judge, suggests_window
lazy from midthought.core.markup.calls import leaked_call
lazy from midthought.core.markup.thoughts import is_debris
lazy from midthought.core.reading.inline import opening_quoted, split_finished

_SMALLEST_CAP = 256
_NEAR = 64
_CHANCE = 0.01
_LONG_TEXT = 16_384
_SIGNS_OF_MARKUP = ("<", "{", "◁", "[T", "[/T", "to=")
_STOP, _UNLABELLED, _ANSWERED = Ending.STOP, Ending.UNLABELLED, Verdict.ANSWERED  # looking up a member is slow
_KEPT = frozenset((Verdict.ANSWERED, Verdict.CUT_TEXT, Verdict.REFUSED, Verdict.UNKNOWN))


def judge_session(session: Session, cap: int | None = None, window: int | None = None) -> None:
    Judging(cap, window).rule(session, session.replies)


class Judging:
    """Rules on one session's replies in order, since earlier ones show what the cap can be."""

    def __init__(self, cap: int | None = None, window: int | None = None) -> None:
        """What the file records beats `cap` and `window`."""
        self._cap, self._window = cap, window
        self._largest: dict[str, int] = {}
        self._inferred: dict[str, int] = {}

    def rule(self, session: Session, replies: list[Reply]) -> None:
        if self._window and not session.window:
            session.window = Limit(self._window, "given")
        if self._cap and not session.cap:
            session.cap = Limit(self._cap, "given")
        if session.textless:
            self._rule_by_size(session, replies)
        elif not session.judged:
            for reply in replies:
                self._rule(session, reply)

    def _rule(self, session: Session, reply: Reply) -> None:
        tokens, largest = reply.output_tokens or 0, self._largest.get(reply.model, 0)
        if reply.cap and (session.cap is None or session.cap.source != "recorded"):
            session.cap = Limit(reply.cap, "recorded")
        reply.cap = reply.cap or self._cap or self._inferred.get(reply.model)
        if reply.started and reply.ended:
            reply.seconds = max(reply.ended - reply.started, 0)
        if tokens > largest:
            self._largest[reply.model] = tokens
        window = session.window.tokens if session.window and session.window.source != "inferred" else None
        if reply.ending is _UNLABELLED:  # the file has no stop reasons, so only the size can show a cut
            reply.ending = Ending.LENGTH if not reply.cap and tokens >= largest and _is_usual_cap(tokens) else _STOP
        if not (reply.ending is _STOP and reply.calls and reply.calls[-1].whole):
            _read_markup(reply)
            self._infer_limits(session, reply, largest, window)
            _find_loop(reply)
        reply.verdict = judge(reply, reply.cap, window)
        if reply.verdict is _ANSWERED:
            return
        if reply.given_up:
            _rule_on_give_up(reply, reply.given_up)
            return
        _name_wall(reply, window)
        if reply.verdict not in _KEPT:
            reply.lost_tokens = reply.output_tokens or estimate_tokens(len(reply.thought) + len(reply.text))
            reply.inexact = bool(reply.lost_tokens) and not reply.output_tokens

    def _infer_limits(self, session: Session, reply: Reply, largest: int, window: int | None) -> None:
        tokens = reply.output_tokens
        if not tokens or (reply.cap and reply.cap - 1 <= tokens <= reply.cap):
            return
        below_earlier = tokens < largest - 1
        if reply.ending is Ending.LENGTH:
            total = (reply.input_tokens or 0) + tokens
            if below_earlier or (not window and suggests_window(total, tokens)):
                reply.ending = Ending.WINDOW
                if not window:
                    session.window = Limit(max(total, session.window.tokens if session.window else 0), "inferred")
            elif not filled_window(reply, reply.cap, window):
                self._infer_cap(session, reply, tokens)
        elif reply.ending in (_STOP, Ending.UNKNOWN) and not (self._cap or below_earlier):
            # Some servers label a cut as a clean stop. Its round size gives it away.
            broken = not reply.calls[-1].whole if reply.calls else not reply.has_content
            if broken and tokens >= _SMALLEST_CAP and is_round(tokens):
                self._infer_cap(session, reply, tokens)

    def _infer_cap(self, session: Session, reply: Reply, tokens: int) -> None:
        reply.cap = self._inferred[reply.model] = tokens
        if session.cap is None or session.cap.source == "inferred":
            session.cap = Limit(tokens, "inferred")

    def _rule_by_size(self, session: Session, replies: list[Reply]) -> None:
        """With no text, the judge can name only a full window or a drop. A cap hit keeps the verdict `unknown`."""
        sizes = [reply.output_tokens or 0 for reply in session.replies if reply.ending is Ending.UNLABELLED]
        caps = {self._cap} if self._cap else likely_caps(sizes)
        if caps and not self._cap:
            session.cap = Limit(max(caps), "inferred")
        for reply in replies:
            if reply.ending is not Ending.UNLABELLED:
                reply.verdict = judge(reply)
                _name_wall(reply, None)
            elif reply.output_tokens in caps:
                reply.wall, reply.cap = Wall.CAP, reply.output_tokens
            reply.lost_tokens = None if reply.wall else 0


def _is_usual_cap(tokens: int) -> bool:
    """Stricter than a round size, since a reply that has content may well be whole."""
    return tokens >= 1_024 and (tokens.bit_count() == 1 or tokens % 4_000 == 0)


def _rule_on_give_up(reply: Reply, cause: Verdict) -> None:
    """The guard's error names what ended its last attempt. A loop that shows in the reply came before that."""
    reply.verdict = Verdict.LOOP if reply.loop else cause
    reply.lost_tokens, reply.inexact = None, True
    if reply.verdict is Verdict.CUT_DRAFT:
        reply.wall = Wall.CAP
    elif reply.verdict is Verdict.CONTEXT_FULL:
        reply.wall = Wall.WINDOW
    elif reply.verdict is Verdict.CUT_CALL:  # the cap or the server's parser may have done it
        reply.ending, reply.calls = Ending.UNKNOWN, reply.calls or [Call("", whole=False)]


def _name_wall(reply: Reply, window: int | None) -> None:
    if reply.ending is not Ending.DROPPED:
        if filled_window(reply, reply.cap, window):
            reply.wall = Wall.WINDOW
        elif hit_cap(reply, reply.cap):
            reply.wall = Wall.CAP


def _read_markup(reply: Reply) -> None:
    """A server with no parser for them leaves the thought, or the call, in the text."""
    if not any(sign in reply.text for sign in _SIGNS_OF_MARKUP):
        return
    if not (reply.thought and opening_quoted(reply.text, has_own_thought=True)):
        inline, reply.text = split_finished(reply.text)
        reply.thought += inline
    if is_debris(reply.text):
        reply.text = ""
    if not reply.calls and not reply.side:
        reply.leaked_call = leaked_call(reply.text, None)


def _find_loop(reply: Reply) -> None:
    """Only the last thing that the model was writing can have ended in one."""
    if reply.calls:
        return
    if not reply.has_content:
        reply.loop = final_loop(reply.thought)
    elif hit_cap(reply, reply.cap):
        reply.loop = final_loop(reply.text)
    elif len(reply.text) > _LONG_TEXT:  # the model ended this text itself, so the repetition may have been asked for
        reply.loop = OutputLoopDetector().feed(reply.text) and final_loop(reply.text)


def likely_caps(sizes: list[int]) -> set[int]:
    """The sizes that a cap explains better than chance does. A busy log has round sizes by accident."""
    counts = Counter(size for size in sizes if size >= _SMALLEST_CAP)
    largest = max(counts, default=0)

    def likely(size: int, times: int) -> bool:
        if not is_round(size):
            return size == largest and times >= 3
        if times == 1 and size != largest and size % 1024 and size % 1000:
            return False
        neighbours = sum(counts[near] for near in range(size - _NEAR, size + _NEAR + 1)) - times
        expected = neighbours / (2 * _NEAR)
        return times > 5 * expected + 4 or (expected < 1 and expected**times < _CHANCE)

    return {size for size, times in counts.items() if likely(size, times)}
