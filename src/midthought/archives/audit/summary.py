"""What a scan keeps of one session, once its text is let go."""

import re
from collections import Counter
from functools import cache
from pathlib import PurePath

import msgspec
from msgspec.structs import replace

from midthought.archives.audit.figures import Figures, add_up, count
from midthought.archives.sessions.model import Damage, Limit, Reply, Session, Wall
from midthought.archives.sessions.outcome import Fault
from midthought.core.verdict import NEAR_MISS, Verdict
lazy from midthought.core.drafts import holds_code
lazy from midthought.harnesses import known_harnesses

_NOT_WHOLE = (Verdict.DROPPED, Verdict.LOOP, Verdict.CONTEXT_FULL)


class CutSummary(msgspec.Struct, kw_only=True):
    id: str
    turn: int
    verdict: Verdict
    wall: Wall | None
    reasoning_only: bool | None
    tokens: int | None
    inexact: bool
    given_up: bool
    thought_characters: int
    time: float | None
    seconds: float | None
    model: str
    recovered: bool | None
    holds_code: bool | None
    """Told only for a cut that may have lost its run, since only that is worth salvaging."""


class Summary(msgspec.Struct, kw_only=True):
    source: str
    id: str
    parent: str
    harness: str
    format: str
    model: str
    """The one that gave the most replies."""
    folder: str = ""
    root: str = ""
    """The path under which it was found, as the user gave it."""
    figures: Figures
    cap: Limit | None
    raised_cap: int | None
    """Only the journal has this: the largest cap that the guard sent in place of the harness's."""
    window: Limit | None
    recovered: bool | None
    """Whether something usable followed the last cut. None if nothing was cut."""
    wrote: bool | None
    killed: bool
    damage: Damage
    ends_damaged: bool
    cuts: list[CutSummary]
    sizes: list[tuple[int, int | None]]
    """Each reply that the model ended itself: its tokens, and its own cap if it has one."""
    told_sizes: list[int]
    """Only the journal has these: the replies' sizes as the harness was told them."""
    textless: bool
    last_turn: Fault | None
    """What was wrong with the last turn that ended, if anything was."""
    last_cut: Fault | None
    span: tuple[float, float] | None
    """The first and the last time that is known."""
    parts: list[Summary] = []
    """If it changed model, the same for each model's replies alone."""

    @property
    def by_model(self) -> list[Summary]:
        return self.parts or [self]

    def sizes_and_caps(self) -> list[tuple[int, int | None]]:
        """`sizes`, with the session's cap for a reply that has none of its own."""
        fallback = self.cap.tokens if self.cap else None
        return [(tokens, own or fallback) for tokens, own in self.sizes]

    def place_under(self, root: str) -> None:
        folder = _run_folder(self.source, root)
        for each in (self, *self.parts):
            each.root, each.folder = root, folder

    def measure_against_cap(self) -> None:
        if self.parts:
            for part in self.parts:
                part.measure_against_cap()
            whole = add_up([part.figures for part in self.parts])
            self.figures.near_misses, self.figures.largest_share_of_cap = whole.near_misses, whole.largest_share_of_cap
            return
        shares = [tokens / cap for tokens, cap in self.sizes_and_caps() if cap]
        capped = any(cut.wall is Wall.CAP for cut in self.cuts)
        if shares or capped:
            self.figures.near_misses = sum(NEAR_MISS <= share <= 1 for share in shares)
            self.figures.largest_share_of_cap = round(max([*shares, 1.0] if capped else shares), 3)


