"""The guard's log lines, on standard error."""

import json
import logging
from datetime import UTC, datetime

from midthought.base.logs import only_our_words
from midthought.cli.terminal import one_line
from midthought.settings import Settings


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"midthought: {one_line(record.getMessage())}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(line | getattr(record, "fields", {}))


def log_to_stderr(settings: Settings) -> logging.Handler:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Text())
    handler.addFilter(only_our_words)
    logging.getLogger("midthought").setLevel(logging.INFO)
    logging.root.addHandler(handler)  # or libraries would print their warnings themselves
    return handler
