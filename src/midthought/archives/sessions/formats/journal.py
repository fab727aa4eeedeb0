"""midthought's own journal. Its turns were judged as they happened."""

from collections.abc import Iterator
from sqlite3 import Connection

from midthought.archives.journal.store import APPLICATION_ID, JournalError, Store
from midthought.archives.sessions.actions import Action, changes_files
from midthought.archives.sessions.model import Limit, Reply, Session, Wall
from midthought.archives.sessions.reader import DatabaseReader, UnreadableError
from midthought.core.turn import Call, Ending, estimate_tokens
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
            if record.repeated and name in sessions and not sessions[name].replies[-1].usable:
                continue  # a retry that was failed at once: only the original has the cause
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
        for record in Store(connection).records(clause, *values):
            if record.outcome == "unfinished":
                _add_open_attempt(record, connection)
            yield record
    except (JournalError, UnicodeError) as error:
        raise UnreadableError(str(error)) from None


def _add_open_attempt(record: TurnRecord, connection: Connection) -> None:
    """An attempt is entered only as it ends. Until then its size is in the turn's status, or shows in its thought."""
    characters = max(len(record.thought) - sum(attempt.thought_characters for attempt in record.attempts), 0)
    tokens, cap = estimate_tokens(characters), None
    if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'live'").fetchone():
        query = "SELECT json_extract(record, '$.turn_tokens'), json_extract(record, '$.cap') FROM live WHERE id = ?"
        status = connection.execute(query, (record.id,)).fetchone()
        if status and status[0] > record.billed_tokens:
            tokens, cap = status[0] - record.billed_tokens, status[1]
    if tokens:
        attempt = AttemptRecord(verdict=Verdict.UNKNOWN, cap=cap, output_tokens=tokens, estimated=True)
        attempt.note, attempt.thought_characters = "it had not ended", characters
        record.attempts.append(attempt)


def session_of(record: TurnRecord, name: str, parent: str = "") -> Session:
    cap, window = (Limit(tokens, "recorded") if tokens else None for tokens in (record.cap, record.window))
    session = Session(harness="journal", format="journal", id=name, parent=parent, cap=cap, window=window)
    session.judged, session.shows_writes = True, False  # it keeps no arguments, so a shell's writes are not seen
    return session


def reply_of(record: TurnRecord) -> Reply:
    """The turn as its first troubled attempt went, since that is what an unguarded harness would have got."""
    first = first_attempt(record)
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
    reply.inexact = any(attempt.estimated for attempt in record.attempts)
    if record.outcome == "gave_up" and record.judged_faulty:
        reply.given_up = record.verdict
    elif reply.delivered:
        reply.told_tokens = record.delivered_tokens
    elif record.outcome == "empty":
        reply.told_tokens = record.billed_tokens
    if record.verdict is Verdict.CUT_CALL:
        reply.calls = [Call("", whole=False)]
    elif record.verdict is Verdict.CUT_TEXT:
        reply.text = "(The journal keeps no visible text.)"
    elif record.verdict in (Verdict.UNKNOWN, Verdict.ANSWERED) and not reply.delivered:
        reply.verdict, reply.ending = Verdict.DROPPED, Ending.DROPPED
    if record.troubled:
        reply.lost_tokens = max(record.billed_tokens - record.delivered_tokens, 0)
    return reply


def first_attempt(record: TurnRecord) -> AttemptRecord | None:
    """The attempt that gave the turn its verdict. The entry for a thought that was carried in has no output."""
    alike = [attempt for attempt in record.attempts if attempt.verdict is record.verdict]
    return min(alike, key=lambda attempt: not attempt.output_tokens, default=None)


def _wall(attempt: AttemptRecord, record: TurnRecord) -> Wall | None:
    if attempt.verdict is Verdict.CONTEXT_FULL:
        return Wall.WINDOW
    cap, tokens = attempt.cap or record.cap, attempt.output_tokens
    at_cap = (cap is not None and tokens >= cap - 1) or (tokens > 0 and is_round(tokens) and not attempt.estimated)
    cut = attempt.verdict in (Verdict.CUT_DRAFT, Verdict.CUT_TEXT)
    return Wall.CAP if cut or (at_cap and attempt.verdict in (Verdict.CUT_CALL, Verdict.LOOP)) else None
