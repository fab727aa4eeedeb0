"""A front for llama-server that answers the first request with a recorded thought, and forwards all others."""

import http.client
import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from midthought.testing import Prompt
from midthought.testing.dialects import DIALECTS
from midthought.testing.streams import STREAMS, Block, Generated
from tests.support.requests import PATHS


@contextmanager
def replaying(upstream: str, wire: str, pieces: list[str], prompt_tokens: int, cap: int) -> Iterator[str]:
    """`pieces` are the deltas of a thought that ran to the cap. Yields the URL."""
    recordings = [Generated([Block("thought", pieces)], "cap", prompt_tokens, cap, cap, "")]

    class Front(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path == PATHS[wire] and recordings:
                prompt = Prompt.read(wire, json.loads(body), {})
                self._send(200, "text/event-stream", STREAMS[wire](recordings.pop(), prompt, DIALECTS["llama.cpp"]))
                return
            with closing(http.client.HTTPConnection(upstream.removeprefix("http://"))) as connection:
                connection.request(self.command, self.path, body or None)
                with connection.getresponse() as reply:
                    self._send(reply.status, reply.getheader("Content-Type"), iter(reply.read1, b""))

        do_GET = do_POST

        def _send(self, status: int, kind: str, chunks: Iterable[bytes]) -> None:
            with suppress(ConnectionError):  # The guard hangs up on a loop.
                self.send_response_only(status)
                self.send_header("Content-Type", kind)
                self.end_headers()
                self.wfile.writelines(chunks)

    with ThreadingHTTPServer(("127.0.0.1", 0), Front) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{front.server_port}"
        finally:
            front.shutdown()
