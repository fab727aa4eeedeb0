import asyncio
import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import aiohttp
import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from benchmarks.rescue import scores
from benchmarks.rescue.arms import ARMS, Trial, no_guard
from benchmarks.rescue.recordings import Recordings
from benchmarks.rescue.tasks import HALVES, TASKS, Task
from midthought.base.errors import UsageError
from midthought.core.servers.address import Address
from midthought.core.servers.detect import detect
from midthought.core.servers.known import KNOWN

_LOCAL_MODEL = "smollm3"


@click.command()
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="For the recordings.")
@click.option("--upstream", "upstreams", metavar="URL", multiple=True, help="Your server; repeat it for replicas.")
@click.option("--model", default=_LOCAL_MODEL, show_default=True)
@click.option("--api-key-env", metavar="NAME", help="The variable that holds your server's key.")
@click.option("--cap", type=click.IntRange(1_024), default=1_024, show_default=True, help="It should cut the thought.")
@click.option("--half", type=click.Choice([*HALVES, "both"]), default="report", show_default=True)
@click.option("--arm", "arms", type=click.Choice(ARMS), multiple=True, help="Only this way; may be repeated.")
@click.option("--task", "names", type=click.Choice([task.name for task in TASKS]), metavar="NAME", multiple=True)
@click.option("--parallel", type=click.IntRange(1), default=8, show_default=True, help="Tasks at once on each server.")
def main(
    out: Path,
    upstreams: tuple[str, ...],
    model: str,
    api_key_env: str | None,
    cap: int,
    half: str,
    arms: tuple[str, ...],
    names: tuple[str, ...],
    parallel: int,
) -> None:
    """Compare the ways of recovering a cut thought, on small tasks with hidden checks.

    With no --upstream it installs SmolLM3-3B and serves it on one core, which takes hours. Every reply is kept in
    --out, so the same command goes on where it stopped, and asks only for what a change to the guard has changed.
    The checks run the model's code as you: use a container or a spare machine.
    """
    tasks = [task for task in TASKS if (task.name in names if names else half in (task.half, "both"))]
    if api_key_env and api_key_env not in os.environ:
        raise click.UsageError(f"The variable {api_key_env} is not set.")
    headers = {"Authorization": f"Bearer {os.environ[api_key_env]}"} if api_key_env else {}
    with ExitStack() as stack:
        if not upstreams:
            from benchmarks.rescue.local_model import served

            upstreams = (stack.enter_context(served(parallel)),)
        chosen = [arm for arm in ARMS if arm in (arms or ARMS)]
        try:
            grades = asyncio.run(_run(tasks, chosen, upstreams, headers, model, cap, parallel, out))
        except (aiohttp.ClientError, RuntimeError, UsageError) as error:
            raise click.ClickException(f"{error}\nWhat was recorded is kept: run the same command to go on.") from None
    (out / "results.json").write_text(json.dumps([asdict(grade) for grade in grades], indent=1))
    Console(width=160).print(scores.table(grades))
    click.echo(f"Each task's result is in {out / 'results.json'}", err=True)


async def _run(
    tasks: Sequence[Task],
    arms: Sequence[str],
    upstreams: Sequence[str],
    headers: dict[str, str],
    model: str,
    cap: int,
    parallel: int,
    out: Path,
) -> list[scores.Grade]:
    addresses = [Address.parse(url) for url in upstreams]
    slots = [asyncio.Semaphore(parallel) for _ in addresses]
    # llama-server closes a connection after each stream, whatever its headers say.
    connector, no_limit = aiohttp.TCPConnector(force_close=True), aiohttp.ClientTimeout()
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    async with aiohttp.ClientSession(connector=connector, timeout=no_limit, headers=headers) as session:
        recordings = Recordings(out / "recordings", session)
        profile = await recordings.probe(addresses[0], detect(addresses[0].host, model, KNOWN))
        with Progress(*columns, console=Console(stderr=True)) as progress:
            bar = progress.add_task("Turns", total=len(tasks) * len(arms))

            async def all_arms(task: Task) -> list[scores.Grade]:
                server = TASKS.index(task) // len(HALVES) % len(addresses)  # a task stays where its prompt is cached
                trial, grades = Trial(task, recordings, addresses[server], profile, model, cap), []
                async with slots[server]:
                    was_cut = (await no_guard(trial)).said.stop == "length"
                    for arm in arms:
                        grades.append(await asyncio.to_thread(scores.grade, task, arm, await ARMS[arm](trial), was_cut))
                        progress.advance(bar)
                return grades

            return [grade for grades in await asyncio.gather(*map(all_arms, tasks)) for grade in grades]


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.rescue")
