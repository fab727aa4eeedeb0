"""Records what is sent to a real server, which keeps no copy of its requests."""

import re
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Tap:
    url: str
    connections: list[bytearray]

    def requests_for_replies(self) -> list[str]:
        """Each with its headers, in the order of their connections."""
        requests = (part for sent in self.connections for part in re.split(r"(?:POST|GET) (?=/)", sent.decode()))
        return [part for part in requests if re.match(r"/v1/(chat/completions|messages|responses)[? ]", part)]


@contextmanager
def tapped(url: str) -> Iterator[Tap]:
    place, connections = urlsplit(url), []

    def relay(client: socket.socket, *_: object) -> None:
        connections.append(sent := bytearray())
        with socket.create_connection((place.hostname, place.port)) as server:
            threading.Thread(target=_copy, args=(server, client, len), daemon=True).start()
            _copy(client, server, sent.extend)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), relay) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Tap(f"http://127.0.0.1:{listener.server_address[1]}", connections)
        finally:
            listener.shutdown()


def _copy(source: socket.socket, target: socket.socket, note: Callable[[bytes], object]) -> None:
    with suppress(OSError):
        while data := source.recv(65_536):
            note(data)
            target.sendall(data)
    with suppress(OSError):  # A hang-up has to reach the other side.
        target.shutdown(socket.SHUT_RDWR)
