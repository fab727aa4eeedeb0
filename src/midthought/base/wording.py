"""Numbers as people read them. A figure that cannot be told is a question mark."""

import re

UNKNOWN = "?"


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def counted(value: int | None, noun: str) -> str:
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def share(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.0%}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5_400 else f"{seconds / 3_600:.1f} h"


def in_natural_order(name: str) -> list[str]:
    """A sort key that puts run-2 before run-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
