"""midthought's own journal. Its turns were judged as they happened."""

from collections.abc import Iterator
from sqlite3 import Connection

from midthought.archives.journal.store import APPLICATION_ID, JournalError, Store
from midthought.archives.sessions.actions import Action, changes_files
from midthought.archives.sessions.model import Limit, Reply, Session, Wall
from midthought.archives.sessions.reader import DatabaseReader, UnreadableError
from midthought.core.turn import Call, Ending
from midthought.core.verdict import Verdict, is_round
lazy from midthought.core.record import AttemptRecord, TurnRecord


class Journal(DatabaseReader):
    harness = format = "journal"

    @staticmethod
    def recognises(connection: Connection) -> bool:
        return bool(connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)

    def sessions(self, connection: Connection) -> Iterator[Session]:
        turns = list(records(connection, "ORDER BY started"))
        agents = {_name(record) for record in turns if record.role == "main"}
        sessions: dict[str, Session] = {}
        latest_main: dict[str, str] = {}
        for record in turns:
            name, parent, reply = _name(record), "", reply_of(record)
            if name not in agents:  # a caller that never offers tools has only main turns
                reply.side = False
            if reply.side and record.session and not record.troubled:
                continue  # a harness keeps no record of its titles, and the two should agree
            if record.role == "main":
                latest_main[record.label] = name
            elif record.role == "delegate":  # its session is a hash of its own, which does not name the parent
                name, parent = f"{name}/delegates", latest_main.get(record.label, name)
            if name not in sessions:
                sessions[name] = session_of(record, name, parent)
            sessions[name].replies.append(reply)
            if not reply.side:
                sessions[name].waiting = record.outcome == "abandoned"
        yield from sessions.values()


def _name(record: TurnRecord) -> str:
    return "/".join(filter(None, (record.label, record.session or record.run))) or record.model


def records(connection: Connection, clause: str, *values: object) -> Iterator[TurnRecord]:
    """The rows that an SQL clause selects, with their thoughts."""
    try:
        yield from Store(connection).records(clause, *values)
    except (JournalError, UnicodeError) as error:
        raise UnreadableError(str(error)) from None


def session_of(record: TurnRecord, name: str, parent: str = "") -> Session:
    cap, window = (Limit(tokens, "recorded") if tokens else None for tokens in (record.cap, record.window))
    session = Session(harness="journal", format="journal", id=name, parent=parent, cap=cap, window=window)
    session.judged, session.shows_writes = True, False  # it keeps no arguments, so a shell's writes are not seen
    return session


def reply_of(record: TurnRecord) -> Reply:
    """The turn as its first troubled attempt went, since that is what an unguarded harness would have got."""
    attempts = record.attempts
    first = next((attempt for attempt in attempts if attempt.verdict is record.verdict), None)
    reply = Reply(id=record.id, model=record.model, thought=record.thought, verdict=record.verdict, cap=record.cap)
    reply.started, reply.ended, reply.seconds = record.started, record.started + record.seconds, record.seconds
    reply.side, reply.unfinished = record.role == "side", record.outcome == "unfinished"
    reply.delivered = record.outcome.usable
    reply.cut_short = record.outcome == "cut_short" and record.troubled
    reply.may_be_done = record.outcome == "empty" and not record.stayed_out
    reply.generated = bool(record.billed_tokens or record.thought or reply.delivered)
    reply.actions = [Action(name, "{}", "") for name in record.tools if changes_files(name, "{}")]
    if first:
        reply.input_tokens, reply.output_tokens = first.input_tokens, first.output_tokens or None
        reply.cap, reply.wall, reply.loop = first.cap or record.cap, _wall(first, record), first.loop
    if record.verdict is Verdict.CUT_CALL:
        reply.calls = [Call("", whole=False)]
    elif record.verdict is Verdict.CUT_TEXT:
        reply.text = "(The journal keeps no visible text.)"
    elif record.verdict in (Verdict.UNKNOWN, Verdict.ANSWERED) and not reply.delivered:
        reply.verdict, reply.ending = Verdict.DROPPED, Ending.DROPPED
    if record.troubled:
        reply.lost_tokens = max(record.billed_tokens - record.delivered_tokens, 0)
    return reply


def _wall(attempt: AttemptRecord, record: TurnRecord) -> Wall | None:
    if attempt.verdict is Verdict.CONTEXT_FULL:
        return Wall.WINDOW
    cap, tokens = attempt.cap or record.cap, attempt.output_tokens
    at_cap = (cap is not None and tokens >= cap - 1) or (tokens > 0 and is_round(tokens) and not attempt.estimated)
    cut = attempt.verdict in (Verdict.CUT_DRAFT, Verdict.CUT_TEXT)
    return Wall.CAP if cut or (at_cap and attempt.verdict in (Verdict.CUT_CALL, Verdict.LOOP)) else None
