"""Keeps libraries' own words out of the log: their messages and exceptions quote headers and URLs, keys and all."""

import logging
import traceback
from pathlib import Path


def without_data(record: logging.LogRecord) -> bool:
    """A filter that leaves only the kind of error and where it was raised."""
    error = record.exc_info[1] if record.exc_info else None
    place = f"{Path(record.pathname).name}:{record.lineno}"
    if error and (frames := traceback.extract_tb(error.__traceback__)):
        place = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[:-4:-1])
    what = type(error).__name__ if error else "a problem"
    record.msg, record.args = f"{record.name} reported {what} at {place}; its words are left out", ()
    record.exc_info = record.exc_text = record.stack_info = None
    return True


library_log = logging.getLogger("midthought.http")
"""For a library that takes a logger."""
library_log.addFilter(without_data)


def only_our_words(record: logging.LogRecord) -> bool:
    """The same filter, for a handler that also gets the guard's own lines."""
    return record.name.partition(".")[0] == "midthought" or without_data(record)
