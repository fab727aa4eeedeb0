"""The trials, added up."""

from dataclasses import asdict
from statistics import mean

from rich.table import Table

from benchmarks.tasks.trial import SIDES, Trial


def totals(trials: list[Trial]) -> dict[str, float]:
    return {
        "runs": len(trials),
        "passed": sum(trial.passed for trial in trials),
        "pass_rate": mean(trial.passed for trial in trials),
        "mean_output_tokens": mean(trial.output_tokens for trial in trials),
        "mean_seconds": mean(trial.seconds for trial in trials),
        "rescues": sum(trial.rescues for trial in trials),
        "timeouts": sum(trial.exit_code is None for trial in trials),
    }


def by_side(trials: list[Trial]) -> dict[str, dict[str, float]]:
    groups = {side: [trial for trial in trials if trial.side == side] for side in SIDES}
    return {side: totals(group) for side, group in groups.items() if group}


def as_json(trials: list[Trial]) -> dict[str, object]:
    return {"totals": by_side(trials), "trials": [asdict(trial) for trial in trials]}


def as_table(trials: list[Trial]) -> Table:
    estimated = " Some token counts are estimates." if any(trial.estimated for trial in trials) else ""
    table = Table("Task", "Side", box=None, caption=f"Output tokens and seconds are means for one run.{estimated}")
    for heading in ("Passed", "Tokens", "Seconds", "Rescues", "Timeouts"):
        table.add_column(heading, justify="right")
    groups = {name: [trial for trial in trials if trial.task == name] for name in sorted({t.task for t in trials})}
    for name, group in (groups | {"all": trials}).items():
        for side, figures in by_side(group).items():
            table.add_row(name, side, *(cell.format(**figures) for cell in _CELLS))
    return table


_CELLS = (
    "{passed}/{runs} ({pass_rate:.0%})",
    "{mean_output_tokens:,.0f}",
    "{mean_seconds:,.0f}",
    "{rescues}",
    "{timeouts}",
)
