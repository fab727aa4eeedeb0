import logging
lazy import asyncio

import click

from midthought.base.system import catching_stop_signals, run_async
from midthought.cli.logs import log_to_stderr
from midthought.cli.options import server_options
from midthought.core.servers.address import is_loopback
from midthought.settings import Settings, route_url
lazy from midthought.guard.proxy import serving

log = logging.getLogger("midthought")


@click.command("serve")
@server_options
def command(settings: Settings) -> None:
    """Run the guard as a server, in front of one upstream or several.

    Point a harness's base URL at the guard, with /to/NAME after it for an upstream that has a name. Each flag is also
    a MIDTHOUGHT_ variable and a key in the settings file.

    \b
    Examples:
      midthought serve --upstream http://localhost:8080
      midthought serve --upstream local=http://localhost:8080 --upstream lab=http://lab:8000
    """
    log_to_stderr(settings)
    run_async(_serve(settings))


async def _serve(settings: Settings) -> None:

    stop, task = asyncio.Event(), asyncio.current_task()

    def on_signal(_: int) -> None:
        if stop.is_set() and task:
            task.cancel()
        stop.set()

    try:
        with catching_stop_signals(on_signal):
            async with serving(settings) as url:
                verb = "observing" if settings.observe else "guarding"
                for name, own in settings.by_upstream().items():
                    log.info("%s %s at %s", verb, own.address(), route_url(url, name))
                if not is_loopback(settings.host):
                    log.warning("Whoever can reach this port can reach the upstream: the guard has no login.")
                await stop.wait()
                log.info("stopping; running turns get %g s to finish", settings.drain)
    except asyncio.CancelledError:
        log.info("stopped without waiting")