def summarise(session: Session) -> Summary:
    replies, answered = session.replies, Verdict.ANSWERED
    models = Counter([reply.model for reply in replies if reply.model])
    model = models.most_common(1)[0][0] if models else ""
    wrote = _wrote(session)
    cut_at = [n for n, reply in enumerate(replies) if reply.verdict is not answered and reply.is_cut]
    cuts = [_summarise_cut(session, n, may_be_fatal=n == cut_at[-1] and wrote is False) for n in cut_at]
    last = next((reply for reply in reversed(replies) if not (reply.side or reply.unfinished)), None)
    faults = [fault for n in cut_at if not replies[n].side and (fault := replies[n].fault) and fault.is_cut]
    summary = Summary(
        source=session.source,
        id=session.id,
        parent=session.parent,
        harness=session.harness,
        format=session.format,
        model=model,
        figures=count(session),
        cap=session.cap,
        raised_cap=_raised_cap(session) if session.judged else None,
        window=session.window,
        recovered=cuts[-1].recovered if cuts else None,
        wrote=wrote,
        killed=session.killed,
        damage=session.damage,
        ends_damaged=session.ends_damaged,
        cuts=cuts,
        sizes=_whole_sizes(replies),
        told_sizes=[reply.told_tokens for reply in replies if reply.told_tokens] if session.judged else [],
        textless=session.textless,
        last_turn=last.fault if last else None,
        last_cut=faults[-1] if faults else None,
        span=_span(replies),
    )
    if len(models) > 1:
        summary.parts = [_part(summary, session, name) for name in models]
    return summary


def _raised_cap(session: Session) -> int | None:
    largest = max((reply.cap or 0 for reply in session.replies), default=0)
    return largest if largest > (session.cap.tokens if session.cap else 0) else None


def _wrote(session: Session) -> bool | None:
    if session.textless:
        return None
    if session.writes():
        return True
    return False if session.shows_writes else None


def _part(whole: Summary, session: Session, model: str) -> Summary:
    replies = [reply for reply in session.replies if (reply.model or whole.model) == model]
    cap = next((reply.cap for reply in reversed(replies) if reply.cap), None)
    return replace(
        whole,
        model=model,
        figures=count(replace(session, replies=replies)),
        cap=Limit(cap, session.cap.source) if cap and session.cap else None,
        cuts=[cut for cut in whole.cuts if (cut.model or whole.model) == model],
        sizes=_whole_sizes(replies),
    )


def _whole_sizes(replies: list[Reply]) -> list[tuple[int, int | None]]:
    return [(r.output_tokens, r.cap) for r in replies if r.output_tokens and not r.wall and r.verdict not in _NOT_WHOLE]


def _span(replies: list[Reply]) -> tuple[float, float] | None:
    first = next((time for reply in replies if (time := reply.started or reply.ended)), None)
    last = next((time for reply in reversed(replies) if (time := reply.ended or reply.started)), None)
    return (first, last) if first and last else None


def _summarise_cut(session: Session, position: int, may_be_fatal: bool) -> CutSummary:
    reply: Reply = session.replies[position]
    recovered = None if session.textless else session.recovered_from(position)
    return CutSummary(
        id=session.cut_id(reply),
        turn=position + 1,
        verdict=reply.verdict,
        wall=reply.wall,
        reasoning_only=None if session.textless else reply.wall is Wall.CAP and not reply.has_content,
        tokens=reply.output_tokens,
        inexact=reply.inexact,
        given_up=bool(reply.given_up),
        thought_characters=len(reply.thought),
        time=reply.ended or reply.started,
        seconds=reply.seconds and round(reply.seconds, 3),
        model=reply.model,
        recovered=recovered,
        holds_code=holds_code(reply.thought) if recovered is False or may_be_fatal else None,
    )


def _run_folder(source: str, root: str) -> str:
    """The folder that holds a file, less the harness's own folders below the scanned `root`."""
    folder, top = PurePath(source).parent.as_posix(), PurePath(root).as_posix()
    if folder == top or not (top == "." or folder.startswith(top)):
        return folder
    if top == ".":
        return _harness_folders().sub("", f"/{folder}")[1:] or "."
    return top + _harness_folders().sub("", folder.removeprefix(top))


@cache
def _harness_folders() -> re.Pattern[str]:
    return re.compile(f"/(?:{'|'.join(folder for harness in known_harnesses() for folder in harness.folders)}).*")
