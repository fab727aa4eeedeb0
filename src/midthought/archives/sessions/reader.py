"""What a format implements, and what formats share."""

import functools
import importlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from enum import Enum, auto
from pathlib import Path
from sqlite3 import Connection
from typing import Annotated, ClassVar

import msgspec

from midthought.archives.sessions.actions import Action, changes_files, may_change_files
from midthought.archives.sessions.model import Damage, Reply, Session
from midthought.base import jsonio
from midthought.base.errors import MidthoughtError
from midthought.base.jsonio import Json
from midthought.core.turn import Call, Ending
lazy from midthought.core.policy.words import given_up_on
lazy from midthought.core.servers.errors import from_event

Count = Annotated[int, msgspec.Meta(ge=0, le=2**48)]
Milliseconds = Annotated[float, msgspec.Meta(ge=0, le=1e14)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e11)]

MOST_SKIPPED_LINES = 200_000
_TOO_DEEP = "the JSON is nested too deeply"

_LONGEST_ERROR = 300


class UnreadableError(MidthoughtError):
    """The message is the reason why a file cannot be read."""


class NotASessionError(UnreadableError):
    def __init__(self, reason: str = "not a session file, server log or journal", harmless: bool = False) -> None:
        """`harmless`: we know what the file is, and that nothing in it needs counting."""
        super().__init__(reason)
        self.harmless = harmless


class OwnReportError(NotASessionError):
    def __init__(self) -> None:
        super().__init__("a report of `midthought run`, not a session file", harmless=True)


class Detail(Enum):
    """How much a reader keeps. Decoding text is most of its work."""

    COUNTS = auto()
    """It may leave out the words and the time of a reply that plainly ended in a whole call."""
    TEXT = auto()
    """All that the model wrote, and the results of the calls that change files."""
    RESULTS = auto()
    """The results of all calls too."""


class Reader(ABC):
    harness: ClassVar[str]
    format: ClassVar[str]

    def __init__(self, detail: Detail) -> None:
        self.brief, self._all_actions = detail is Detail.COUNTS, detail is Detail.RESULTS
        self.awaited: dict[str, Action] = {}

    @staticmethod
    def usual_places() -> list[Path]:
        """Where the harness keeps files of this format."""
        return []

    def called(self, reply: Reply, call_id: str, name: str, arguments: bytes, whole: bool = True) -> None:
        reply.calls.append(Call(name, "" if self.brief else arguments.decode(errors="replace"), whole))
        if whole and (self._all_actions or (may_change_files(name, arguments) and changes_files(name, arguments))):
            self.awaited[call_id] = action = Action(name, arguments.decode(errors="replace"))
            reply.actions.append(action)

    def answered(self, call_id: str, result: str, failed: bool) -> None:
        if action := self.awaited.pop(call_id, None):
            action.result, action.failed = result, failed


class LineReader(Reader):
    """Takes a file's lines as they come, so that one reader serves an archive and a live file."""

    kinds: ClassVar[tuple[str, ...]] = ()
    """The values of `type` in the records that it reads."""
    is_document: ClassVar[bool] = False
    """The file is one JSON document, which its harness writes anew and does not append to."""

    def __init__(self, detail: Detail) -> None:
        super().__init__(detail)
        self.damage = Damage()
        self._torn = False
        self._skipped_lines = 0
        self._sessions: dict[str, Session] = {}

    @staticmethod
    @abstractmethod
    def recognises(line: bytes, record: Json) -> bool:
        """Whether this line shows the format. `record` is empty unless the line is a JSON object."""

    @staticmethod
    def members(names: list[str]) -> list[str] | None:
        """Where the format is a zip: which of its members to read. None for any other zip."""
        return None

    @staticmethod
    def with_side_file(path: str, lines: Iterator[bytes]) -> Iterator[bytes]:
        """A file's lines, and those that its harness keeps in a file beside it."""
        return lines

    @abstractmethod
    def read(self, line: bytes) -> None:
        """Raises ValueError for a line that it cannot decode."""

    def feed(self, lines: Iterable[bytes]) -> None:
        read = self.read
        for line in lines:
            try:
                read(line)
            except ValueError as error:
                self._skip(line, error)
            except RecursionError:  # the decoder goes deeper than `str` and the encoder do
                self._damaged(_TOO_DEEP)

    def decode_each[T](self, decode: Callable[[msgspec.Raw], T], items: Iterable[msgspec.Raw]) -> Iterator[T]:
        """One damaged item of a document costs only itself."""
        for item in items:
            try:
                yield decode(item)
            except ValueError as error:
                self._damaged(error)

    def sessions(self) -> list[Session]:
        """As of the lines so far."""
        sessions = list(self._sessions.values())
        if sessions:
            sessions[0].damage = self.damage
            sessions[-1].waiting |= self._torn
        return sessions

    def _skip(self, line: bytes, error: ValueError) -> None:
        """A runner's own output is no damage, and nor is a record of a kind that we do not read."""
        self._skipped_lines += 1
        if self._skipped_lines == MOST_SKIPPED_LINES:
            raise UnreadableError(f"{MOST_SKIPPED_LINES:,} of its lines are not records: keep only its JSON lines")
        if not line.lstrip().startswith(b"{"):
            return
        record = jsonio.loads_object(line)
        if record is None and len(records := _joined_records(line)) > 1:
            self.feed(records)
        elif record is None or not self.kinds or record.get("type") in self.kinds:
            self._torn = record is None and not line.endswith(b"\n")
            self._damaged("the last line is cut short" if self._torn else str(error))

    def _damaged(self, reason: object) -> None:
        first = next(iter(self._sessions.values()), None)
        self.damage.add(reason, len(first.replies) if first else 0)

    def session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            self._sessions[session_id] = Session(harness=self.harness, format=self.format, id=session_id)
        return self._sessions[session_id]


