"""The counts for a session, and their sum. None means that the files cannot tell, and is never shown as zero."""

from collections.abc import Iterable, Sequence

import msgspec

from midthought.archives.sessions.model import Reply, Session, Wall
from midthought.core.turn import Ending
from midthought.core.verdict import Verdict


class Figures(msgspec.Struct, kw_only=True):
    turns: int | None = None
    cap_hits: int | None = None
    reasoning_only: int | None = None
    """Cap hits with no text and no call."""
    drafts: int | None = None
    """Of those, the ones whose thought was still progressing."""
    loops: int | None = None
    context_full: int | None = None
    silent: int | None = None
    dropped: int | None = None
    unknown: int | None = None
    """Turns whose ending is not recorded."""
    near_misses: int | None = None
    largest_reply_tokens: int | None = None
    largest_share_of_cap: float | None = None
    output_tokens: int | None = None
    tokens_lost: int | None = None
    seconds_lost: float | None = None
    inexact_turns: int = 0
    """Turns whose tokens are estimated, or were lost in attempts that the file does not show."""


_MAY_BE_CAPPED = (Verdict.UNKNOWN, Verdict.CUT_CALL)
_LARGEST = ("largest_reply_tokens", "largest_share_of_cap")


def count(session: Session) -> Figures:
    """All but the figures that need a cap, which another session may supply."""
    sizes = [reply.output_tokens for reply in session.replies if reply.output_tokens]
    answered = Verdict.ANSWERED
    odd = [reply for reply in session.replies if reply.verdict is not answered]
    unlabelled = [r for r in odd if r.generated and r.ending is Ending.UNKNOWN and r.verdict in _MAY_BE_CAPPED]
    capped = [reply for reply in odd if reply.wall is Wall.CAP]
    figures = Figures(
        turns=len(session.replies) - sum(not reply.generated for reply in odd),
        cap_hits=if_told(len(capped), not unlabelled),
        context_full=sum(reply.wall is Wall.WINDOW for reply in odd),
        dropped=sum(reply.verdict is Verdict.DROPPED for reply in odd),
        unknown=sum(reply.generated and reply.verdict is Verdict.UNKNOWN for reply in odd),
        largest_reply_tokens=max(sizes, default=None),
        output_tokens=sum(sizes) if sizes else None,
        inexact_turns=sum(reply.inexact for reply in (session.replies if session.judged else odd)),
    )
    if not session.textless:
        _count_content(figures, session, odd, [reply for reply in unlabelled if not reply.has_content])
    return figures


def _count_content(figures: Figures, session: Session, odd: list[Reply], doubtful: list[Reply]) -> None:
    """`doubtful` replies hold nothing usable, and have no recorded ending to say why."""
    thinking = [reply for reply in odd if reply.wall is Wall.CAP and not reply.has_content]
    hidden = [] if session.judged else [r for r in thinking + doubtful if not (r.thought or r.given_up)]
    drafts = [r for r in thinking if r.verdict is Verdict.CUT_DRAFT and (r.thought or r.given_up or session.judged)]
    silent = [reply for reply in odd if reply.verdict in (Verdict.SILENT, Verdict.LEAKED_CALL)]
    lost = [reply for reply in odd if reply.lost_tokens != 0]
    sizes = [reply.lost_tokens for reply in lost]
    times = [reply.seconds for reply in lost if not reply.delivered]
    figures.reasoning_only = if_told(len(thinking), not doubtful)
    figures.drafts = if_told(len(drafts), not (doubtful or hidden))
    figures.loops = if_told(sum(reply.verdict is Verdict.LOOP for reply in odd), not hidden)
    figures.silent = if_told(len(silent), not doubtful)
    figures.tokens_lost = if_told(sum(filter(None, sizes)), not doubtful and None not in sizes)
    figures.seconds_lost = if_told(round(sum(filter(None, times)), 3), not doubtful and None not in times)


def if_told[T: (int, float)](found: T, is_complete: bool) -> T | None:
    """A count, or None in place of a zero that rests on files which cannot tell."""
    if found:
        return found
    return 0 if is_complete else None


def add_up(parts: Sequence[Figures]) -> Figures:
    """A sum leaves out the sessions that cannot tell, so it is a lower bound. It is zero only if all of them can."""
    total = Figures()
    for name in Figures.__struct_fields__:
        known = _known(parts, name)
        value = max(known, default=0) if name in _LARGEST else round(sum(known), 3)
        setattr(total, name, if_told(value, 0 < len(known) == len(parts)))
    return total


def not_counted(parts: Sequence[Figures]) -> dict[str, int]:
    """For each figure, how many sessions cannot tell."""
    missing = {name: len(parts) - len(_known(parts, name)) for name in Figures.__struct_fields__}
    return {name: number for name, number in missing.items() if number}


def _known(parts: Iterable[Figures], name: str) -> list[float]:
    return [value for part in parts if (value := getattr(part, name)) is not None]
