"""Gets the thought out of whatever the user names: a cut's id, a session file, a text file or standard input."""

import codecs
import json
import re
import shutil
import sys
import tempfile
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from midthought.archives.sessions.cut import Cut
from midthought.archives.sessions.finding import find_cut, is_session_file
from midthought.base.errors import UsageError

_MOST_BYTES = 8_000_000


def read_source(source: str) -> Cut | str:
    path = Path(source)
    try:
        if source == "-" or path.is_fifo():
            with nullcontext(sys.stdin.buffer) if source == "-" else path.open("rb") as stream:
                return _piped(stream)
        if path.exists() and not path.is_dir() and not is_session_file(path):
            with path.open("rb") as file:
                return _text(file.read(_MOST_BYTES + 1), source)
    except OSError as error:
        raise UsageError(f"Cannot read {source}: {error.strerror}.") from None
    return find_cut(source)


def _piped(stream: BinaryIO) -> Cut | str:
    """A pipe can be read only once, so what may be a session goes to a file first."""
    data = stream.read(_MOST_BYTES + 1)
    if data.startswith(b"{"):
        with tempfile.TemporaryDirectory(prefix="midthought-") as folder:
            with (copy := Path(folder, "input")).open("wb") as file:
                file.write(data)
                shutil.copyfileobj(stream, file)
            if is_session_file(copy):
                return find_cut(str(copy))
    return _text(data, "The input")


def _text(data: bytes, name: str) -> str:
    if len(data) > _MOST_BYTES:
        raise UsageError(f"{name} is over {_MOST_BYTES:,} bytes. Pass the part that matters.")
    # The decoder holds back a character that the cut split. Guessing other encodings would put wrong letters in code.
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
    with suppress(UnicodeError):
        if "\0" not in (text := decoder.decode(data)):
            return re.sub(r"\r(?!\n)", "\n", text)
    raise UsageError(f"{name} is neither a session file nor UTF-8 or UTF-16 text. Save the thought as UTF-8.")
