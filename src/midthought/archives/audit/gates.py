"""The conditions that `scan --fail-on` knows."""

from collections.abc import Callable, Iterable

from midthought.archives.audit.scan import Scan


def _figure(name: str) -> Callable[[Scan], int]:
    """A server's log, or the journal, can see what its sessions do not record."""

    def find(scan: Scan) -> int:
        sources = (scan.sessions, scan.cross_checks, scan.journal_repeats)
        return max(sum(getattr(each.figures, name) or 0 for each in source) for source in sources)

    return find


GATES: dict[str, Callable[[Scan], int]] = {
    "lost": lambda scan: sum(run.loss is not None for run in scan.runs),
    "cap-hits": _figure("cap_hits"),
    "reasoning-only": _figure("reasoning_only"),
    "loops": _figure("loops"),
    "context-full": _figure("context_full"),
    "silent": _figure("silent"),
    "near-misses": _figure("near_misses"),
    "unrecovered": lambda scan: sum(session.recovered is False for session in scan.sessions),
    "killed": lambda scan: sum(session.killed for session in scan.sessions),
    "unknown": lambda scan: sum(session.figures.cap_hits is None for session in scan.sessions),
    "unread": lambda scan: sum(u.suspect for u in scan.unread) + sum(s.damage.records > 0 for s in scan.sessions),
    "disagreements": lambda scan: sum(len(check.disagreements) for check in scan.cross_checks),
}


def failures(scan: Scan, gates: Iterable[str]) -> dict[str, int]:
    return {gate: found for gate in gates if (found := GATES[gate](scan))}
