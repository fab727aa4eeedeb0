"""Plays turns between a client, the guard's core and the scripted model, with no socket and no clock."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from midthought.core.exchange import open_exchange
from midthought.core.exchange.commands import Ask, Context, HangUp, Respond, Save, after
from midthought.core.exchange.memory import Memory
from midthought.core.exchange.timers import Timing
from midthought.core.record import TurnRecord
from midthought.core.servers.detect import detect
from midthought.core.servers.probes import Answer, ProbeRun
from midthought.core.wire.protocols import wire_for
from midthought.guard.live.callers import caller_of
from midthought.settings import Settings
from midthought.testing import Model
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
        self.memories = defaultdict(Memory)
        self.meddle = meddle or (lambda _, frames: frames)
        self.now = 0.0

    @cached_property
    def profile(self):
        run = ProbeRun(detect("localhost", "scripted", self.settings.profiles(), self.settings.chosen_profile()))
        for probe in run:
            response = self.model.respond(probe.method, probe.path, probe.body or b"")
            run.answer = Answer(response.status, response.body)
        return run.result

    def open(self, wire, body, headers=None):
        protocol, settings = wire_for(PATHS[wire]), self.settings
        request = protocol.request(body if isinstance(body, bytes) else json.dumps(body).encode())
        context = Context(
            path=PATHS[wire],
            wire=protocol,
            request=request,
            profile=self.profile,
            bounds=settings.bounds(),
            timing=Timing(deadline=settings.deadline, upstream_idle=settings.upstream_idle),
            caller=caller_of(request, headers or {}),
            memory=self.memories[request.model, wire],
        )
        return open_exchange(context, self.now, settings.observe)

    def play(self, wire, body, headers=None):
        exchange = self.open(wire, body, headers)
        played, sent = Played(wire, exchange.record), []
        command = exchange.start()
        while isinstance(command, Ask):
            assert len(played.asked) < 300, "the turn does not end"
            sent.append(command.send)
            played.waits += [command.delay] if command.delay else []
            if command.renders:
                rendered = self.model.respond("POST", command.path, command.body)
                command = exchange.replied(rendered.status, rendered.body)
                continue
            played.asked.append(json.loads(command.body))
            command = self._attempt(exchange, command.body, played, sent)
        if isinstance(command, Save):
            command = after(command.send, exchange.saved(bool(exchange.record.thought)))
        if isinstance(command, Respond):
            assert not any(sent), "a whole body after part of a stream"
            played.status, played.body = command.status, command.body
        else:
            played.body = b"".join([*sent, command.send])
        exchange.recorder.close(self.now)
        return played

    def _attempt(self, exchange, body, played, sent):
        response = self.model.respond("POST", PATHS[played.wire], body)
        if response.frames is None:
            played.upstream.append(response.body)
            return exchange.replied(
                response.status, response.body, float(response.headers.get("Retry-After", 0)) or None
            )
        read, result = [], b""
        for chunk in self.meddle(len(played.asked), response.frames):
            if isinstance(chunk, bytes):
                read.append(chunk)
                result = exchange.feed(chunk)
            else:
                result = self._wait(chunk, exchange, sent)
            if isinstance(result, HangUp):
                break
            sent.append(result)
        played.upstream.append(b"".join(read))
        return result.then if isinstance(result, HangUp) else exchange.stream_ended(broken=response.reply.end == "drop")

    def _wait(self, seconds, exchange, sent):
        until = self.now + seconds
        while self.now < until:
            self.now += min(max(1, seconds // 500), until - self.now)
            if isinstance(result := exchange.tick(self.now), HangUp):
                return result
            sent.append(result)
            exchange.recorder.thought_since(0)  # as the journal's checkpoint does
        return b""
