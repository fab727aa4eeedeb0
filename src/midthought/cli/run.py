"""`midthought run`: a harness behind the guard."""

import logging
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import click

from midthought.base import system
from midthought.base.logs import only_our_words
from midthought.cli import completion
from midthought.cli.logs import log_to_stderr
from midthought.cli.options import guard_options
from midthought.cli.terminal import plain
from midthought.harnesses import Invocation, identify, known_harnesses
from midthought.settings import Settings
lazy from midthought.guard.launch import Run
lazy from midthought.guard.launch.resuming import lost_thought

MOST_HELD_WARNINGS = 20


@click.command(
    "run",
    context_settings={"allow_interspersed_args": False},
    epilog=f"Known harnesses: {', '.join(harness.name for harness in known_harnesses())}.",
)
@guard_options
@click.option(
    "--max-loops",
    type=click.IntRange(min=0),
    envvar="MIDTHOUGHT_MAX_LOOPS",
    metavar="N",
    help="Stop a headless command once N turns are lost to loops. With 0, no loop stops it, not even one across turns."
    "  [default: 2 for a known harness, 0 for any other command]",
)
@click.option(
    "--headless/--interactive",
    default=None,
    help="Say whether anyone is at the keyboard. An interactive command is never stopped, keeps its exit code and has"
    " the terminal to itself.  [default: told from the command]",
)
@click.option(
    "--resume",
    shell_complete=completion.cuts,
    metavar="CUT",
    help="Start the first main turn from a lost thought: a cut's id, a session file or a text file.",
)
@click.option(
    "--report",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Write the run's result there, as JSON.",
)
@click.argument(
    "argv",
    nargs=-1,
    required=True,
    type=click.UNPROCESSED,
    metavar="-- COMMAND...",
    shell_complete=completion.one_of(harness.program for harness in known_harnesses()),
)
def command(
    settings: Settings,
    max_loops: int | None,
    headless: bool | None,
    resume: str | None,
    report: Path | None,
    argv: tuple[str, ...],
) -> None:
    """Run a harness behind the guard, with no config edited.

    A known harness is redirected from the servers that it is configured to use, and its subcommands that call no model
    run as they do bare. Any other command needs --upstream, and gets the base-URL variables of the OpenAI and Anthropic
    SDKs.

    \b
    Examples:
      midthought run -- opencode run "Fix the failing test"
      midthought run --resume 3fa9 -- pi -p "Fix the failing test"
      midthought run --upstream http://localhost:8080 -- python agent.py

    \b
    The exit code is the command's own, except:
      2  it cannot be guarded, and was not started
      3  the run was lost: it ended on a cut, an empty turn or a call, or was cut and wrote nothing
      4  midthought stopped it
      5  the guard did not see the last turn
    """
    harness = identify(Invocation(argv, dict(os.environ), Path.cwd(), on_terminal=os.isatty(0) and os.isatty(1)))
    headless = harness.headless if headless is None else headless
    if harness.calls_no_model or (not headless and harness.needs_setting_up):
        harness.invocation.executable()
        if not harness.calls_no_model:
            _say(f"{harness.name} has no provider yet, so this session is not guarded. Set one up, then start again.")
        system.become(list(argv))

    inherited = None
    if resume is not None:
        inherited = lost_thought(resume, settings)
    run = Run(harness, settings, headless=headless, max_loops=max_loops, inherited=inherited, report=report)
    if headless:
        log_to_stderr(settings)
    with nullcontext() if headless else _warnings_held_back():
        result = system.run_async(run.to_end(announce=_say))
    if settings.thoughts and (pointer := run.totals.pointer_to_thought()):
        _say(pointer)
    if inherited and not run.totals.resumed_from:
        _say(
            f"the thought from {inherited.source} was not used: no main turn came, or this service hides its thoughts."
        )
    _say(str(run.totals))
    if result.reason:
        _say(result.reason)
    sys.exit(system.end_like(result.code))


def _say(line: str) -> None:
    with suppress(OSError):  # A closed terminal or pipe must not change the exit code.
        click.echo(f"midthought: {plain(line)}", err=True)


class _HeldWarnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.addFilter(only_our_words)
        self.lines: deque[str] = deque(maxlen=MOST_HELD_WARNINGS)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage())


@contextmanager
def _warnings_held_back() -> Iterator[None]:
    """Keep every library's warnings off a full-screen interface, and print them once it has closed."""
    held = _HeldWarnings()
    logging.captureWarnings(True)
    logging.root.addHandler(held)
    try:
        yield
    finally:
        logging.root.removeHandler(held)
        logging.captureWarnings(False)
        for line in dict.fromkeys(held.lines):
            _say(line)
