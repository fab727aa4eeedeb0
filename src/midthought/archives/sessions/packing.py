"""Opens compressed files and archives as streams. Nothing is unpacked to disk."""

import importlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any
lazy import tarfile
lazy from zipfile import ZipFile

from midthought.archives.sessions.reader import UnreadableError

DEEPEST_NESTING = 4
FREE_BYTES = 256 * 2**20
MOST_EXPANSION = 500
"""A file may unpack to `FREE_BYTES` plus this many times its own size."""

_BUFFER = 2**20  # a line that spans two buffers is copied twice
_FIRST_READ = 1024  # `peek` copies all that has been read
_CODECS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "compression.zstd"}


class TooLargeError(UnreadableError):
    """It ends the reading of the whole file, and not only of one member."""


class Meter:
    """Counts one file's bytes, as stored and as unpacked."""

    def __init__(self, on_progress: Callable[[int], None] | None = None) -> None:
        self._on_progress = on_progress
        self.stored = self._unpacked = 0

    def count_stored(self, size: int) -> None:
        self.stored += size
        if self._on_progress:
            self._on_progress(size)

    def count_unpacked(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > FREE_BYTES + MOST_EXPANSION * self.stored:
            raise TooLargeError(f"it unpacks to over {MOST_EXPANSION} times its size: unpack it yourself to scan it")


class _Counted(io.RawIOBase):
    def __init__(self, fill: Callable[[Any], int], count: Callable[[int], None]) -> None:
        self._fill, self._count = fill, count
        self._most: int | None = _FIRST_READ

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size, self._most = self._fill(buffer[: self._most]), None
        self._count(size)
        return size


def counted(stream: Any, count: Callable[[int], None]) -> io.BufferedReader:
    """`stream`, with a `peek` that sees its whole start even if it is a pipe."""
    return io.BufferedReader(_Counted(stream.readinto, count), _BUFFER)


def codec_of(head: bytes) -> str | None:
    return next((name for magic, name in _CODECS.items() if head.startswith(magic)), None)


@contextmanager
def decompressed(stream: IO[bytes], codec: str, meter: Meter) -> Iterator[io.BufferedReader]:
    """Damage looks like the end of the stream, so that what came before it is read. It raises on the way out."""
    file, damage = importlib.import_module(codec).open(stream), None

    def fill(buffer: memoryview) -> int:
        nonlocal damage
        size = 0
        try:
            while not damage and size < len(buffer) and (more := file.readinto1(buffer[size:])):
                size += more
        except UnreadableError:
            raise
        except Exception as error:  # each codec has its own, with no common base
            damage = UnreadableError(f"the compressed data is damaged or cut short: {error}")
        return size

    try:
        yield io.BufferedReader(_Counted(fill, meter.count_unpacked), _BUFFER)
    except UnreadableError as error:
        raise damage or error from None
    if damage:
        raise damage


def is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ")


def is_zip(head: bytes) -> bool:
    return head.startswith(b"PK\3\4")


@contextmanager
def opened_zip(file: IO[bytes]) -> Iterator[ZipFile]:
    try:
        with ZipFile(file) as archive:
            yield archive
    except UnreadableError:
        raise
    except Exception as error:  # each codec has its own, with no common base
        raise UnreadableError(f"the zip is damaged, or is still being written: {error}") from None


def tar_members(stream: IO[bytes], meter: Meter) -> Iterator[tuple[str, io.BufferedReader]]:
    """The name and the content of each file, which can be read until the next is taken."""

    def fill_from(member: Any) -> Callable[[Any], int]:
        def fill(buffer: Any) -> int:
            try:
                return int(member.readinto(buffer))
            except tarfile.TarError as error:
                raise UnreadableError(f"the archive is damaged or cut short: {error}") from None

        return fill

    try:
        # Without `ignore_zeros`, a damaged header ends the archive in silence. Without `stream`, every header is kept.
        options: dict[str, Any] = {"ignore_zeros": True, "stream": True}
        with tarfile.open(fileobj=stream, mode="r|", bufsize=2**16, **options) as archive:
            for entry in archive:
                if entry.isfile():
                    count = meter.count_unpacked if entry.issparse() else _ignore
                    yield entry.name, io.BufferedReader(_Counted(fill_from(archive.extractfile(entry)), count), _BUFFER)
    except tarfile.TarError as error:
        raise UnreadableError(f"the archive is damaged or cut short: {error}") from None


def _ignore(size: int) -> None:
    """A member's bytes were counted as the archive's."""
