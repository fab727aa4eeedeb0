import click

from midthought.base.system import run_async
lazy from midthought.guard.live.turn import describe
lazy from midthought.testing.demo import task
lazy from midthought.testing.demo.trial import run_trial


@click.command("demo")
def command() -> None:
    """Show the failure and its rescue, on the built-in scripted model.

    A small agent runs twice in a temporary repository, over HTTP on loopback: once bare and once guarded.

    \b
    Example:
      midthought demo
    """

    click.echo(f"The model is scripted: it thinks for {task.THOUGHT_TOKENS:,} tokens, and the cap is {task.CAP:,}.")
    click.echo(f"The agent's task: {task.REQUEST}")
    for title, guarded in (("Without midthought", False), ("With midthought", True)):
        trial = run_async(run_trial(guarded))
        added = sum(line.startswith("+") and not line.startswith("+++") for line in trial.diff.splitlines())
        rows = [("guard", line) for turn in trial.turns for each in turn.attempts if (line := describe(turn, each))]
        rows += [
            ("agent", f'"{trial.last_words}"' if trial.last_words else "finished, and said nothing"),
            ("diff", f"{added} lines added" if trial.diff else "empty"),
            ("tests", "pass" if trial.tests_pass else "fail"),
            ("tokens", f"{trial.tokens:,} generated"),
        ]
        click.secho(f"\n{title}", bold=True)
        for name, value in rows:
            click.echo(f"  {name:<7} {value}")
    if not trial.tests_pass:
        raise click.ClickException("The guarded run did not pass its tests. This is a fault in midthought.")
