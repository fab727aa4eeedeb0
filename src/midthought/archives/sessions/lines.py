"""Turns a stream into records, one per line, and finds the format that they are in."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import msgspec

from midthought.archives.sessions.reader import (
    LineReader,
    NotASessionError,
    OwnReportError,
    UnreadableError,
    line_readers,
)
from midthought.base import jsonio

LONGEST_LINE = 64 * 2**20
"""Also the largest indented document, without its indentation."""
LONGEST_PREAMBLE = 4 * 2**20
MOST_PREAMBLE_LINES = 5_000

_TOO_LONG = f"a line or JSON document is longer than the limit of {LONGEST_LINE >> 20} MB"
_REPORT_KEYS = {"outcome", "cause", "exit_code", "rescues", "changed_files", "cut"}
_ARRAY = re.compile(rb"\s*\[\s*\{")


def lines_of(stream: IO[bytes], head: bytes) -> Iterator[bytes]:
    """UTF-8 lines. `head` is the start of the stream, which PowerShell's `>` writes as UTF-16."""
    encoding = json.detect_encoding(head)
    if encoding != "utf-8":
        text = io.TextIOWrapper(stream, encoding, errors="replace")
        return _bounded(line.encode() for line in iter(lambda: text.readline(LONGEST_LINE), ""))
    if b"\0" in head[:64]:
        raise NotASessionError("a binary file of an unknown kind")
    return _read_lines(stream)


def _read_lines(stream: IO[bytes]) -> Iterator[bytes]:
    readline = stream.readline
    while line := readline(LONGEST_LINE):
        if len(line) >= LONGEST_LINE:
            raise UnreadableError(_TOO_LONG)
        yield line


def _bounded(lines: Iterable[bytes]) -> Iterator[bytes]:
    for line in lines:
        if len(line) >= LONGEST_LINE:
            raise UnreadableError(_TOO_LONG)
        yield line


def opens_document(line: bytes) -> bool:
    """Whether the line begins indented JSON, or an array of records."""
    return line.rstrip() in (b"{", b"[") or _ARRAY.match(line) is not None


def recognise(line: bytes) -> type[LineReader] | None:
    record = {}
    if line.lstrip().startswith(b"{"):
        record = jsonio.loads_object(line.decode(errors="replace")) or {}
    return next((reader for reader in line_readers() if reader.recognises(line, record)), None)


def sniff(lines: Iterator[bytes]) -> tuple[type[LineReader], Iterator[bytes]]:
    """The format of the first line that has one, and all the lines. A runner's own output may come first."""
    skipped: list[bytes] = []
    size, unfolding = 0, False
    while size < LONGEST_PREAMBLE and len(skipped) < MOST_PREAMBLE_LINES and (line := next(lines, None)) is not None:
        if not unfolding and opens_document(line):
            lines, unfolding = _items(_documents(chain([line], lines))), True
        elif reader := recognise(line):
            return reader, chain(skipped, [line], lines)
        else:
            skipped.append(line)
            size += len(line)
    raise _explain(skipped)


def _explain(lines: list[bytes]) -> UnreadableError:
    first = next((line for line in lines if line.strip()), None)
    if first is None:
        return NotASessionError("the file is empty")
    if first.lstrip()[:1] == b"{":
        try:
            record = jsonio.loads(first.decode(errors="replace"))
        except ValueError as error:
            reason = f"not valid JSON, perhaps cut short: {error}"
            return UnreadableError(reason) if b"ession" in first else NotASessionError(reason)
        if record.keys() >= _REPORT_KEYS:
            return OwnReportError()
    return NotASessionError()


def _documents(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Joins each indented JSON document into one line."""
    for line in lines:
        while line.rstrip() in (b"{", b"["):
            document, line = _document(line.rstrip(), lines)
            yield document
        if line:
            yield line


def _document(opening: bytes, lines: Iterator[bytes]) -> tuple[bytes, bytes]:
    """The document and, if it breaks off, the line at which it does."""
    document = bytearray(opening)
    inner_starts = b' \t\r\n"{' if opening == b"[" else b' \t\r\n"'
    for line in lines:
        if line and line[0] not in inner_starts:
            if line.rstrip() in (b"}", b"]"):
                document += line.rstrip()
                break
            return bytes(document), line
        document += line.strip()
        if len(document) >= LONGEST_LINE:
            raise UnreadableError(_TOO_LONG)
    return bytes(document), b""


def _items(lines: Iterable[bytes]) -> Iterator[bytes]:
    """An array of records counts as one record per line."""
    for line in lines:
        try:
            items = msgspec.json.decode(line, type=list[msgspec.Raw]) if _ARRAY.match(line) else None
        except ValueError, RecursionError:
            items = None
        yield from [line] if items is None else map(bytes, items)
