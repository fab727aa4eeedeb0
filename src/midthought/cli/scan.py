import gc
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import msgspec
lazy from rich.console import Console
lazy from rich.progress import Progress

from midthought.archives.audit import export
from midthought.archives.audit.gates import GATES, failures
from midthought.archives.audit.inputs import Files
from midthought.archives.audit.scan import Grouping, Scan, scan
from midthought.archives.sessions import index
from midthought.archives.sessions.files import usual_places
from midthought.base.errors import UsageError
from midthought.base.system import keep_freed_memory
from midthought.cli import completion
from midthought.cli.terminal import one_line, plain
lazy from midthought.archives.audit.page import Page
lazy from midthought.cli.scan_table import print_scan

_PROGRESS_AFTER_SECONDS = 0.5


def _gates(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    names = [name.strip().replace("_", "-") for value in values for name in value.split(",")]
    return [click.Choice(list(GATES)).convert(name, parameter, context) for name in names]


@click.command("scan")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(allow_dash=True, readable=False))
@click.option("--cap", type=click.IntRange(1), metavar="N", help="The output cap, where files do not record it.")
@click.option("--window", type=click.IntRange(1), metavar="N", help="The context window, likewise.")
@click.option("--by", type=click.Choice(["folder", "model", "harness"]), help="Add up the sessions of each.")
@click.option("--all", "everything", is_flag=True, help="List every session and cut, however many.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV in place of the table.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a report page.")
@click.option(
    "--fail-on",
    multiple=True,
    callback=_gates,
    shell_complete=completion.one_of(GATES),
    metavar="WHAT",
    help=f"Exit 3 on: {', '.join(GATES)}.",
)
def command(
    paths: tuple[str, ...],
    cap: int | None,
    window: int | None,
    by: Grouping | None,
    everything: bool,
    as_json: bool,
    as_csv: bool,
    html: Path | None,
    fail_on: list[str],
) -> None:
    """Find the runs that were lost, and why, in session files, llama-server logs and journals.

    It reads Claude Code, OpenCode, Kilo, pi, Codex, Qwen Code, Cline, mini-swe-agent and Inspect. A PATH is a file, a
    folder, a compressed file, a tar archive, or - for standard input. With none, the harnesses' usual folders are read.
    Exits 2 if no session could be read.

    \b
    Example:
      midthought scan runs/ --by model --html report.html --fail-on lost,unread
    """
    if as_json and as_csv:
        raise UsageError("Choose one of --json and --csv.")
    files = Files(paths or _usual_paths())
    page = Page(html, files, plain) if html else None
    result = _read(files, cap, window, page)
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(export.as_json(result, by))))
    elif as_csv:
        click.echo(plain(export.as_csv(result, by)), nl=False)
    else:
        print_scan(result, by, everything)
    if not result.sessions:
        raise UsageError("No session could be read: name the files or folders that a harness wrote.")
    if page:
        page.write(result, by)
        click.echo(f"Wrote {one_line(str(html))}", err=True)
    if failed := failures(result, fail_on):
        click.echo(f"midthought: failing on {', '.join(f'{gate} ({n:,})' for gate, n in failed.items())}", err=True)
        sys.exit(3)


def _usual_paths() -> list[str]:
    places = usual_places()
    if not (found := [str(place) for place in places if place.exists()]):
        raise UsageError(f"No harness has sessions in {', '.join(map(str, places))}: name a file or a folder.")
    return found


def _read(files: Files, cap: int | None, window: int | None, page: Page | None) -> Scan:
    gc.freeze()  # or the collector walks every imported module again and again
    gc.set_threshold(50_000)
    keep_freed_memory()
    with _progress(files.bytes) as advance:
        result = scan(files, cap, window, page.exhibits if page else None, advance)
    if warning := index.remember(result.entries):
        click.echo(f"midthought: {one_line(warning)}", err=True)
    return result


@contextmanager
def _progress(total: int) -> Iterator[Callable[[int], None] | None]:
    """A bar on a terminal, once the scan has turned out to be a long one."""
    if not sys.stderr.isatty():
        yield None
        return
    due, done, bar = time.monotonic() + _PROGRESS_AFTER_SECONDS, 0, None

    def advance(size: int) -> None:
        nonlocal done, bar
        done += size
        if bar is None and time.monotonic() > due:
            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task("Scanning", total=total or None)
        if bar:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance
