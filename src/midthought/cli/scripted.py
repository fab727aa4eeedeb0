import threading
from contextlib import suppress

import click

from midthought.testing import SCENARIOS, ScriptedServer, scenario
from midthought.testing.dialects import DIALECTS


@click.command("scripted")
@click.argument("name", metavar="SCENARIO", type=click.Choice(list(SCENARIOS)))
@click.option("--plays", type=click.Choice(list(DIALECTS)), default="unknown", help="The server to imitate.")
@click.option("--times", type=click.IntRange(0), default=1, show_default=True, help="How often it fails first.")
@click.option("--forever", is_flag=True, help="Never stop failing.")
@click.option("--port", type=click.IntRange(0, 65_535), default=0, help="Default: any free one.")
def command(name: str, plays: str, times: int, forever: bool, port: int) -> None:
    """Serve the scripted model on loopback, and print its URL.

    It speaks all three protocols. It fails in the way that SCENARIO names, then calls the harness's shell tool to
    write hello.txt, then says that it is done.

    \b
    Scenarios:
      healthy, cut-thought, cut-early, cut-text, cut-call, cut-call-mislabelled,
      loop, silent, dropped, no-terminal, overflow, refusal

    \b
    Example:
      midthought scripted cut-thought --port 8080
    """
    with ScriptedServer(scenario(name, None if forever else times), plays, port) as server, suppress(KeyboardInterrupt):
        server.keeps_traffic = False
        click.echo(server.url)
        threading.Event().wait()
