"""The server: what it relays, what it refuses, and how it fails."""

import gzip
import http.client
import json
import socket
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from midthought.guard.proxy import bodies
from midthought.testing import Failure, Model, Reply, prose, sequence
from tests.support import client
from tests.support.live import eventually, guard_for
from tests.support.requests import PATHS, WRITE, each_wire, request

HEALTHY = Reply(prose(50), "Writing it.", (WRITE,))


@pytest.fixture
def mirror():
    """An upstream that describes each request, gzipped, and redirects `/moved`."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            seen = {"method": self.command, "path": self.path, "headers": dict(self.headers), "body": sent.hex()}
            body = gzip.compress(json.dumps(seen).encode())
            self.send_response(307 if self.path.endswith("/moved") else 418)
            for name, value in (("Content-Encoding", "gzip"), ("Set-Cookie", "a=1"), ("Location", "/elsewhere")):
                self.send_header(name, value)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as upstream:
        threading.Thread(target=upstream.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{upstream.server_port}"
        upstream.shutdown()


def mirrored(response):
    return json.loads(gzip.decompress(response.read()))


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@each_wire
@pytest.mark.parametrize("suffix", ["", "/v1", "/v1/"])
def test_a_healthy_stream_arrives_byte_for_byte(scripted_model, wire, suffix):
    model = scripted_model(HEALTHY)
    with guard_for(model.url + suffix) as guard:
        body = guard.send(PATHS[wire], request(wire), {"Authorization": "Bearer k", "X-Midthought-Label": "a"}).read()

    assert body == model.streamed[0]
    assert model.prompts[0].headers["authorization"] == "Bearer k"
    assert "x-midthought-label" not in model.prompts[0].headers
    assert guard.records[0].label == "a"


def test_a_delta_arrives_while_the_upstream_is_still_silent_and_a_hang_up_reaches_it(scripted_model):
    model = scripted_model(Reply(prose(50), "Done.", pause=(2, 600)))
    with guard_for(model.url) as guard:
        with guard.send(PATHS["chat"], request("chat")) as response:
            assert b"reasoning_content" in [response.readline() for _ in range(3)][-1]

        eventually(lambda: model.hang_ups and guard.records)

    assert (len(model.prompts), guard.records[0].outcome) == (1, "abandoned")


@pytest.mark.parametrize("plays", ["llama.cpp", "unknown"])
def test_a_client_that_does_not_stream_hangs_up_the_upstream_too(scripted_model, plays):
    model = scripted_model(Reply(prose(50), "Done.", pause=(0, 600)), plays=plays)
    with guard_for(model.url) as guard:
        connection = http.client.HTTPConnection(guard.url.removeprefix("http://"))
        connection.request("POST", PATHS["chat"], json.dumps(request("chat", stream=False)))
        eventually(lambda: model.prompts)
        connection.close()

        eventually(lambda: model.hang_ups)


@each_wire
@pytest.mark.slow
def test_filler_starts_before_the_upstreams_headers_and_a_stall_is_recovered(scripted_model, wire):
    stalls = Reply("one two three", pause=(0, 600))
    model = scripted_model(sequence(stalls, HEALTHY), "llama.cpp")
    with guard_for(model.url, keep_alive=0.1, upstream_idle=0.5) as guard:
        seen = client.read(wire, 200, guard.send(PATHS[wire], request(wire)).read())

    assert (seen.thought, len(seen.calls)) == (prose(50), 1)
    assert guard.records[0].verdict == "dropped"


@each_wire
def test_a_broken_connection_is_resumed(scripted_model, wire):
    model = scripted_model(sequence(Reply(prose(20), end="drop"), HEALTHY), "llama.cpp")
    with guard_for(model.url) as guard:
        seen = client.read(wire, 200, guard.send(PATHS[wire], request(wire)).read())

    assert (seen.thought, len(seen.calls)) == (prose(50), 1)


@each_wire
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_an_upstream_error_keeps_its_status_body_and_retry_after(scripted_model, wire, stream, status):
    model = scripted_model(lambda _: Failure(status, "No.", {"Retry-After": "7"}))
    with guard_for(model.url) as guard:
        response = guard.send(PATHS[wire], request(wire, stream=stream))
        body = response.read()

    assert (response.status, response.headers["Retry-After"]) == (status, "7")
    assert body == model.respond("POST", PATHS[wire], json.dumps(request(wire)).encode()).body


@pytest.mark.parametrize("path", [PATHS["chat"], "/v1/embeddings"])
def test_an_unreachable_upstream_is_named_without_its_secrets(closed_port, path):
    with guard_for(f"http://me:hunter2@127.0.0.1:{closed_port}/v1?key=sesame") as guard:
        response = guard.send(path, request("chat"))
        message = json.loads(response.read())["error"]["message"]

    assert response.status == 502
    assert message.endswith(f"127.0.0.1:{closed_port}/v1: start the model server, or correct --upstream.")


def test_another_path_is_relayed_untouched_with_no_cookie_kept_and_no_redirect_followed(mirror):
    with guard_for(mirror) as guard:
        first = guard.send("/v1/files/a%2Fb?x=1%202", b"\x00raw", {"X-Own": "1", "Content-Encoding": "gzip"}, "DELETE")
        seen, again, moved = mirrored(first), mirrored(guard.send("/props")), guard.send("/moved")

    assert (first.status, first.headers["Set-Cookie"]) == (418, "a=1")
    assert (seen["method"], seen["path"], seen["body"]) == ("DELETE", "/v1/files/a%2Fb?x=1%202", b"\x00raw".hex())
    assert set(seen["headers"]) - {"Connection"} == {
        "Host",
        "X-Own",
        "Content-Encoding",
        "Content-Length",
        "Accept-Encoding",
    }
    assert "Cookie" not in again["headers"]
    assert (moved.status, moved.headers["Location"]) == (307, "/elsewhere")


@pytest.mark.parametrize("body", [b"{not json", b"[]", b"{}", b'{"messages": 3}', b"[" * 200_000, b""])
def test_a_body_that_does_not_parse_is_forwarded_as_it_came(mirror, body):
    with guard_for(mirror) as guard:
        assert mirrored(guard.send(PATHS["chat"], body))["body"] == body.hex()


@pytest.mark.parametrize("path", ["//other.invalid/x", "http://localhost:1/x", "/@other.invalid/x"])
def test_whatever_the_path_it_goes_to_the_configured_upstream(mirror, path):
    with guard_for(mirror) as guard:
        assert mirrored(guard.send(path))["headers"]["Host"] == mirror.removeprefix("http://")


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/v1/models", {"Origin": "https://page.invalid"}, 403),
        ("/v1/models", {"Origin": "null"}, 403),
        ("/v1/models", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("/v1/models", {"Host": "rebound.invalid:8484"}, 403),
        ("/v1/%2e%2e/%2e%2e/admin", {}, 400),
        ("/v1/responses", {"Upgrade": "websocket", "Connection": "Upgrade"}, 426),
        ("/midthought/thoughts", {}, 404),
        ("/midthought/health", {"Host": "balancer.invalid"}, 200),
        ("/v1/models", {"Host": "localhost:1", "Sec-Fetch-Mode": "cors"}, 418),
        ("/v1/models", {"Host": "guard.invalid", "Origin": "http://ui.invalid"}, 418),
    ],
)
def test_who_is_turned_away(mirror, path, headers, status):
    with guard_for(mirror, allow_hosts=("guard.invalid",), allow_origins=("http://ui.invalid",)) as guard:
        assert guard.send(path, headers=headers).status == status


def test_a_request_past_the_limit_is_refused_before_it_is_read(mirror):
    with guard_for(mirror) as guard:
        response = guard.send(PATHS["chat"], b"", {"Content-Length": str(bodies.MAX_REQUEST + 1)})

        assert (response.status, b"128 MB" in response.read()) == (413, True)


def test_the_server_is_probed_once_and_with_the_clients_key(scripted_model):
    model, calls = scripted_model(HEALTHY, "llama.cpp"), []
    respond = model.respond
    model.respond = lambda *call: calls.append(call) or respond(*call)
    with guard_for(model.url) as guard:
        for _ in range(3):
            guard.send(PATHS["chat"], request("chat"), {"Authorization": "Bearer k"}).read()

    paths = [path for _, path, _, _ in calls]
    assert paths.count("/props") == 1 and paths[-3:] == [PATHS["chat"]] * 3
    assert {headers["authorization"] for *_, headers in calls} == {"Bearer k"}


def test_metrics_count_what_happened(scripted_model):
    model = scripted_model(sequence(Reply(prose(3000), calls=(WRITE,))), "llama.cpp")
    with guard_for(model.url, raise_cap=False) as guard:
        guard.send(PATHS["chat"], request("chat")).read()
        guard.send(PATHS["chat"], request("chat", cap=3500)).read()
        guard.send(PATHS["chat"], request("chat", cap=100)).read()
        eventually(lambda: len(guard.records) == 3)
        lines = guard.send("/midthought/metrics").read().decode().splitlines()

    assert set(lines) >= {
        'midthought_turns_total{outcome="rescued",verdict="cut_draft"} 1.0',
        'midthought_turns_total{outcome="empty",verdict="cut_draft"} 1.0',
        'midthought_recoveries_total{step="resume"} 1.0',
        'midthought_unguarded_requests_total{reason="the cap is tiny"} 1.0',
        "midthought_kept_tokens_total 2048.0",
        "midthought_wasted_tokens_total 100.0",
        "midthought_near_misses_total 1.0",
        "midthought_added_latency_seconds_count 3.0",
    }


@pytest.mark.parametrize("framing", ["gzip", "to the end", "tiny chunks"])
def test_a_burst_arrives_whole_however_its_body_is_framed(framing):
    first, *rest = (
        Model(Reply(prose(20_000), "Done."))
        .respond("POST", PATHS["chat"], json.dumps(request("chat", cap=None)).encode())
        .frames
    )
    packer, listening = zlib.compressobj(wbits=31), threading.Event()

    def framed(frames, last):
        if framing == "gzip":
            return packer.compress(b"".join(frames)) + packer.flush(zlib.Z_FINISH if last else zlib.Z_SYNC_FLUSH)
        if framing == "tiny chunks":
            pieces = [frame[at : at + 9] for frame in frames for at in range(0, len(frame), 9)] + [b""] * last
            return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)
        return b"".join(frames)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            header = {"gzip": b"Content-Encoding: gzip\r\n", "tiny chunks": b"Transfer-Encoding: chunked\r\n"}.get(
                framing, b""
            )
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n%b\r\n%b" % (header, framed([first], False))
            )
            listening.wait(30)
            self.wfile.write(framed(rest, True))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as upstream:
        threading.Thread(target=upstream.handle_request, daemon=True).start()
        with guard_for(f"http://127.0.0.1:{upstream.server_port}", server="unknown") as guard:
            response = guard.send(PATHS["chat"], request("chat", cap=None))
            listening.set()

            assert response.read() == b"".join([first, *rest])
