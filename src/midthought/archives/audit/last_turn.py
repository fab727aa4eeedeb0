"""Answers a runner's one question: did the main agent's last turn produce anything?"""

import msgspec

from midthought.archives.sessions.model import Reply, Session
from midthought.core.verdict import Verdict


class LastTurn(msgspec.Struct, kw_only=True):
    usable: bool | None
    """None if it cannot be told."""
    why: str
    verdict: Verdict = Verdict.UNKNOWN
    session: str | None = None
    cut: str | None = None


def last_turn(sessions: list[Session]) -> tuple[LastTurn, Session | None]:
    """Of several main sessions, the one that was active last."""
    spoken = [session for session in sessions if not session.textless]
    if not spoken:
        return LastTurn(usable=None, why="a server's log does not record what a reply held"), None
    main = [session for session in spoken if not session.parent] or spoken
    session = max(reversed(main), key=_last_active)
    return _ending(session), session


def _ending(session: Session) -> LastTurn:
    last = next((reply for reply in reversed(session.replies) if not reply.side), None)
    if last is None:
        return LastTurn(usable=None, why="the session holds no reply", session=session.id)
    if last.usable and session.waiting:
        why = "the file ends on a request with no reply: the run was killed, or is still going"
        return LastTurn(usable=None, why=why, session=session.id)
    if last.usable and session.ends_damaged:
        why = f"a record after the last reply is damaged ({session.damage.first_reason})"
        return LastTurn(usable=None, why=why, session=session.id)
    if last.verdict is Verdict.UNKNOWN and not last.usable and last.generated:
        why = "the last reply holds neither text nor a call, and its ending is not recorded"
        return LastTurn(usable=False, why=why, session=session.id)
    cut = session.cut_id(last) if last.is_cut else None
    return LastTurn(usable=last.usable, why=_why(last), verdict=last.verdict, session=session.id, cut=cut)


def _why(reply: Reply) -> str:
    if reply.usable and reply.verdict is Verdict.UNKNOWN:
        return "the last reply holds text or a call, though its ending is not recorded"
    rescued = ", and the guard rescued it" if reply.delivered and reply.is_cut else ""
    return reply.verdict.meaning + rescued + (f" ({reply.error})" if reply.error else "")


def _last_active(session: Session) -> float:
    return max((reply.ended or reply.started or 0 for reply in session.replies), default=0)