class DatabaseReader(Reader):
    @staticmethod
    @abstractmethod
    def recognises(connection: Connection) -> bool: ...

    @abstractmethod
    def sessions(self, connection: Connection) -> Iterator[Session]:
        """The sessions that changed since this reader last looked, each one whole."""


def line_readers() -> Iterator[type[LineReader]]:
    """Each format is imported only once it is reached, since most commands meet one."""
    return (reader for name in _format_names() for reader in _readers_in(name) if issubclass(reader, LineReader))


def database_readers() -> Iterator[type[DatabaseReader]]:
    return (reader for name in _format_names() for reader in _readers_in(name) if issubclass(reader, DatabaseReader))


@functools.cache
def _format_names() -> list[str]:
    files = Path(__file__).with_name("formats").iterdir()
    return sorted(file.stem for file in files if file.suffix == ".py" and file.name[0].isalpha())


@functools.cache
def _readers_in(name: str) -> list[type[Reader]]:
    module = importlib.import_module(f"midthought.archives.sessions.formats.{name}")
    readers = [*LineReader.__subclasses__(), *DatabaseReader.__subclasses__()]
    return [reader for reader in readers if reader.__module__ == module.__name__]


def decoder[T](kind: type[T]) -> Callable[[bytes | msgspec.Raw], T]:
    """Decodes JSON into `kind`. It raises ValueError."""
    quick = msgspec.json.Decoder(kind, strict=False).decode

    def decode(data: bytes | msgspec.Raw) -> T:
        try:
            try:
                return quick(data)
            except ValueError:
                return quick(_normalised(bytes(data)))
        except RecursionError:
            raise ValueError(_TOO_DEEP) from None

    return decode


def _normalised(data: bytes) -> bytes:
    """With U+FFFD for half an emoji or a stray byte, and without the fields that are null or NaN."""
    value = json.loads(
        data.decode("utf-8-sig", "replace"),
        strict=False,
        parse_constant=lambda _: None,
        object_pairs_hook=lambda pairs: {key: value for key, value in pairs if value is not None},
    )
    return json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _joined_records(line: bytes) -> list[bytes]:
    """The records of a line on which a writer left out the line breaks. Empty if it holds anything else."""
    text, at, records = line.decode(errors="replace").strip(), 0, []
    while at < len(text):
        try:
            end = json.JSONDecoder().raw_decode(text, at)[1]
        except ValueError, RecursionError:
            return []
        records.append(text[at:end].encode() + b"\n")
        at = end
    return records


def text_of(raw: msgspec.Raw) -> str:
    return str(raw, "utf-8", "replace")


def epoch(timestamp: str | None) -> float | None:
    try:
        return datetime.fromisoformat(timestamp).timestamp() if timestamp else None
    except ValueError, OverflowError, OSError:
        return None


def fail(reply: Reply, message: str, overflow: bool = False) -> Reply:
    """Ends a reply in the error that the harness recorded."""
    reply.error = message[:_LONGEST_ERROR]
    reply.ending = Ending.WINDOW if overflow or from_event(message).overflow else Ending.DROPPED
    reply.given_up = given_up_on(message)
    reply.generated = bool(reply.thought or reply.text or reply.calls or reply.output_tokens or reply.given_up)
    reply.unfinished = False
    return reply


def add_error(session: Session, reply: Reply, message: str) -> None:
    """Adds an error that has a record of its own. A give-up belongs to the reply before it, if that never ended."""
    last = session.replies[-1] if session.replies and not session.waiting else None
    if last and not (last.output_tokens or last.error or last.released) and given_up_on(message):
        fail(last, message)
    else:
        session.replies.append(fail(reply, message))


def place(variable: str, under_home: str) -> Path:
    """A harness's folder, which an environment variable can move."""
    moved = os.environ.get(variable)
    return Path(moved).expanduser() if moved else Path.home() / under_home
