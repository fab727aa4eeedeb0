"""What the shell offers for the values of options and arguments."""

from collections.abc import Callable, Iterable

import click
lazy from click.shell_completion import CompletionItem

lazy from midthought.archives.sessions.finding import recent_cuts


def one_of(names: Iterable[str]) -> Callable[[click.Context, click.Parameter, str], list[CompletionItem]]:
    """For a value that may also be something else, and so is no `click.Choice`."""
    return click.Choice(list(names)).shell_complete


def cuts(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    """The ids of recent cuts, or else files."""
    ids = [CompletionItem(cut.id, help=cut.verdict) for cut in recent_cuts(prefix=start)]
    return ids or [CompletionItem(start, type="file")]
