"""A real llama-server on loopback."""

import re
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.real.rig import installs

START_SECONDS = 60
# One thread, plain attention and a 32-bit cache are the fastest settings for a tiny model.
FAST = ("--threads", "1", "--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32")


@dataclass(frozen=True)
class LlamaServer:
    url: str
    log: Path
    process: subprocess.Popen[bytes]

    def get(self, path: str) -> str:
        with urllib.request.urlopen(self.url + path, timeout=10) as reply:
            return reply.read().decode()

    def tokens_generated(self) -> int:
        """By the server's own count. It leaves out a reply that was hung up on, whose decoding steps still show."""
        counters = r"^llamacpp:(?:tokens_predicted_total|n_decode_total) (\S+)"
        return max(int(float(figure)) for figure in re.findall(counters, self.get("/metrics"), re.MULTILINE))


@contextmanager
def serve(
    model: Path, *options: str, build: int = installs.LLAMA_WITH_PREFILL, env: dict[str, str] | None = None
) -> Iterator[LlamaServer]:
    port = free_port()
    log_file = model.with_name(f"llama-{port}.log")
    place = ["--host", "127.0.0.1", "--port", str(port)]
    command = [installs.llama_server(build), "--model", model, "--metrics", *place, *FAST, *options]
    with log_file.open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env={"HOME": str(model.parent)} | (env or {}))
    server = LlamaServer(f"http://127.0.0.1:{port}", log_file, process)
    try:
        wait_until_ready(lambda: server.get("/health"), process, log_file, START_SECONDS)
        yield server
    finally:
        process.kill()
        process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until_ready(ask: Callable[[], object], process: subprocess.Popen[bytes], log: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            ask()
            return
        time.sleep(0.05)
    raise RuntimeError(f"{Path(process.args[0]).name} did not start:\n{log.read_text()[-2000:]}")
