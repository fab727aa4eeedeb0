"""The command line: one module per command, imported only when that command runs."""

import gc
import importlib
from typing import Any

import click

from midthought.base.errors import UsageError

# The summaries live here so that `--help` imports no command.
COMMANDS = {
    "demo": "Show the failure and its rescue, on a scripted model.",
    "run": "Run a harness behind the guard, with no config edited.",
    "serve": "Run the guard as a server.",
    "status": "Show the running turns of every guard on this machine.",
    "runs": "List each run with its result, and how to resume a lost one.",
    "doctor": "Check that a cap, budget, window and time limit will work.",
    "scan": "Audit archived sessions and server logs.",
    "show": "Print one cut turn and its whole thought.",
    "watch": "Guard live session files, with no proxy.",
    "check": "Say by exit code whether a session's last turn produced anything.",
    "salvage": "Rebuild a patch from a lost thought.",
    "scripted": "Serve the scripted model, to test a harness against.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        gc.disable()  # imports make many objects, and next to no garbage
        try:
            command: click.Command = importlib.import_module(f"midthought.cli.{cmd_name}").command
        finally:
            gc.enable()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            click.echo(f"midthought: {error}", err=True)
            ctx.exit(2)


@click.group("midthought", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="midthought", message="midthought %(version)s")
def main() -> None:
    """Keep a reasoning model's cut thought from ending a turn with nothing.

    \b
    Example:
      midthought run -- opencode run "Fix the failing test"
    """
