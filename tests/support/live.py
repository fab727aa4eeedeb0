"""The guard over real sockets: in a thread of this process, or as the command that users run."""

import asyncio
import http.client
import json
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from midthought.archives.journal.store import Store, default_path
from midthought.guard.proxy import serving
from midthought.settings import Settings

MIDTHOUGHT = (sys.executable, "-m", "midthought")


@dataclass
class Guard:
    url: str
    records: list = field(default_factory=list)
    process: subprocess.Popen | None = None

    def send(self, path, body=None, headers=None, method=None):
        """The response, with its body unread. Closing it hangs up."""
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=30)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers or {})
        response = connection.getresponse()
        if connection.sock:
            connection.sock.close()  # the response keeps a reference of its own
        return response


@contextmanager
def guard_for(upstream, **settings):
    started, records = Future(), []

    async def serve():
        async with serving(Settings(upstream=upstream, port=0, drain=0, **settings), [records.append]) as url:
            stop = asyncio.Event()
            started.set_result((url, asyncio.get_running_loop(), stop))
            await stop.wait()

    thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
    thread.start()
    url, loop, stop = started.result(30)
    try:
        yield Guard(url, records)
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()


@contextmanager
def served(upstream, *options, **popen):
    command = [*MIDTHOUGHT, "serve", "--upstream", upstream, "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **popen) as process:
        try:
            lines = iter(process.stderr.readline, "")
            url = next(found[1] for line in lines if (found := re.search(r" at (http://[\d.:]+)", line)))
            yield Guard(url, process=process)
        finally:
            process.kill()


def eventually(condition, seconds=20):
    """Waits for something that another thread or process does. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def journal():
    """Each record in the journal, with its thought."""
    if not default_path().exists():
        return []
    with closing(Store.for_reading(default_path())) as store:
        return list(store.records())


def journal_bytes():
    return b"".join(path.read_bytes() for path in default_path().parent.glob("journal.db*"))
