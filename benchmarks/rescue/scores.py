"""Grades what a client was left with, and adds the grades up. It shares no judgement with the guard."""

import json
import math
import re
import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rich import box
from rich.table import Table

from benchmarks.rescue.arms import ARMS, Outcome
from benchmarks.rescue.tasks import SOLUTION, Task

_MARKUP = re.compile(r"""</?think>|</?tool_call>|["']name["']\s*:\s*["']write_file""")
_Z = 1.96


@dataclass(frozen=True)
class Grade:
    task: str
    kind: str
    arm: str
    was_cut: bool
    called: bool
    answered: bool
    """It ended cleanly, in text alone, with no markup in it."""
    passed: bool
    false_success: bool
    """It ended cleanly, but with no call where one was needed, with nothing at all, or with markup in its text."""
    generated: int
    read: int
    steps: list[str]


def grade(task: Task, arm: str, outcome: Outcome, was_cut: bool) -> Grade:
    said = outcome.said
    clean, has_markup = said.stop in ("stop", "tool_calls"), bool(_MARKUP.search(said.text))
    called = clean and bool(said.calls) and not has_markup
    answered = clean and not said.calls and bool(said.text.strip()) and not has_markup
    if task.needs_call:
        passed = called and task.accepts_file(_written(said.calls))
    else:
        passed = answered and task.accepts_text(said.text)
    false_success = clean and not (called or (answered and not task.needs_call))
    figures = (outcome.generated, outcome.read, outcome.steps)
    return Grade(task.name, task.kind, arm, was_cut, called, answered, passed, false_success, *figures)


def table(grades: Sequence[Grade]) -> Table:
    headings = ("Way", "Calls", "Files pass", "False successes", "Text answers", "Generated", "Read again")
    result = Table(*headings, box=box.MARKDOWN)
    for arm in ARMS:
        own = [each for each in grades if each.arm == arm]
        files = [each for each in own if each.kind == "file" and each.was_cut]
        others = [each for each in own if each.kind != "file"]
        cut_others = [each for each in others if each.was_cut]
        if own:
            shares = (_share(files, lambda g: g.called), _share(files, lambda g: g.passed))
            shares += (_share([*files, *others], lambda g: g.false_success), _share(cut_others, lambda g: g.answered))
            result.add_row(arm, *shares, _mean([g.generated for g in files]), _mean([g.read for g in files]))
    return result


def _written(calls: Sequence[str]) -> str:
    """The last content that was written to the solution."""
    source = ""
    for call in calls:
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            arguments = json.loads(call)
            source = str(arguments["content"]) if arguments["path"].endswith(SOLUTION) else source
    return source


def _share(grades: Sequence[Grade], holds: Callable[[Grade], bool]) -> str:
    """With Wilson's 95% interval."""
    count, total = sum(map(holds, grades)), len(grades)
    if not total:
        return "-"
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return f"{count}/{total} ({max(centre - half, 0) * 100:.0f}-{centre + half:.0%})"


def _mean(values: Sequence[int]) -> str:
    """With the normal 95% interval."""
    if len(values) < 2:
        return f"{values[0]:,}" if values else "-"
    return f"{statistics.mean(values):,.0f} ± {_Z * statistics.stdev(values) / math.sqrt(len(values)):,.0f}"
