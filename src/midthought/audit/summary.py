"""What a scan keeps of one session, once its text is let go."""

import re
from collections import Counter
from pathlib import PurePath

import msgspec

from midthought.audit.figures import NEAR_MISS, Figures, count
from midthought.sessions.model import Damage, Limit, Reply, Session, Wall
from midthought.verdict import Verdict

# The folders that a harness makes below the one that a runner gave it.
_HARNESS_FOLDERS = re.compile(
    r"/(?:\.(?:claude|codex|pi|local|qwen|cline|config)(?:/|$)|projects/-|sessions/(?:\d{4}/|--)|[^/]+/subagents(?:/|$)|opencode$).*"
)


class CutSummary(msgspec.Struct, kw_only=True):
    id: str
    turn: int
    verdict: Verdict
    wall: Wall | None
    reasoning_only: bool | None
    tokens: int | None
    thought_characters: int
    time: float | None
    seconds: float | None
    model: str
    recovered: bool | None
    holds_code: bool | None
    """Told only for a cut that was not recovered, since only that is worth salvaging."""


class Summary(msgspec.Struct, kw_only=True):
    source: str
    id: str
    parent: str
    harness: str
    format: str
    model: str
    """The one that gave the most replies."""
    folder: str
    figures: Figures
    cap: Limit | None
    window: Limit | None
    recovered: bool | None
    """Whether something usable followed the last cut. None if nothing was cut."""
    wrote: bool | None
    killed: bool
    damage: Damage
    cuts: list[CutSummary]
    sizes: list[tuple[int, int | None]]
    """Each reply that no cap ended: its tokens, and its own cap if it has one."""
    textless: bool

    def measure_against_cap(self) -> None:
        fallback = self.cap.tokens if self.cap else None
        shares = [tokens / cap for tokens, own in self.sizes if (cap := own or fallback)]
        capped = any(cut.wall is Wall.CAP for cut in self.cuts)
        if shares or capped:
            self.figures.near_misses = sum(NEAR_MISS <= share <= 1 for share in shares)
            self.figures.largest_share_of_cap = round(max([*shares, float(capped)]), 3)


def summarise(session: Session, root: str) -> Summary:
    replies = session.replies
    answered = Verdict.ANSWERED
    cuts = [
        summarise_cut(session, n) for n, reply in enumerate(replies) if reply.verdict is not answered and reply.is_cut
    ]
    models = Counter([reply.model for reply in replies if reply.model])
    return Summary(
        source=session.source,
        id=session.id,
        parent=session.parent,
        harness=session.harness,
        format=session.format,
        model=models.most_common(1)[0][0] if models else "",
        folder=run_folder(session.source, root),
        figures=count(session),
        cap=session.cap,
        window=session.window,
        recovered=cuts[-1].recovered if cuts else None,
        wrote=None if session.textless else bool(session.writes()) or (False if session.shows_writes else None),
        killed=session.killed,
        damage=session.damage,
        cuts=cuts,
        sizes=[(reply.output_tokens, reply.cap) for reply in replies if reply.output_tokens and reply.wall != "cap"],
        textless=session.textless,
    )


def summarise_cut(session: Session, position: int) -> CutSummary:
    reply: Reply = session.replies[position]
    recovered = None if session.textless else session.recovered_from(position)
    return CutSummary(
        id=session.cut_id(reply),
        turn=position + 1,
        verdict=reply.verdict,
        wall=reply.wall,
        reasoning_only=None if session.textless else reply.wall is Wall.CAP and not reply.has_content,
        tokens=reply.output_tokens,
        thought_characters=len(reply.thought),
        time=reply.ended or reply.started,
        seconds=reply.seconds and round(reply.seconds, 3),
        model=reply.model,
        recovered=recovered,
        holds_code=_holds_code(reply.thought) if recovered is False else None,
    )


def _holds_code(thought: str) -> bool:
    from midthought.drafts import holds_code  # most scans find no such cut, and should not pay for the import

    return holds_code(thought)


def run_folder(source: str, root: str) -> str:
    """The folder that holds a file, less the harness's own folders below the scanned `root`."""
    folder, top = PurePath(source).parent.as_posix(), PurePath(root).as_posix()
    if top == ".":
        return _HARNESS_FOLDERS.sub("", f"/{folder}")[1:] or "."
    return top + _HARNESS_FOLDERS.sub("", folder.removeprefix(top)) if folder.startswith(top) else folder
