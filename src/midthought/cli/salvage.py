"""The `salvage` command."""

import json
import shlex
import sys
from pathlib import Path

import click

from midthought.base.errors import UsageError
from midthought.base.wording import counted
from midthought.cli import completion
from midthought.cli.terminal import one_line, plain
from midthought.salvage import Placement, Salvaged
from midthought.salvage.output import save
from midthought.salvage.output.apply import apply
from midthought.salvage.salvager import Salvager
from midthought.salvage.source import Source, read_source
lazy from midthought.salvage.output.check import Run, check_patches

_CHECK_FAILED = 1
_NOTHING_USABLE = 3


@click.command("salvage")
@click.argument("source", shell_complete=completion.cuts)
@click.option("--repo", type=click.Path(path_type=Path), default=".", metavar="DIR", help="The project. Default: here.")
@click.option(
    "--check",
    "check",
    metavar="CMD",
    help="Run CMD in temporary copies, without the patch and with it. This runs the model's code.",
)
@click.option(
    "--check-timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=600,
    metavar="SECONDS",
    help="For each run. Default: 600.",
)
@click.option(
    "--apply", "applies", is_flag=True, help="Also write the changes, all or none. With --check, only if it passes."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Save every block, the patch and a report in a new folder.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report, with the patch in it, as JSON.")
def command(
    source: str, repo: Path, check: str | None, check_timeout: float, applies: bool, out: Path | None, as_json: bool
) -> None:
    """Rebuild a patch from the code that a cut thought drafted. No model is needed.

    SOURCE is a cut's id, a session file, a text file or - for standard input. The patch goes to standard output, and
    where each block went to standard error. Exits 1 if --check fails, and 3 if the thought has no usable code.

    \b
    Example:
      midthought salvage session.jsonl > salvaged.patch
      midthought salvage 3fa9 --repo ~/ledger --check "go test ./..." --apply
    """
    if out:
        save.require_empty(out)
    found = read_source(source)
    if found.description:
        _say(found.description)
    salvager = Salvager(found.thought, repo, found.written_later)
    result, passed = salvager.without(), None
    if check and result.patch:
        passing = check_patches(salvager, result, check, check_timeout, _tell_run)
        result, passed = passing or result, passing is not None
    _tell_blocks(result)
    if out:
        save.save(result, passed, out)
        _say(f"Saved every block in {out}.")
    _mind_later_work(result, salvager, found, applies=applies)
    if applies and result.patch and passed is not False:
        apply(result.changes, repo)
    if as_json:
        click.echo(json.dumps(save.report(result, passed), indent=2))
    else:
        _print_patch(result.patch)
    exit_code = _conclude(result, repo, passed, applies=applies)
    if found.can_be_resumed and (exit_code or any(each.reason in ("doubtful", "cut") for each in result.unplaced)):
        _tell_how_to_resume(source)
    sys.exit(exit_code)


def _mind_later_work(result: Salvaged, salvager: Salvager, source: Source, *, applies: bool) -> None:
    if signs := list(filter(None, (source.later_work(each.path, salvager.repository) for each in result.changes))):
        warning = f"{'; '.join(signs)}, so the patch may undo later work."
        if applies:
            raise UsageError(f"Nothing was written: {warning} Run without --apply, read the patch, and use git apply.")
        _say(warning)


def _tell_how_to_resume(source: str) -> None:
    is_piped = source == "-" or Path(source).is_fifo()
    _say("To let a model finish it from the thought" + (", save that as FILE and run:" if is_piped else ":"))
    _say(f"  midthought run --resume {'FILE' if is_piped else shlex.quote(source)} -- YOUR-AGENT-COMMAND")


def _say(text: str) -> None:
    click.echo(one_line(text), err=True)


def _print_patch(patch: bytes) -> None:
    """A pipe gets the exact bytes. A terminal gets them as text that cannot drive it."""
    click.echo(plain(patch.decode(errors="replace")) if sys.stdout.isatty() else patch, nl=False)


def _tell_blocks(result: Salvaged) -> None:
    for each in result.blocks:
        outcome = each.path if isinstance(each, Placement) else "left out"
        _say(f"{each.block:>3}. {each.draft.title or '(no title)'} -> {outcome}: {each.why}")


def _tell_run(run: Run) -> None:
    outcome = "passes" if run.passed else f"fails (exit {run.exit_code})"
    if run.exit_code is None:
        outcome = "ran out of time"
    if run.without is None:
        remark = ", so it shows only that the patch breaks nothing" if run.passed else ""
        _say(f"check, with no patch: {outcome}{remark}")
        return
    held_back = f" less block {', '.join(map(str, run.without))}" if run.without else ""
    _say(f"check, with the patch{held_back}: {outcome}")
    if not run.passed and not run.without:
        for line in run.output.splitlines()[-10:]:
            _say(f"    | {line}")


def _conclude(result: Salvaged, repo: Path, passed: bool | None, *, applies: bool) -> int:
    doubtful = sum(each.reason == "doubtful" for each in result.unplaced)
    if not result.patch:
        hint = f" Check that --repo {repo} is its project, or save its blocks with --out DIR." if doubtful else ""
        _say(f"The thought holds no code{' that can be placed' if result.unplaced else ''}.{hint}")
        return _NOTHING_USABLE
    blocks, files = counted(len(result.blocks), "block"), counted(len(result.changes), "file")
    summary = f"Salvaged {len(result.placements)} of {blocks} into {files}"
    summary += f"; {doubtful} found no sure place (--out DIR saves every block)." if doubtful else "."
    if passed is False:
        _say(f"{summary} No patch passed the check, and nothing was written.")
        return _CHECK_FAILED
    ending = "The changes were written." if applies else "Nothing was written: add --apply, or use git apply."
    _say(f"{summary} {ending}")
    return 0
