import itertools
import json
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
from rich.console import Console

from benchmarks.tasks import report
from benchmarks.tasks.problem import PROBLEMS
from benchmarks.tasks.trial import SIDES, Harness, NothingMeasured, Trial, run_trial

WARNING = (
    "The harness will run the model's commands as you, with your files and your network, and the tests will run the "
    "model's code. Use a container or a spare machine."
)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--repeats", type=click.IntRange(1), default=3, show_default=True, help="Runs of each task on each side.")
@click.option("--task", "tasks", type=click.Choice(PROBLEMS), multiple=True, help="Only this task; may be repeated.")
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=40, show_default=True, help="For one run.")
@click.option("--upstream", metavar="URL", help="The server, for a harness that `midthought run` does not know.")
@click.option("--guard-options", default="", metavar="TEXT", help="For the guarded side, such as '--deadline 40m'.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="A new folder for the results.")
@click.option("--yes", is_flag=True, help="Do not ask before running the harness.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
def main(
    repeats: int,
    tasks: tuple[str, ...],
    minutes: float,
    upstream: str | None,
    guard_options: str,
    out: Path | None,
    yes: bool,
    command: tuple[str, ...],
) -> None:
    """Compare your harness and model, bare and guarded, on small hard tasks with hidden tests.

    COMMAND runs the harness headless, and must be allowed to write files. The task is its last argument, or takes the
    place of {prompt}. It runs in an empty folder, so a project's own settings do not apply. It prints a table, and
    writes results.json after every run. A few runs prove little: a model's results vary a great deal.

    \b
    Example:
      python -m benchmarks.tasks --repeats 5 --out results -- pi -p
    """
    if out and out.exists() and any(out.iterdir()):
        raise click.UsageError(f"{out} is not empty: name a new folder with --out.")
    click.echo(f"warning: {WARNING}", err=True)
    if not yes:
        click.confirm("Go on?", abort=True, err=True)
    out = (out or Path(tempfile.mkdtemp(prefix="midthought-tasks-"))).resolve()
    harness = Harness(command, minutes * 60, ("--upstream", upstream) if upstream else (), shlex.split(guard_options))
    trials: list[Trial] = []
    try:
        for trial in _trials(harness, list(dict.fromkeys(tasks or PROBLEMS)), repeats, out):
            trials.append(trial)
            (out / "results.json").write_text(json.dumps(report.as_json(trials), indent=2))
            click.echo(f"{trial.task}, {trial.side}: {'passed' if trial.passed else 'failed'}", err=True)
    except NothingMeasured as error:
        raise click.ClickException(str(error)) from None
    Console().print(report.as_table(trials))
    click.echo(f"results.json, and each run's output, workspace and journal, are in {out}", err=True)


def _trials(harness: Harness, tasks: Sequence[str], repeats: int, out: Path) -> Iterator[Trial]:
    for pair, (repeat, task) in enumerate(itertools.product(range(1, repeats + 1), tasks)):
        # The sides take turns to go first, since the second finds the prompt in the server's cache.
        for side in reversed(SIDES) if pair % 2 else SIDES:
            yield run_trial(harness, PROBLEMS[task], side, out / f"{task}-{side}-{repeat}")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.tasks")
