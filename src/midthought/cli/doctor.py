import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
import msgspec
lazy from rich.console import Console
lazy from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn
lazy from rich.table import Table
lazy from rich.text import Text

from midthought.base.errors import UsageError
from midthought.base.system import run_async
from midthought.cli.options import settings_options
from midthought.cli.terminal import one_line
from midthought.settings import Settings
lazy from midthought.guard.doctor.findings import duration
lazy from midthought.guard.doctor.report import Report, check_up

_RECOVERIES = {
    "resume": "resume: the thought goes on where it was cut",
    "close": "close: the model acts on the thought so far",
    "hand_back": "hand back: the thought returns to the model as a message",
    "redo": "redo: the thought is hidden or signed, so the turn is redone with more room",
}


@click.command("doctor")
@click.option("--upstream", metavar="URL|NAME", help="The model server's URL, or its name in the settings.")
@settings_options(("server", "window", "deadline"))
@click.option("--model", metavar="NAME", help="The model to test. Default: the first that the server lists.")
@click.option("--api-key-env", metavar="NAME", help="The variable that holds the key for a hosted server.")
@click.option("--cap", type=click.IntRange(1), metavar="N", help="Check this cap, in place of each harness's own.")
@click.option("--budget", type=click.IntRange(1), metavar="N", help="Check this thinking budget, likewise.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    settings: Settings,
    upstream: str | None,
    model: str | None,
    api_key_env: str | None,
    cap: int | None,
    budget: int | None,
    as_json: bool,
) -> None:
    """Check that a cap, budget, window and time limit will work, before a run depends on them.

    It sends the model about seven small requests, and reads the limits of each harness that is configured to use
    this upstream. It exits 1 if the set-up will lose turns.

    \b
    Example:
      midthought doctor --upstream http://localhost:8080 --deadline 40m
    """

    settings = _for_one_upstream(settings, upstream)
    key = os.environ.get(api_key_env, "").strip() if api_key_env else None
    if api_key_env and not key:
        raise UsageError("The variable that --api-key-env names is empty: give its name, and export the key in it.")
    with _progress() as on_progress:
        report = run_async(check_up(settings, model, key, cap, budget, on_progress))
    if as_json:
        fields = msgspec.to_builtins(report)
        click.echo(json.dumps({"ok": report.ok} | fields.pop("facts") | fields, indent=2))
    else:
        _print(report)
    sys.exit(0 if report.ok else 1)


def _for_one_upstream(settings: Settings, wanted: str | None) -> Settings:
    """The settings for the server that `--upstream` names, or else for the unnamed or only one."""
    each, names = settings.by_upstream(), ", ".join(settings.upstreams)
    if not wanted:
        if "" not in each and len(each) > 1:
            raise UsageError(f"Several upstreams are set: pass --upstream with one of {names}.")
        return next(iter(each.values()))
    if wanted in each:
        # A named upstream may not inherit these from the file, but as flags they describe the one that is checked.
        flags = click.get_current_context().params
        given = {name: getattr(settings, name) for name in ("server", "window") if flags[name]}
        return msgspec.structs.replace(each[wanted], **given)
    if names and "/" not in wanted:
        raise UsageError(f"No upstream has that name: pass --upstream with a URL, or with one of {names}.")
    return msgspec.structs.replace(settings, upstream=re.sub(r"^[\w.-]+=", "", wanted), upstreams={})


@contextmanager
def _progress() -> Iterator[Callable[[str, int], None]]:
    """On standard error: a spinner on a terminal, and a line for each check elsewhere."""

    console, columns = Console(stderr=True), (SpinnerColumn(), "{task.description}", "{task.completed} tokens")
    with Progress(
        *columns, TimeElapsedColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def show(purpose: str, tokens: int) -> None:
            if not console.is_terminal and purpose != bar.tasks[0].description:
                click.echo(f"{purpose}...", err=True)
            bar.update(task, description=purpose, completed=tokens)

        yield show


def _print(report: Report) -> None:

    console, table = Console(highlight=False), Table.grid(padding=(0, 2))
    for name, value in _rows(report):
        table.add_row(Text(name, style="bold"), Text(one_line(value)))
    console.print(table)
    for finding in report.findings:
        level = Text(f"\n{finding.level}: ", style="bold red" if finding.level == "error" else "bold yellow")
        console.print(level + Text(f"{one_line(finding.problem)}\n{one_line(finding.fix)}"), soft_wrap=True)
    if not report.findings:
        console.print("\nNo problems found.")


def _rows(report: Report) -> list[tuple[str, str]]:

    def tokens(count: int | None, otherwise: str) -> str:
        return f"{count:,}" if count else otherwise

    def budget_row(name: str) -> str:
        reason = facts.why_untested.get(name)
        return f"untested: {reason}" if reason else str(getattr(facts, name))

    facts = report.facts
    caps = [f"the request's own is {'honoured' if facts.honours_cap else 'ignored'}"]
    caps += [f"at most {facts.max_cap:,}"] if facts.max_cap else []
    caps += [f"{facts.default_cap:,} if it sends none"] if facts.default_cap else []
    time = f"{report.cap:,} tokens in {duration(report.seconds_for_cap)}" if report.seconds_for_cap else "unknown"
    rows = [
        ("Server", f"{facts.server} at {facts.url}"),
        ("Model", facts.model),
        ("Window", tokens(facts.window, "not reported")),
        ("Cap", "; ".join(caps)),
        (
            "Thinking budget",
            budget_row("budget") + (f" by the server's {facts.server_budget:,}" if facts.server_budget else ""),
        ),
        *([("Budget on Messages", budget_row("messages_budget"))] if "messages" in facts.recoveries else []),
        *((f"Recovery on {wire.title()}", _RECOVERIES[step]) for wire, step in facts.recoveries.items()),
        ("Speed", f"{facts.tokens_per_second:,.1f} tokens a second" if facts.tokens_per_second else "unknown"),
        ("Full cap", time + (f", against a deadline of {duration(report.deadline)}" if report.deadline else "")),
    ]
    for client in report.clients:
        cap, window, budget = (limit.tokens for limit in msgspec.structs.astuple(client.limits))
        rows.append(
            (
                client.label,
                f"cap {tokens(cap, 'not set')}, window {tokens(window, 'not set')}, budget {tokens(budget, 'not set')}",
            )
        )
    return rows if report.clients else [*rows, ("Harnesses", "none is configured to use this upstream")]
