"""Plays turns between a client, the guard's core and the scripted model, with no socket and no clock."""

import json
from dataclasses import dataclass, field
from functools import cached_property

from midthought.exchange.base import Context, Timing
from midthought.exchange.caller import Caller
from midthought.exchange.commands import Ask, Respond
from midthought.exchange.memory import Memory
from midthought.exchange.opening import open_exchange
from midthought.record import TurnRecord
from midthought.settings import Settings
from midthought.testing import Model
from midthought.upstreams.detect import Answer, detect
from midthought.wire.protocols import wire_for
from tests.support import client
from tests.support.requests import PATHS


@dataclass
class Played:
    wire: str
    record: TurnRecord
    status: int = 200
    body: bytes = b""
    asked: list = field(default_factory=list)
    """Each request that went upstream."""
    upstream: list = field(default_factory=list)
    """The bytes that were read from each."""
    waits: list = field(default_factory=list)

    @cached_property
    def seen(self):
        return client.read(self.wire, self.status, self.body)

    @property
    def story(self):
        return [f"{attempt.verdict} {attempt.step}" for attempt in self.record.attempts]


class Table:
    """`meddle(attempt number, frames)` may change a stream. A number among the frames is a pause in seconds."""

    def __init__(self, script, plays="unknown", quirks=None, meddle=None, **settings):
        self.model = Model(script, plays, **(quirks or {}))
        hosted = plays != "unknown" and not self.model.dialect.pages  # these are known by their host name
        self.settings = Settings(**({"server": plays} if hosted else {}) | settings)
        self.memory = Memory()
        self.meddle = meddle or (lambda _, frames: frames)
        self.now = 0.0

    @cached_property
    def upstream(self):
        detection = detect("localhost", "scripted", self.settings.profiles(), self.settings.chosen_profile())
        try:
            probe = next(detection)
            while True:
                response = self.model.respond("POST" if probe.body else "GET", probe.path, probe.body or b"")
                probe = detection.send(Answer(response.status, response.body))
        except StopIteration as done:
            return done.value

    def open(self, wire, body, headers=None):
        protocol, settings = wire_for(PATHS[wire]), self.settings
        request = protocol.request(body if isinstance(body, bytes) else json.dumps(body).encode())
        context = Context(
            wire=protocol,
            request=request,
            upstream=self.upstream,
            bounds=settings.bounds(),
            timing=Timing(deadline=settings.deadline, upstream_idle=settings.upstream_idle),
            caller=Caller.of(request, headers or {}),
            memory=self.memory,
        )
        return open_exchange(context, self.now, settings.observe)

    def play(self, wire, body, headers=None):
        exchange = self.open(wire, body, headers)
        played, sent = Played(wire, exchange.record), []
        command = exchange.start()
        while isinstance(command, Ask):
            assert len(played.asked) < 300, "the turn does not end"
            sent.append(command.send)
            played.asked.append(json.loads(command.body))
            played.waits += [command.delay] if command.delay else []
            command = self._attempt(exchange, command.body, played, sent)
        if isinstance(command, Respond):
            assert not any(sent), "a whole body after part of a stream"
            played.status, played.body = command.status, command.body
        else:
            played.body = b"".join([*sent, command.send])
        exchange.close(self.now)
        return played

    def _attempt(self, exchange, body, played, sent):
        response = self.model.respond("POST", PATHS[played.wire], body)
        if response.frames is None:
            played.upstream.append(response.body)
            return exchange.replied(
                response.status, response.body, float(response.headers.get("Retry-After", 0)) or None
            )
        read = []
        for chunk in self.meddle(len(played.asked), response.frames):
            if isinstance(chunk, bytes):
                read.append(chunk)
                sent.append(exchange.feed(chunk))
            else:
                self._wait(chunk, exchange, sent)
            if exchange.hang_up:
                break
        played.upstream.append(b"".join(read))
        return exchange.stream_ended(broken=response.reply.end == "drop")

    def _wait(self, seconds, exchange, sent):
        until = self.now + seconds
        while self.now < until and not exchange.hang_up:
            self.now += min(max(1, seconds // 500), until - self.now)
            sent.append(exchange.tick(self.now))
            exchange.thought_since(0)  # as the journal's checkpoint does
