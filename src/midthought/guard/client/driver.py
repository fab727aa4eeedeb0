"""Drives one exchange through an SDK's HTTP client. It yields each effect, so sync and async clients share it."""

import time
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

import msgspec

from midthought.core.exchange.commands import Ask, Command, Finish, HangUp, Respond, Save
from midthought.core.record import Outcome
from midthought.core.servers.errors import seconds_to_wait
from midthought.core.servers.probes import PROBE_SECONDS, UNAVAILABLE, Answer, ProbeRun
from midthought.core.servers.profile import ServerProfile
from midthought.core.wire.protocols import Wire
from midthought.core.wire.request import Request
from midthought.guard.client.errors import GaveUp
from midthought.guard.live.callers import OUR_HEADERS, credentials_in
from midthought.guard.live.guard import Guard
from midthought.guard.live.turn import LiveTurn

_OF_THE_BODY = ("content-length", "content-encoding", "transfer-encoding")


class Open(msgspec.Struct):
    """Close the last response, send this request, and give back its response with the body unread."""

    request: Any


class Read(msgspec.Struct):
    """Give back the open response's next chunk, or None at its end."""


class Pause(msgspec.Struct):
    """Close the open response. Then wait for the journal, if it is saving, and for some seconds."""

    saving: Future[bool] | None
    seconds: float


class Head(msgspec.Struct):
    """The status and headers for the SDK. Bytes that are yielded afterwards are the body."""

    status: int
    headers: list[tuple[str, str]]


Effect = Open | Read | Pause | Head | bytes
Effects = Generator[Effect, Any]


class Driver:
    def __init__(self, guard: Guard, http: Any, gave_up: type[GaveUp], request: Any) -> None:
        """`http` is the HTTP library's module, and `request` is one of its requests."""
        self._guard = guard
        self._http = http
        self._gave_up = gave_up
        self._request = request
        self._headers: list[tuple[str, str]] = []
        self._committed = False

    def run(self, wire: Wire, parsed: Request) -> Effects:
        profile = yield from self._profile(parsed.model)
        turn = self._guard.begin(self._request.url.path, wire, parsed, self._request.headers, profile)
        try:
            command = turn.start()
            while isinstance(command, Ask):
                yield from self._send(command.send)
                command = yield from self._ask(turn, command)
                saving = turn.attempt_ended()
                yield Pause(saving, command.delay if isinstance(command, Ask) else 0)
                if isinstance(command, Save):  # what is raised holds the thought itself
                    command = turn.exchange.saved(turn.is_saved(saving))
        finally:
            turn.close()
        if turn.exchange.record.outcome is Outcome.GAVE_UP:
            raise self._gave_up(turn.exchange.record)
        assert not isinstance(command, Save)
        yield from self._end(command)

    def _ask(self, turn: LiveTurn, ask: Ask) -> Generator[Effect, Any, Command]:
        exchange, request = turn.exchange, self._request
        headers = _without(request.headers, (*_OF_THE_BODY, *OUR_HEADERS, "accept-encoding"))
        headers.append(("accept-encoding", "identity"))
        url = request.url if ask.path == request.url.path else self._guard.upstream.address.url_for(ask.path)
        try:
            response = yield Open(
                self._http.Request("POST", url, headers=headers, content=ask.body, extensions=request.extensions)
            )
        except self._http.TransportError:
            command = exchange.unreachable(f"Cannot reach the upstream at {self._guard.upstream.address}.")
            if isinstance(command, Respond):
                raise  # the SDK has an error and a retry of its own for this
            return command
        self._headers = _without(response.headers, _OF_THE_BODY)
        try:
            if response.status_code != 200 or not exchange.context.is_stream(response.headers.get("content-type", "")):
                whole = yield from _read_all()
                return exchange.replied(response.status_code, whole, seconds_to_wait(response.headers))
            return (yield from self._pump(turn))
        except self._http.TimeoutException:
            raise  # the caller chose how long to wait
        except self._http.TransportError:
            return exchange.stream_ended(broken=True)

    def _pump(self, turn: LiveTurn) -> Generator[Effect, Any, Command]:
        ticked = time.monotonic()
        while (chunk := (yield Read())) is not None:
            result = turn.exchange.feed(chunk)
            if isinstance(result, bytes) and time.monotonic() - ticked >= turn.tick_seconds:
                yield from self._send(result)
                ticked, result = time.monotonic(), turn.tick()
            if isinstance(result, HangUp):
                return result.then
            yield from self._send(result)
        return turn.exchange.stream_ended()

    def _send(self, frames: bytes) -> Effects:
        if frames and not self._committed:
            self._committed = True
            yield Head(200, self._typed("text/event-stream"))
        if frames:
            yield frames

    def _end(self, command: Finish | Respond) -> Effects:
        if isinstance(command, Respond):
            yield Head(command.status, self._headers if command.relayed else self._typed("application/json"))
            yield command.body
        elif command.broken:
            raise self._http.ReadError("the upstream's reply broke off", request=self._request)
        elif self._committed or command.send:
            yield from self._send(command.send)
        else:
            yield Head(200, self._headers)

    def _typed(self, content_type: str) -> list[tuple[str, str]]:
        return [*(pair for pair in self._headers if pair[0].lower() != "content-type"), ("content-type", content_type)]

    def _profile(self, model: str) -> Generator[Effect, Any, ServerProfile]:
        upstream, headers = self._guard.upstream, self._request.headers
        known, fresh = upstream.known_profile(model)
        if known and fresh:
            return known
        run, timeout = ProbeRun(upstream.detection(model)), {"timeout": self._http.Timeout(PROBE_SECONDS).as_dict()}
        for probe in run:
            url, sent = upstream.address.url_for(probe.path), credentials_in(headers) | probe.headers
            request = self._http.Request(probe.method, url, headers=sent, content=probe.body, extensions=timeout)
            run.answer = yield from self._probe(request)
        return run.result or upstream.undetected(model)

    def _probe(self, request: Any) -> Generator[Effect, Any, Answer]:
        try:
            response = yield Open(request)
            return Answer(response.status_code, (yield from _read_all()))
        except self._http.TransportError as error:
            return Answer(UNAVAILABLE if isinstance(error, self._http.ConnectError) else 0)


def _read_all() -> Generator[Effect, Any, bytes]:
    chunks = []
    while (chunk := (yield Read())) is not None:
        chunks.append(chunk)
    return b"".join(chunks)


def _without(headers: Any, names: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.multi_items() if name.lower() not in names]
