"""Requests of every shape are guarded, and nothing in one reaches the log."""

import base64
import contextlib
import gzip
import json
import os
import socket
import ssl
import zlib

import pytest
import trustme

from midthought.guard.proxy import bodies, fast_relay
from midthought.guard.proxy.bodies import zstd
from midthought.testing import Reply, ScriptedServer, prose
from tests.support import client
from tests.support.live import guard_for, served
from tests.support.requests import PATHS, WRITE, each_wire, request

CHAT, KEY = PATHS["chat"], "sk-live-0123456789abcdef"
LONG = Reply(prose(3000), calls=(WRITE,))
COMPRESS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}


@pytest.fixture
def authority(tmp_path):
    """A private authority's file, and a server context that it has signed."""
    made, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    made.issue_cert("127.0.0.1").configure_cert(context)
    made.cert_pem.write_to_path(tmp_path / "ca.pem")
    return str(tmp_path / "ca.pem"), context


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "zstd"])
def test_a_compressed_request_is_guarded_and_first_goes_as_it_came(scripted_model, encoding):
    model, body = scripted_model(LONG), COMPRESS[encoding](json.dumps(request("chat")).encode())
    with guard_for(model.url) as guard:
        seen = client.read("chat", 200, guard.send(CHAT, body, {"Content-Encoding": encoding}).read())

    assert seen.calls == [("write", WRITE.arguments)]
    assert [prompt.headers.get("content-encoding") for prompt in model.prompts] == [encoding, None]


@pytest.mark.parametrize("encoding", COMPRESS)
def test_one_that_inflates_past_the_limit_is_refused(scripted_model, monkeypatch, encoding):
    monkeypatch.setattr(bodies, "MAX_REQUEST", 2**20)
    with guard_for(scripted_model(LONG).url) as guard:
        assert guard.send(CHAT, COMPRESS[encoding](b" " * 2**25), {"Content-Encoding": encoding}).status == 413


@pytest.mark.parametrize(("own", "sent"), [("Bearer none", "team:s@cret"), ("Basic bWU6bWluZQ==", "me:mine")])
def test_a_login_in_the_url_takes_the_place_of_a_dummy_key(scripted_model, own, sent):
    model = scripted_model(Reply(text="Hello."))
    with guard_for(model.url.replace("//", "//team:s%40cret@")) as guard:
        guard.send(CHAT, request("chat"), {"Authorization": own}).read()

    assert model.prompts[0].headers["authorization"] == f"Basic {base64.b64encode(sent.encode()).decode()}"


@pytest.mark.parametrize("variable", ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", None])
def test_a_private_authority_is_trusted_only_if_a_harness_would_trust_it(authority, monkeypatch, variable):
    if variable:
        monkeypatch.setenv(variable, authority[0])
    with ScriptedServer(Reply(text="Hello."), tls=authority[1]) as model, guard_for(model.url) as guard:
        assert guard.send(CHAT, request("chat")).status == (200 if variable else 502)


@each_wire
@pytest.mark.slow
def test_over_tls_the_fast_relay_passes_a_stream_byte_for_byte_and_a_cut_one_is_rescued(authority, wire):
    env = os.environ | {"SSL_CERT_FILE": authority[0]}  # a process of its own, which runs on uvloop
    with (
        ScriptedServer(Reply(prose(200), "Done.", pace=0.001), tls=authority[1]) as model,
        served(model.url, env=env) as guard,
    ):
        healthy = guard.send(PATHS[wire], request(wire)).read()
        model.script = lambda _: Reply(prose(400), calls=(WRITE,), pace=0.001)
        rescued = guard.send(PATHS[wire], request(wire, cap=300)).read()

    assert healthy == model.streamed[0] and client.read(wire, 200, rescued).calls


@pytest.mark.slow
def test_over_tls_it_is_the_fast_relay_that_carries_the_stream(authority, monkeypatch):
    chunks, receive = [], fast_relay._Interceptor.data_received
    monkeypatch.setattr(
        fast_relay._Interceptor, "data_received", lambda self, data: chunks.append(data) or receive(self, data)
    )
    monkeypatch.setenv("SSL_CERT_FILE", authority[0])
    with (
        ScriptedServer(Reply(prose(200), "Done.", pace=0.002), tls=authority[1]) as model,
        guard_for(model.url) as guard,
    ):
        assert guard.send(CHAT, request("chat")).read() == model.streamed[0]

    assert sum(map(len, chunks)) > len(model.streamed[0]) / 2


MALFORMED = [
    f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\r\n\r\n",
    f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nAuthorization : Bearer {KEY}\r\n\r\n",
    f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nx-api-key: {KEY}\x00\r\n\r\n",
    f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nx-api-key: {KEY}{'x' * 2**21}\r\n\r\n",
    f"POST {CHAT}?key={KEY} oops HTTP/1.1\r\n\r\n",
    f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n{KEY}\r\n",
    f"GET /v1/models HTTP/1.1\r\nHost: localhost\r\nx-api-key: {KEY}\udcff\r\nConnection: close\r\n\r\n",
]


@pytest.mark.parametrize("log_format", ["text", "json"])
@pytest.mark.slow
def test_no_key_reaches_the_log_whatever_is_malformed(scripted_model, log_format):
    upstream = scripted_model(Reply(text="Hello.")).url.replace("//", f"//user:{KEY}@") + f"/v1?key={KEY}"
    with served(upstream, "--log-format", log_format) as guard:
        for head in MALFORMED:
            with (
                socket.create_connection(("127.0.0.1", int(guard.url.rpartition(":")[2])), timeout=10) as connection,
                contextlib.suppress(ConnectionError),
            ):
                connection.sendall(head.encode(errors="surrogateescape"))
                connection.recv(100)
        guard.process.terminate()
        log = guard.process.stderr.read()

    assert "its words are left out" in log and KEY[:12] not in log


def test_a_long_token_is_passed_on():
    token = f"Bearer {'x' * 60_000}"
    with (
        socket.create_server(("127.0.0.1", 0)) as upstream,
        guard_for(f"http://127.0.0.1:{upstream.getsockname()[1]}") as guard,
        socket.create_connection(("127.0.0.1", int(guard.url.rpartition(":")[2]))) as connection,
    ):
        connection.sendall(f"GET /v1/models HTTP/1.1\r\nHost: localhost\r\nAuthorization: {token}\r\n\r\n".encode())
        with upstream.accept()[0] as accepted, accepted.makefile("rb") as lines:
            assert f"Authorization: {token}\r\n".encode() in iter(lines.readline, b"\r\n")
